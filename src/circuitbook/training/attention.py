"""Causal attention for training, by whichever of torch's two routes is quicker."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

LONGEST = 256  # tokens in a row. Past this, keeping the patterns takes too much memory.


def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """softmax(q kᵀ) v, looking back only. All four are [row, pos, head, d_head]."""
    rows, length = q.shape[:2]
    q, k, v = (each.transpose(1, 2) for each in (q, k, v))
    if not (q.is_cpu and q.dtype == torch.bfloat16 and length <= LONGEST):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=1.0).transpose(1, 2)
    # On a processor, the fused kernel is slower in bfloat16 than it is in float32.
    q, k, v = (each.flatten(0, 1) for each in (q, k, v))
    mask = q.new_full((length, length), -math.inf).triu(1)
    return (torch.baddbmm(mask, q, k.mT).softmax(-1) @ v).unflatten(0, (rows, -1)).transpose(1, 2)
