"""Timing on a machine whose speed drifts: take turns, and compare within each round."""

import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import perf_counter

# A child's peak is never less than its parent's size, so a small process stands between them.
WATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def in_turns(
    contenders: Mapping[str, Callable[[], object]], rounds: int, warm: bool = False
) -> dict[str, list[float]]:
    """The seconds that each took in each round. Unless they are `warm`, each runs once first."""
    names = list(contenders)
    if not warm:
        for name in names:
            contenders[name]()
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)  # nobody always goes first
        for name in names[first:] + names[:first]:
            began = perf_counter()
            contenders[name]()
            seconds[name].append(perf_counter() - began)
    return seconds


def process(*command: str) -> tuple[float, float]:
    """The seconds that a command takes, and its peak memory in GiB."""
    found = subprocess.run([sys.executable, "-c", WATCH, *command], capture_output=True, text=True)
    if found.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{found.stderr}")
    seconds, peak = map(float, found.stdout.split()[-2:])
    return seconds, peak / (2**30 if sys.platform == "darwin" else 2**20)


@contextmanager
def beside_a_busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            yield
        finally:
            other.kill()


def spread(values: Iterable[float], unit: str = "") -> str:
    """The median, and then the least and the greatest: "1.52× (1.40 to 1.77)"."""
    found = sorted(values)
    return f"{brief(statistics.median(found))}{unit} ({brief(found[0])} to {brief(found[-1])})"


def speed_up(ours: Sequence[float], theirs: Sequence[float]) -> str:
    """How many times as fast we were, round by round."""
    return spread((b / a for a, b in zip(ours, theirs, strict=True)), "×")


def duration(seconds: Iterable[float]) -> str:
    middle = statistics.median(seconds)
    return f"{brief(middle)} s" if middle >= 1 else f"{brief(1000 * middle)} ms"


def brief(value: float) -> str:
    """Three significant figures, never in scientific notation."""
    value = float(f"{value:.3g}")
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()
