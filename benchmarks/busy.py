"""`circuitbook train`, alone and beside one busy process."""

import sys
import tempfile

from benchmarks.timing import beside_a_busy_process, duration, print_table, process, speed_up

ROUNDS = 2
RUNS = {
    "The shape of `2l`": "--tokens 100k",
    "A small model": "--heads 4 --d-model 96 --d-head 24 --context 64 --tokens 100k",
}


def seconds(options: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = ["-m", "circuitbook", "train", *options.split(), "--out", folder]
        return process(sys.executable, *command)[0]


def row(name: str, options: str) -> list[str]:
    quiet, busy = [], []
    for _ in range(ROUNDS):
        quiet.append(seconds(options))
        with beside_a_busy_process():
            busy.append(seconds(options))
    return [name, duration(quiet), duration(busy), speed_up(quiet, busy)]


def run() -> None:
    print_table(["", "Alone", "Beside a busy process", "Ratio"], map(row, RUNS, RUNS.values()))
