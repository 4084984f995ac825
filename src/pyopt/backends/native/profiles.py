"""Times a compiled function by the ops of its source. The code calls a mark before each op that does real work."""

from __future__ import annotations

import ctypes
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from time import perf_counter
from typing import NamedTuple

from pyopt import ir
from pyopt.ir.builtin.locations import as_attribute
from pyopt.ir.diagnostics import place_of

MARK = "pyopt.mark"
"""Takes the number of the site that starts."""


class Site(NamedTuple):
    """Code that some ops of the source became. It has the name and the location of the chief one."""

    name: str
    location: ir.Location
    flops: Mapping[ir.Attribute, int]
    """By the location of each of those ops: all the flops there, which other sites may share. 0 if not known."""


class ProfileEntry(NamedTuple):
    name: str
    location: ir.Location
    seconds: float
    runs: int
    flops: float


@dataclass(frozen=True, repr=False)
class Profile:
    """`entries` has one for each op of the source, slowest first. Ops that were fused count as the chief one."""

    entries: list[ProfileEntry]
    peak: float
    """The flops in a second of multiply-adds on f32 in registers, on one core of this machine."""
    HEADINGS = "ms", "share", "runs", "of peak"

    @cached_property
    def seconds(self) -> float:
        return sum(entry.seconds for entry in self.entries)

    @property
    def summary(self) -> str:
        return f"{1e3 * self.seconds:.3f} ms in all; one core's peak is {self.peak / 1e9:.0f} GFLOP/s"

    def figures(self, entry: ProfileEntry) -> list[str]:
        of_peak = f"{entry.flops / entry.seconds / self.peak:.0%}" if entry.flops else ""
        return [f"{1e3 * entry.seconds:.3f}", f"{entry.seconds / self.seconds:.1%}", str(entry.runs), of_peak]

    def __repr__(self) -> str:
        rows = [
            (self.HEADINGS, "op"),
            *((self.figures(each), place_of(each.location) + each.name) for each in self.entries),
        ]
        return "\n".join([*("".join(f"{cell:>9}" for cell in cells) + f"  {op}" for cells, op in rows), self.summary])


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
        spans = [(self._sites[site], site, end - start) for (site, start), (_, end) in pairwise(fastest) if site >= 0]
        repeats, time_at = Counter(number for _, number, _ in spans), defaultdict[ir.Attribute, float](float)
        for site, number, seconds in spans:
            for place in site.flops:
                time_at[place] += seconds / repeats[number]
        totals: dict[ir.Attribute, ProfileEntry] = {}
        for (name, location, work), _, seconds in spans:  # sites share the flops of a location as they do its time
            flops = sum(count * seconds / time_at[place] for place, count in work.items() if time_at[place])
            old = totals.get(key := as_attribute(location), ProfileEntry(name, location, 0, 0, 0))
            totals[key] = ProfileEntry(name, location, old.seconds + seconds, old.runs + 1, old.flops + flops)
        return Profile(sorted(totals.values(), key=lambda entry: -entry.seconds), peak)
