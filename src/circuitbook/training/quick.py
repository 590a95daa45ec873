"""The recipe of `circuitbook train --quick`, tuned for a short run of the shape of `2l`."""

import torch

from circuitbook.model import Config, Transformer
from circuitbook.tokenizer import Tokenizer
from circuitbook.training.recipe import Recipe

RECIPE = Recipe(
    tokens=1_800_000,
    head_rate=0.02,
    unembed_rate=0.002,
    warm_up=10,
    head_momentum=0.9,
    end_momentum=0.8,
    head_start=60,
)


def new_model(config: Config, tokenizer: Tokenizer | None, seed: int) -> Transformer:
    """Random weights, with the embedding and positions faint enough for the recipe's rates."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = Transformer(config, tokenizer, waves=6, amplitude=0.35)
    model.W_E.data *= 0.6
    return model
