"""From a cold start to the first plot of a pretrained model, and to its report."""

import sys
import tempfile
from collections.abc import Iterator

from benchmarks import MODELS
from benchmarks.timing import brief, duration, print_table, process, speed_up

ROUNDS = 3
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
# What both libraries have to do before they do anything of their own.
NEITHER = """
import torch
from matplotlib.figure import Figure
from transformers import AutoModelForCausalLM, AutoTokenizer
model = AutoModelForCausalLM.from_pretrained({source!r}, dtype=torch.float32)
model(**AutoTokenizer.from_pretrained({source!r})("A", return_tensors="pt"))
Figure().subplots().figure.savefig({picture!r})
"""
SCRIPTS = {"circuitbook": OURS, "TransformerLens": THEIRS, "loading alone": NEITHER}


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        header = ["First plot", "Seconds", "Our speed beside it", "Peak GiB"]
        print_table(header, first_plots(f"{folder}/plot.png"))
        print_table(["Report", "Seconds", "Peak GiB"], reports(f"{folder}/report.html"))


def first_plots(picture: str) -> Iterator[list[str]]:
    for name, source in MODELS.items():
        scripts = [each.format(source=source, picture=picture) for each in SCRIPTS.values()]
        rounds = [[process(sys.executable, "-c", each) for each in scripts] for _ in range(ROUNDS)]
        ours = [each[0][0] for each in rounds]
        for who, runs in zip(SCRIPTS, zip(*rounds)):
            seconds, peaks = zip(*runs)
            ratio = "" if who == "circuitbook" else speed_up(ours, seconds)
            yield [f"{name}: {who}", duration(seconds), ratio, brief(max(peaks))]


def reports(page: str) -> Iterator[list[str]]:
    for name, source in {"`2l`": "2l", **MODELS}.items():
        command = sys.executable, "-m", "circuitbook", "report", source, "--out", page
        seconds, peaks = zip(process(*command), process(*command))
        yield [name, " to ".join(map(brief, sorted(seconds))), brief(max(peaks))]
