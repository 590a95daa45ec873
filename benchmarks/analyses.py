"""Every head's eigenvalues and composition scores, in pretrained models."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformer_lens import FactoredMatrix

import circuitbook as cb
from benchmarks import MODELS
from benchmarks import lens_pretrained as lens
from benchmarks.agreement import same, same_eigenvalues
from benchmarks.timing import duration, in_turns, print_table, speed_up

ROUNDS = 2
MOST_HEADS = 200  # past this, `all_composition_scores` needs over 20 GB


@torch.no_grad()
def run() -> None:
    print_table(["", "circuitbook", "TransformerLens", "Our speed beside it"], rows())


def rows() -> Iterator[list[str]]:
    for name, source in MODELS.items():
        model, bridge = cb.from_pretrained(source), lens.pretrained(source)
        W_E = lens.embedding(bridge)  # ours is kept from one call to the next, too
        calls = {
            "our eigenvalues": partial(cb.ov_eigenvalues, model, embedding="raw"),
            "their eigenvalues": partial(lens.eigenvalues, bridge, W_E),
            "their eigenvalues, cycled": partial(cycled_eigenvalues, bridge, W_E),
            "our composition": partial(our_composition, model),
            "their composition": partial(their_composition, bridge),
        }
        ours, theirs, cycled, *compositions = (call() for call in calls.values())
        same_eigenvalues(f"{name}'s eigenvalues", ours, theirs)
        same_eigenvalues(f"{name}'s cycled eigenvalues", ours, cycled)
        same(f"{name}'s composition scores", *compositions)
        us, them, lent, us_too, them_too = map(
            torch.tensor, in_turns(calls, ROUNDS, warm=True).values()
        )
        for what, *pair in (
            ("OV eigenvalues", us, them),
            ("the same, factors cycled", us, lent),
            ("Q, K and V composition", us_too, them_too),
            ("both", us + us_too, them + them_too),
        ):
            a, b = (each.tolist() for each in pair)
            yield [f"{name}: {what}", duration(a), duration(b), speed_up(a, b)]


def cycled_eigenvalues(bridge: Any, W_E: Tensor) -> Tensor:
    """Chapter 4's trick, lent to TransformerLens: sum over the vocabulary once for all heads."""
    OV = bridge.OV
    return FactoredMatrix(OV.A, OV.B @ (bridge.W_U @ W_E)).eigenvalues


def our_composition(model: cb.Pretrained) -> Tensor:
    return torch.stack(list(cb.all_composition_scores(model).values()))


def their_composition(bridge: Any) -> Tensor:
    layers, heads = bridge.cfg.n_layers, bridge.cfg.n_heads
    if layers * heads <= MOST_HEADS:
        return torch.stack([bridge.all_composition_scores(kind).scores for kind in "QKV"])
    OV, QK, scores = bridge.OV, bridge.QK, torch.zeros(3, layers, heads, layers, heads)
    for kind, readers in enumerate((QK, QK.T, OV)):
        # The pairs of one layer at a time, with each matrix's SVD taken only once.
        left, right = OV.collapse_l(), readers.collapse_r()
        left, right = (each / each.norm(dim=(-2, -1), keepdim=True) for each in (left, right))
        for layer in range(layers - 1):
            pairs = left[layer, :, None, None] @ right[layer + 1 :]
            scores[kind, layer, :, layer + 1 :] = pairs.norm(dim=(-2, -1))
    return scores
