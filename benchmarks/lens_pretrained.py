"""TransformerLens's side for pretrained models. It imports nothing of ours, so that it can be timed
from a cold start."""

from typing import Any

import torch
from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge


def pretrained(source: str) -> Any:
    """With its norms folded and its unembedding centred, as ours are."""
    bridge = TransformerBridge.boot_transformers(source, device="cpu", dtype=torch.float32)
    bridge.enable_compatibility_mode(disable_warnings=True)
    return bridge


def embedding(bridge: Any) -> Tensor:
    """[vocab, d_model]: each token as it leaves the first norm."""
    W_E = bridge.W_E
    return W_E / (W_E.square().mean(1, keepdim=True) + bridge.cfg.eps).sqrt()


def eigenvalues(bridge: Any, W_E: Tensor) -> Tensor:
    """The full OV circuit as a FactoredMatrix. A layer at a time, which saves gigabytes."""
    OV, W_U = bridge.OV, bridge.W_U
    return torch.stack([(W_E @ OV[layer] @ W_U).eigenvalues for layer in range(OV.shape[0])])
