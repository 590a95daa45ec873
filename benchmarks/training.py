"""Seconds to train the shape of `2l` to a held-out loss of 3.6."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

import circuitbook as cb
from benchmarks import lens
from benchmarks.agreement import same
from benchmarks.racing import Race, race, snapshots
from benchmarks.timing import brief, print_table
from circuitbook import corpus
from circuitbook.training import Recipe, Trainer, quick
from circuitbook.training.fast import training_loss
from circuitbook.training.precision import has_bfloat16
from circuitbook.training.run import HELD_OUT_ROWS

LEVEL = 3.6
EVERY = 50_000  # tokens between two looks at the loss, once the rates have fallen by half
# The best settings that a search found. Each run is about as long as it needs to be.
OWN = Recipe(3_200_000, 8, 0.0, 0.001, 0.02, 0.002, warm_up=20)
LENT = replace(OWN, tokens=3_000_000, embed_rate=0.03)


def run() -> None:
    header = ["", f"Reached {LEVEL}", "Seconds", "Million tokens", "Tokens a second"]
    print_table([*header, "Our speed beside it"], rows())


def rows() -> Iterator[list[str]]:
    tokenizer, config = cb.storage.book_tokenizer(), cb.Config()
    text, held_out = corpus.mix(tokenizer), corpus.mix(tokenizer, held_out=True)
    test = held_out.sample(HELD_OUT_ROWS, config.context + 1, torch.Generator().manual_seed(0))
    check(cb.load("2l").requires_grad_(), test[:16])

    def timed(trainer: Any, loss: Callable[[Any, Tensor], Tensor]) -> Race:
        def margin(model: Any) -> float:
            if trainer.recipe.schedule(trainer.steps_taken, trainer.steps) > 0.5:
                return -LEVEL
            return LEVEL - torch.stack([loss(model, part) for part in test.split(16)]).mean().item()

        return race(snapshots(trainer, config.context, EVERY), margin, 0)

    def row(name: str, found: Race) -> list[str]:
        bound = "" if found.best >= 0 else "over "
        return [
            name,
            f"no: {LEVEL - found.best:.3f}" if bound else "yes",
            *(bound + brief(each) for each in (found.seconds, found.tokens / 1e6)),
            brief(found.tokens / found.seconds),
            "" if found is ours else f"{bound}{brief(found.seconds / ours.seconds)}×",
        ]

    new_model = partial(quick.new_model, config, tokenizer, 0)
    ours = timed(Trainer(new_model(), text, quick.RECIPE), training_loss)
    yield row("circuitbook, `--quick`", ours)
    if ours.best < 0:
        raise SystemExit(f"Our run did not reach {LEVEL}.")
    for name, bridge, recipe in (
        ("TransformerLens", lens.fresh(config, spread=0.1), OWN),
        ("The same, lent our initial weights", lens.copy_of(new_model()), LENT),
    ):
        yield row(name, timed(lens.Trainer(bridge, text, recipe, has_bfloat16()), lens.loss))


def check(model: cb.Transformer, rows: Tensor) -> None:
    """On the same weights and rows, the two must give the same loss and the same gradients."""
    bridge = lens.copy_of(model)
    ours, theirs = training_loss(model, rows), lens.loss(bridge, rows)
    same("The loss", ours, theirs)
    (ours + theirs).backward()
    gradients: dict[str, Any] = {name: weight.grad for name, weight in model.named_parameters()}
    weights: dict[str, Any] = lens.parameters(bridge)
    for name, gradient in lens.in_their_layout(gradients).items():
        same(f"The gradient of {name}", gradient, weights[name].grad)
