"""How each analysis slows with ten times the vocabulary, and with more layers."""

from collections.abc import Callable, Iterator
from functools import partial

import torch

import circuitbook as cb
from benchmarks.timing import duration, in_turns, print_table, speed_up

ROUNDS = 3
SHAPES = {
    "The shape of `2l`": cb.Config(),
    "10× the vocabulary": cb.Config(vocab_size=40_960),
    "4 layers": cb.Config(n_layers=4),
    "20 layers": cb.Config(n_layers=20),
}


@torch.no_grad()
def run() -> None:
    print_table(["", *SHAPES], rows())


def rows() -> Iterator[list[str]]:
    torch.manual_seed(0)
    models = {name: cb.Transformer(shape) for name, shape in SHAPES.items()}
    text = torch.randint(4096, (4, 128))
    analyses: dict[str, Callable[[cb.Transformer], object]] = {
        "`ov_eigenvalues`": cb.ov_eigenvalues,
        "`qk_eigenvalues`": cb.qk_eigenvalues,
        "`composition_scores`, one kind": partial(cb.composition_scores, kind="K"),
        "`self_ranks`, one head": partial(cb.self_ranks, layer=0, head=0),
        "`skip_trigrams`, one head": partial(cb.skip_trigrams, layer=0, head=0),
        "`logit_terms`, one prediction": partial(cb.logit_terms, tokens=text[0]),
        "`loss_by_order`, 4 rows": partial(cb.loss_by_order, tokens=text),
        "`prefix_scores`": cb.prefix_scores,
    }
    for title, analysis in analyses.items():
        calls = {name: partial(analysis, model) for name, model in models.items()}
        base, *larger = in_turns(calls, ROUNDS).values()
        yield [title, duration(base), *(speed_up(base, each) for each in larger)]
