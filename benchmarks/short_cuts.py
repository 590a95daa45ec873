"""What each hand-written part of a training step saves, beside the plain library call."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor

import circuitbook as cb
from benchmarks.timing import duration, in_turns, print_table, speed_up
from circuitbook import corpus
from circuitbook.training import Recipe, Trainer, attention, fast
from circuitbook.training.precision import has_bfloat16

ROUNDS = 15
Change = Callable[[], AbstractContextManager[object]]


def plain_loss(model: cb.Transformer, rows: Tensor, dtype: torch.dtype) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        return F.cross_entropy(model(rows[:, :-1]).flatten(0, 1), rows[:, 1:].flatten())


def plain_unembed(x: Tensor, W_U: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(F.linear(x, W_U).float(), targets)


PLAIN: dict[str, Change] = {  # the tests hold each equal to what it replaces
    "the loss in chunks": partial(patch.object, fast.UnembedLoss, "apply", plain_unembed),
    "unfused attention": partial(patch.object, attention, "LONGEST", 0),
    "all of `training.fast`": partial(
        patch, "circuitbook.training.trainer.training_loss", plain_loss
    ),
}


def run() -> None:
    print_table(["", "A step", *(f"Without {name}" for name in PLAIN)], rows())


def rows() -> Iterator[list[str]]:
    book = corpus.mix(cb.storage.book_tokenizer())
    for name, config, precision in (
        ("`2l`, bfloat16", cb.Config(), "bfloat16"),
        ("`2l`, float32", cb.Config(), "float32"),
        ("`0l`", cb.Config(n_layers=0), "float32"),
        ("Chapter 8, bfloat16", cb.Config(512, 64, 96, 24, 4, 2), "bfloat16"),
        ("Chapter 8, float32", cb.Config(512, 64, 96, 24, 4, 2), "float32"),
    ):
        if precision == "bfloat16" and not has_bfloat16():
            continue  # imitating it takes many times as long, and `auto` never chooses that
        streams = {kind: each.long() % config.vocab_size for kind, each in book.streams.items()}
        text = corpus.Mix(streams, book.shares)
        trainer = Trainer(cb.Transformer(config), text, Recipe(), precision)
        changes: dict[str, Change] = {"as it is": nullcontext, **PLAIN}
        steps = {what: partial(step, trainer, change) for what, change in changes.items()}
        ours, *others = in_turns(steps, ROUNDS).values()
        yield [name, duration(ours), *(speed_up(ours, each) for each in others)]


def step(trainer: Trainer, change: Change) -> None:
    with change():
        trainer.step()
