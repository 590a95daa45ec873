"""Training until a score is reached, with a clock that stops while the model is scored."""

from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

import torch

Snapshots = Iterator[tuple[int, Any]]  # tokens seen, and the model by then


class Race(NamedTuple):
    seconds: float
    tokens: int
    best: float


def snapshots(trainer: Any, context: int, every: int) -> Snapshots:
    """From our trainer or the peer's, about `every` so many tokens and at the end."""
    per_step = trainer.recipe.batch * context
    while not trainer.done:
        trainer.step()
        if trainer.done or trainer.steps_taken % (every // per_step) == 0:
            yield trainer.steps_taken * per_step, trainer.model


def race(run: Snapshots, score: Callable[[Any], float], level: float) -> Race:
    """Go on until the score reaches `level`, or the run ends."""
    found, began = Race(0, 0, -float("inf")), perf_counter()
    for tokens, model in run:
        seconds = found.seconds + perf_counter() - began
        with torch.no_grad():
            found = Race(seconds, tokens, max(found.best, score(model)))
        if found.best >= level:
            break
        began = perf_counter()
    return found
