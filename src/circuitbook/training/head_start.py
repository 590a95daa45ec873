"""Training the direct path alone, before the heads join in.

Much of what a model has to learn is which token follows which, and rare pairs take millions of
tokens to meet. With no heads, a step costs the same however many tokens it reads.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from circuitbook.corpus.batches import Mix
from circuitbook.model import Transformer
from circuitbook.training.recipe import Recipe

TOKENS = 2**16  # in a step
RATES = 0.15, 0.025  # of W_E and W_U


def bigram_loss(model: Transformer, rows: Tensor, dtype: torch.dtype) -> Tensor:
    """[rows, length] -> the direct path's mean loss, with logits once for each distinct token."""
    distinct, which = rows[:, :-1].unique(return_inverse=True)
    logits = F.linear(model.W_E.index_select(1, distinct).T.to(dtype), model.W_U.to(dtype))
    return -logits.log_softmax(-1, model.W_E.dtype)[which, rows[:, 1:]].mean()


def head_start(
    model: Transformer, text: Mix, steps: int, generator: torch.Generator, dtype: torch.dtype
) -> None:
    """Take `steps` steps on W_E and W_U, on the text as it is."""
    groups = [{"params": [model.W_E]}, {"params": [model.W_U]}]
    optimizer = torch.optim.Adam(groups, betas=(0.7, 0.9))
    context, schedule = model.config.context, Recipe(warm_up=0).schedule
    for step in range(steps):
        rows = text.sample(max(1, TOKENS // context), context + 1, generator)
        optimizer.zero_grad()
        bigram_loss(model, rows.to(model.W_E.device), dtype).backward()
        if model.W_E.grad is not None:  # the positions' dimensions are left clear for them
            model.W_E.grad[model.W_pos.any(0)] = 0
        for group, rate in zip(optimizer.param_groups, RATES):
            group["lr"] = rate * schedule(step, steps)
        optimizer.step()
