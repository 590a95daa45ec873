"""TransformerLens's side: its model at our shape, and a training step for it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformer_lens.config import TransformerBridgeConfig
from transformer_lens.model_bridge import TransformerBridge

import circuitbook as cb
from circuitbook import corpus
from circuitbook.training import Recipe


def fresh(config: cb.Config, seed: int = 0, spread: float = -1) -> Any:
    """The architecture of our models, with TransformerLens's initial weights of that deviation."""
    shape = TransformerBridgeConfig(
        d_vocab=config.vocab_size,
        n_ctx=config.context,
        d_model=config.d_model,
        d_head=config.d_head,
        n_heads=config.n_heads,
        n_layers=config.n_layers,
        attn_only=True,
        normalization_type=None,
        positional_embedding_type="shortformer",
        seed=seed,
        initializer_range=spread,
    )
    return TransformerBridge.boot_native(shape, device="cpu")


def parameters(bridge: Any) -> dict[str, Tensor]:
    named = bridge.original_model.named_parameters()
    return {name.replace("._original_component", ""): weight for name, weight in named}


def in_their_layout(ours: dict[str, Tensor]) -> dict[str, Tensor]:
    """Our weights, or their gradients, under the names that `parameters` gives."""
    theirs = {"tok_embed.weight": ours["W_E"].T, "head.weight": ours["W_U"]}
    for layer, W_O in enumerate(ours["W_O"]):
        theirs[f"layers.{layer}.attn.o.weight"] = W_O.mT.flatten(0, 1).T
        for part in "qkv":
            W = ours[f"W_{part.upper()}"][layer]
            theirs[f"layers.{layer}.attn.{part}.weight"] = W.flatten(0, 1)
    return theirs


@torch.no_grad()
def copy_of(model: cb.Transformer) -> Any:
    """With our weights. Biases and positions are frozen, so that it does no work that we skip."""
    bridge = fresh(model.config)
    learned = in_their_layout(model.state_dict())
    for name, weight in parameters(bridge).items():
        weight.requires_grad_(name in learned)
        weight.copy_(model.W_pos if name == "pos.weight" else learned.get(name, torch.zeros(())))
    return bridge


def loss(bridge: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    """[rows, 1 + context] -> the mean next-token loss."""
    return F.cross_entropy(bridge(rows[:, :-1]).flatten(0, 1), rows[:, 1:].flatten())


@cache
def can_compile() -> bool:
    try:
        torch.compile(lambda x: x + 1)(torch.zeros(2))
    except Exception as error:  # most often, there is no C++ compiler
        print(f"Left out: torch.compile ({str(error).splitlines()[0]})\n")
        return False
    return True


class Trainer:
    """Compiled, with fused AdamW for every weight, and the batches and schedule of `recipe`."""

    def __init__(self, bridge: Any, text: corpus.Mix, recipe: Recipe, bfloat16: bool) -> None:
        self.model, self.text, self.recipe, self.bfloat16 = bridge, text, recipe, bfloat16
        self.context = bridge.cfg.n_ctx
        self.steps_taken, self.steps = 0, recipe.steps(self.context)
        torch.compiler.reset()  # each new model is compiled afresh, and torch allows only a few
        self.forward = torch.compile(lambda rows: loss(bridge, rows), disable=not can_compile())
        self.weights = {name: W for name, W in parameters(bridge).items() if W.requires_grad}
        rates = dict.fromkeys(("tok_embed.weight", "pos.weight"), recipe.embed_rate)
        rates |= dict.fromkeys(("head.weight", "head.bias"), recipe.unembed_rate)
        groups = [
            {"params": [W], "full": rates.get(name, recipe.head_rate)}
            for name, W in self.weights.items()
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=(recipe.end_momentum, 0.98), fused=True)
        self.generator = torch.Generator().manual_seed(recipe.seed)
        self.gradient(text.sample(recipe.batch, self.context + 1))  # compiles before a clock starts

    @property
    def done(self) -> bool:
        return self.steps_taken >= self.steps

    def step(self) -> None:
        rows = self.text.sample(self.recipe.batch, self.context + 1, self.generator)
        self.gradient(corpus.add_repeats(rows, self.recipe.repeats, self.generator))
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
        for group in self.optimizer.param_groups:
            group["lr"] = group["full"] * self.recipe.schedule(self.steps_taken, self.steps)
        self.optimizer.step()
        self.steps_taken += 1

    @torch.enable_grad()
    def gradient(self, rows: Tensor) -> None:
        self.optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16):
            value = self.forward(rows)
        value.backward()
