"""Times a compiled function by the ops of its source. The code calls a mark before each op that does real work."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from itertools import pairwise
from time import perf_counter
from typing import NamedTuple

from pyopt import ir
from pyopt.ir.builtin.locations import as_attribute
from pyopt.ir.diagnostics import place_of

MARK = "pyopt.mark"
"""Takes the number of the site that starts."""


class Site(NamedTuple):
    """The code that an op of the source became, or a part of it."""

    name: str
    location: ir.Location
    flops: float
    """Each time that it runs. 0 where that is not known."""


class Entry(NamedTuple):
    name: str
    location: ir.Location
    seconds: float
    runs: int
    flops: float


class Profile(NamedTuple):
    """`entries` has one for each op of the source, slowest first. Ops that were fused count as the first of them."""

    entries: list[Entry]
    peak: float
    """The flops in a second of multiply-adds on f32 in registers, on one core of this machine."""

    @property
    def seconds(self) -> float:
        return sum(entry.seconds for entry in self.entries)

    def __repr__(self) -> str:
        total = self.seconds
        lines = [f"{'ms':>9} {'share':>6} {'runs':>6} {'of peak':>7}  op"]
        for name, location, seconds, runs, flops in self.entries:
            of_peak = f"{flops / seconds / self.peak:.0%}" if flops and seconds else ""
            figures = f"{1e3 * seconds:9.3f} {seconds / total:6.1%} {runs:6} {of_peak:>7}"
            lines.append(f"{figures}  {place_of(location)}{name}")
        return "\n".join([*lines, f"{1e3 * total:9.3f} in all; one core's peak is {self.peak / 1e9:.0f} GFLOP/s"])


class Clock:
    """What the marks call."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._sites = sites
        self._marks: list[tuple[int, float]] = []
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)(lambda site: self._marks.append((site, perf_counter())))
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def measure(self, call: Callable[[], object], runs: int, peak: float) -> Profile:
        def marks() -> list[tuple[int, float]]:
            self._marks = []
            call()
            return self._marks

        fastest = min((marks() for _ in range(max(runs, 1))), key=lambda each: each[-1][1] - each[0][1] if each else 0)
        totals: dict[ir.Attribute, Entry] = {}
        for (number, start), (_, end) in pairwise(fastest):
            if number >= 0:
                name, location, flops = self._sites[number]
                old = totals.get(key := as_attribute(location), Entry(name, location, 0, 0, 0))
                totals[key] = Entry(name, location, old.seconds + end - start, old.runs + 1, old.flops + flops)
        return Profile(sorted(totals.values(), key=lambda entry: -entry.seconds), peak)
