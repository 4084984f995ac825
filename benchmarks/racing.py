"""Races the `pyopt` command against its peers."""

import math
import tempfile

from benchmarks import revisions
from benchmarks.measuring import figure, measure_file, ratio

ROUNDS = 5
PATIENCE = 30
"""A peer is stopped once it has taken so many times as long as pyopt."""
HOPELESS = 8
"""A peer that takes so many times as long as pyopt runs only once."""


def race(text, flags, tools):
    """Returns the cells of a row: pyopt's time with `flags` on `text`, and a ratio for each revision and each tool.

    `tools` gives each tool's command line, or None if it has none for the job. The contenders take turns, so that a
    busy moment slows them all, and the least time of each counts.
    """
    peers = {name: [*command, *flags] for name, command in revisions.PEERS.items()} | tools
    running = {name: command for name, command in peers.items() if command}
    ours, theirs = [], {name: [] for name in peers}
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        print(text, file=file, flush=True)
        for _ in range(ROUNDS):
            ours.append(measure_file([*revisions.pyopt_command(), *flags], file.name))
            seconds = min(ours).seconds
            for name, command in list(running.items()):
                cost = measure_file(command, file.name, limit=math.ceil(PATIENCE * seconds))
                if cost:
                    theirs[name].append(cost)
                if not cost or cost.seconds > HOPELESS * seconds:
                    del running[name]
    ratios = {f"`{name}`": ratio(min(costs, default=None), min(ours)) for name, costs in theirs.items()}
    return {"pyopt": figure(min(ours).seconds, " s"), **ratios}
