"""The exercises of 08_phase_change."""

import copy
from typing import Any

import torch
from torch import Tensor

from circuitbook.analysis.ablation import pattern_without
from circuitbook.analysis.behaviour import (
    patterns,
    prefix_score,
    repeated_random,
)
from circuitbook.analysis.losses import losses
from circuitbook.exercises.discovery import (
    Discovery,
    passages,
    weights_like,
    wire_of,
)
from circuitbook.exercises.marking import Exercise, between
from circuitbook.folded import Folded


def rising_scores() -> tuple[Tensor, Tensor, float]:
    scores = torch.linspace(0, 0.8, 12) + 0.05 * torch.rand(12)
    scores[between(7, 8)] = 0.1  # it dips after crossing
    if between(0, 1):
        scores[1] = 0.45  # or crosses early for a moment, which a binary search misses
    return 1000 * torch.arange(1, 13), scores, 0.1 * between(2, 4)


def repeat_span(row: Tensor, source: int, destination: int, length: int) -> Tensor:
    return torch.cat(
        [row[:destination], row[source : source + length], row[destination + length :]]
    )


def fatal_wire(model: Folded, answer: Any) -> tuple[bool, str]:
    writer, reader = wire_of(model, answer)
    rows = repeated_random(model, 25, rows=32)
    scores = prefix_score(patterns(model, rows)[:, reader.layer]).mean(0)
    before = float(scores[reader.head])
    if before < 0.75 * scores.max():
        return False, f"{reader} has a prefix score of {before:.2f}. Another head does far better."
    cut = pattern_without(model, rows, writer, reader.layer, "K")[:, reader.head]
    after = float(prefix_score(cut).mean())
    return after < before / 2, (
        f"Without {writer} in its keys, {reader}'s score goes from {before:.2f} to {after:.2f}."
    )


def turn_it_up(model: Folded, answer: Any) -> tuple[bool, str]:
    edited = copy.deepcopy(model)
    edited.W_O[:] = weights_like(model.W_O, answer, "W_O")
    twice, prose = repeated_random(model, 40), passages(model, rows=2)
    saved = float((losses(model, twice) - losses(edited, twice))[:, 41:].mean())
    cost = float((losses(edited, prose) - losses(model, prose)).mean())
    return saved > 2 and cost < 0.2, (
        f"That saves {saved:.2f} nats on repeated random tokens, and costs {cost:.2f} on prose."
    )


EXERCISES = {
    "repeat_span": Exercise(
        lambda: (torch.randperm(20), between(1, 3), between(10, 13), between(3, 6)),
        repeat_span,
        {
            "That copies the later span over the earlier one. Swap the two.": (
                lambda row, source, destination, length: repeat_span(
                    row, destination, source, length
                )
            ),
            "The row grew. Write over the tokens at the destination.": (
                lambda row, s, d, length: torch.cat([row[:d], row[s : s + length], row[d:]])
            ),
        },
    ),
    "in_context_gain": Exercise(
        lambda: (torch.rand(3, 10),),
        lambda losses: (losses[:, 1:5] - losses[:, 6:]).mean(),
        {
            "The sign is wrong. The gain is the first showing's loss less the second's.": (
                lambda losses: (losses[:, 6:] - losses[:, 1:5]).mean()
            ),
            "Leave out the first token of each showing: nothing says that a repeat is starting.": (
                lambda losses: (losses[:, :5] - losses[:, 5:]).mean()
            ),
        },
    ),
    "first_crossing": Exercise(
        rising_scores,
        lambda seen, scores, level: seen[scores >= level].min(),
        {
            "That is a place in the list. Return the number of tokens seen at that place.": (
                lambda seen, scores, level: (scores >= level).nonzero()[0, 0]
            ),
            "That is where the score is highest. Find where it first reaches the level.": (
                lambda seen, scores, level: seen[scores.argmax()]
            ),
            "The score dips and crosses again. Take the first crossing.": (
                lambda seen, scores, level: seen[scores < level].max() + 1000
            ),
        },
    ),
}

DISCOVERIES = {
    "fatal_wire": Discovery("2l-plain", (2, 4), fatal_wire),
    "turn_it_up": Discovery("2l-plain", (2, 4), turn_it_up),
}
