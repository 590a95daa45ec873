"""From a cold start to the first plot of a pretrained model, and to its report."""

import sys
import tempfile
from collections.abc import Iterator

from benchmarks import MODELS
from benchmarks.timing import brief, duration, print_table, process, speed_up

ROUNDS = 2
OURS = """
import circuitbook as cb
from circuitbook import views
values = cb.ov_eigenvalues(cb.from_pretrained({source!r}), embedding="raw")
views.spectra({{str(head): each for head, each in enumerate(values[-1])}}).save({picture!r})
"""
# The same eigenvalues, as the case `analyses` checks, and for every head.
THEIRS = """
import torch
from matplotlib.figure import Figure
from benchmarks import lens_pretrained as lens
torch.set_grad_enabled(False)
bridge = lens.pretrained({source!r})
values, figure = lens.eigenvalues(bridge, lens.embedding(bridge)), Figure()
for axes, each in zip(figure.subplots(3, 4, subplot_kw={{"polar": True}}).flat, values[-1]):
    axes.scatter(each.angle(), each.abs().log())
figure.savefig({picture!r})
"""


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        header = ["First plot", "circuitbook", "TransformerLens", "Our speed beside it"]
        print_table([*header, "Peak GiB: ours, theirs"], first_plots(f"{folder}/plot.png"))
        print_table(["Report", "Seconds", "Peak GiB"], reports(f"{folder}/report.html"))


def first_plots(picture: str) -> Iterator[list[str]]:
    for name, source in MODELS.items():
        scripts = [each.format(source=source, picture=picture) for each in (OURS, THEIRS)]
        rounds = [[process(sys.executable, "-c", each) for each in scripts] for _ in range(ROUNDS)]
        (us, our_peaks), (them, their_peaks) = (zip(*side) for side in zip(*rounds))
        peaks = f"{brief(max(our_peaks))}, {brief(max(their_peaks))}"
        yield [name, duration(us), duration(them), speed_up(us, them), peaks]


def reports(page: str) -> Iterator[list[str]]:
    for name, source in {"`2l`": "2l", **MODELS}.items():
        found = process(sys.executable, "-m", "circuitbook", "report", source, "--out", page)
        yield [name, *map(brief, found)]
