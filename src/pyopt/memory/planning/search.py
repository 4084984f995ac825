"""Searches for offsets within a capacity, by constraint propagation and backtracking.

Any plan stays valid if each buffer drops until it rests on the floor or on another, so only such plans are tried, and
they are built from the bottom up. Time is cut into *sections*, the maximal sets of buffers that are live together. Each
buffer that is not yet placed has a lowest possible offset.

    offset
      |  ###                  The placed buffers make a skyline. A decision takes a section in a valley, and a buffer
      |  ###     ####         `b` that could lie at its bottom. Either `b` lies there, and all that is live beside it
      |  ###bbbb.####         lies higher; or it does not, and so rests on a buffer that is not yet placed.
      |  ############
      +--------------- time

A branch fails if the buffers of a section, stacked in the order of their lowest offsets, pass the capacity. Where no
unplaced buffer crosses a point in time, the two sides are solved apart. Those two ideas and the canonical plans are
MiniMalloc's (Moffitt, ASPLOS 2023). Sections are chosen as the variables of a constraint solver are, fewest choices
and most failures first (dom/wdeg), with restarts in Luby's sequence that keep what has been solved or refuted.

Nothing depends on the clock, so every run makes the same decisions.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import count
from random import Random
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyopt.ir.limits import deeper_stack
from pyopt.memory.planning.requests import OutOfTimeError, Request, SearchBudget, round_up

_Array: TypeAlias = np.ndarray[Any, Any]

_NEVER = 1 << 62
_DECISION_SECONDS, _CELL_SECONDS = 1.5e-4, 7e-9
"""What a decision costs on a 3 GHz core, by itself and for each cell of its matrices."""
_DECISIONS_PER_BUFFER = 2
"""The length of the shortest run between restarts."""
_NOISE = 0.2
_MOST_BUFFERS = 3000
"""The matrices are quadratic in the buffers that cannot be solved apart."""


def search(requests: Sequence[Request], capacity: int, budget: SearchBudget) -> list[int] | None:
    """Returns offsets, or None if there can be none. `requests` are in the order of their starts."""
    if len(requests) > _MOST_BUFFERS:
        raise OutOfTimeError
    with deeper_stack(4 * len(requests)):
        return _Search(requests, capacity, budget).run()


class _RestartError(Exception):
    pass


class _Open(NamedTuple):
    """The buffers that are not yet placed, in the order of their starts."""

    buffers: _Array
    lowest: _Array
    resting: _Array
    """The offset at which each would rest on what is placed. One whose lowest is higher needs something to rest on."""

    def only(self, chosen: _Array | slice) -> _Open:
        return _Open(self.buffers[chosen], self.lowest[chosen], self.resting[chosen])


class _Search:
    def __init__(self, requests: Sequence[Request], capacity: int, budget: SearchBudget) -> None:
        self._capacity, self._budget = capacity, budget
        starts, ends, self._sizes, self._alignments = np.array(
            [(r.start, r.end, r.size, r.alignment) for r in requests]
        ).T
        self._spans = ends - starts
        sections = _sections(starts, ends)
        self._first, self._past = (np.asarray(sections.searchsorted(each)) for each in (starts, ends))
        unit = self._alignments.min()
        self._padded = round_up(self._sizes, unit)
        self._padded_capacity = capacity + (self._padded - self._sizes).max()  # the topmost buffer needs no padding
        self._failures = np.ones(len(sections))
        self._offsets = np.zeros_like(self._sizes)
        self._known: dict[bytes, _Array | None] = {}
        """The offsets for each independent part that has been solved, or None if it has been refuted."""

    def run(self) -> list[int] | None:
        everything = _Open(np.arange(len(self._sizes)), np.zeros_like(self._sizes), np.zeros_like(self._sizes))
        for run in self._runs():
            self._priorities, self._weighs_slack, self._decisions_left = run
            try:
                return self._offsets.tolist() if self._solve(everything) else None
            except _RestartError:
                continue
        raise AssertionError("the runs never end")

    def _runs(self) -> Iterator[tuple[_Array, bool, int]]:
        """For each run: which buffers go lowest, how sections are chosen, and how many decisions it may make."""
        sizes, spans, crossed = self._sizes, self._spans, self._past - self._first
        live, areas = self._live(np.arange(len(sizes))), spans * sizes.astype(float)
        loads = np.where(live, (live @ sizes)[:, None], 0).max(axis=0)
        orders = [
            (spans, areas, loads),
            (loads, areas, spans),
            (loads, spans, areas),
            (areas,),
            (crossed, sizes),
            (sizes, crossed),
        ]
        ranks = [np.argsort(np.lexsort(keys[::-1])) + 1.0 for keys in orders]
        random = Random(0)
        for number in count(1):
            decisions = _DECISIONS_PER_BUFFER * len(sizes) * _luby(number)
            for rank in ranks:
                noise = np.array([random.random() for _ in rank]) * (_NOISE if number > 1 else 0)
                yield rank * (1 + noise), number % 3 == 2, decisions

    def _live(self, buffers: _Array) -> _Array:
        """Whether each buffer is live in each section, from the first that any is in to the last."""
        first, past = self._first[buffers], self._past[buffers]
        sections = np.arange(first[0], past.max())[:, None]
        live: _Array = (first <= sections) & (sections < past)
        return live

    def _solve(self, state: _Open) -> bool:
        """Solves the independent parts, those with the most failures first."""
        if not len(state.buffers):
            return True
        first, reach = self._first[state.buffers], np.maximum.accumulate(self._past[state.buffers])
        cuts = (np.flatnonzero(reach[:-1] <= first[1:]) + 1).tolist()
        parts = list(map(slice, [0, *cuts], [*cuts, len(first)]))
        parts.sort(key=lambda part: -self._failures[first[part.start] : reach[part.stop - 1]].max())
        for part in map(state.only, parts):
            key = blake2b(b"".join(array.tobytes() for array in part), digest_size=16).digest()
            if key not in self._known:
                self._known[key] = self._offsets[part.buffers] if self._solve_part(part) else None
            if (offsets := self._known[key]) is None:
                return False
            self._offsets[part.buffers] = offsets
        return True

    def _solve_part(self, state: _Open) -> bool:
        buffers, lowest, resting = state = state._replace(lowest=state.lowest.copy())
        first, past, sizes, alignments = (
            each[buffers] for each in (self._first, self._past, self._sizes, self._alignments)
        )
        while (chosen := self._decide(state)) is not None:
            offset = self._offsets[buffers[chosen]] = lowest[chosen]
            above = np.where(
                (first < past[chosen]) & (first[chosen] < past), round_up(offset + sizes[chosen], alignments), 0
            )
            placed = _Open(buffers, np.maximum(lowest, above), np.maximum(resting, above))
            if self._solve(placed.only(buffers != buffers[chosen])):
                return True
            # If it cannot lie there, neither can one that is interchangeable with it.
            twins = np.logical_and.reduce([each == each[chosen] for each in (first, past, sizes, alignments, lowest)])
            lowest[twins] += alignments[chosen]
        return False

    def _decide(self, state: _Open) -> int | None:
        """Raises the lowest offsets as far as they must be. Returns the buffer to try next, or None if none can fit."""
        buffers, lowest, _ = state
        live, first, past = self._live(buffers), self._first[buffers], self._past[buffers]
        neighbours = (first[:, None] < past) & (first < past[:, None])
        np.fill_diagonal(neighbours, False)
        self._budget.spend(_DECISION_SECONDS + _CELL_SECONDS * (live.size + neighbours.size))
        self._decisions_left -= 1
        if self._decisions_left < 0:
            raise _RestartError
        if not self._support(state, neighbours):
            return None

        failures, padded = self._failures[first[0] : past.max()], self._padded[buffers]
        downwards = np.argsort(-lowest, kind="stable")
        stacked = live[:, downwards]
        tops = np.where(stacked, np.cumsum(stacked * padded[downwards], axis=1) + lowest[downwards], 0).max(axis=1)
        if (overflows := tops > self._padded_capacity).any():
            failures[overflows] += 1 / overflows.sum()
            return None

        bottoms = np.where(live, lowest, _NEVER).min(axis=1)
        candidates = live & (lowest == bottoms[:, None])
        overhangs = np.where(neighbours, lowest, _NEVER).min(axis=1) < lowest
        slack, choices = self._padded_capacity - bottoms - live @ padded, candidates.sum(axis=1)
        freedom = choices * (slack + self._capacity / 128) if self._weighs_slack else choices + (slack > 0)
        section = np.argmin(np.where((candidates & overhangs).any(axis=1), np.inf, freedom / failures))
        return int(np.argmax(np.where(candidates[section], self._priorities[buffers], 0)))

    def _support(self, state: _Open, neighbours: _Array) -> bool:
        """Lifts each buffer that rests on nothing to the lowest top among its neighbours. Returns whether all fit."""
        buffers, lowest, resting = state
        sizes, floating = self._sizes[buffers], np.flatnonzero(lowest > resting)
        while (lowest + sizes).max() <= self._capacity:
            beneath = np.where(neighbours[floating], lowest + sizes, _NEVER).min(axis=1)
            if (beneath <= lowest[floating]).all():
                return True
            lowest[floating] = np.maximum(lowest[floating], round_up(beneath, self._alignments[buffers[floating]]))
            self._budget.spend(_DECISION_SECONDS / 8 + _CELL_SECONDS * len(floating) * len(buffers))
        return False


def _sections(starts: _Array, ends: _Array) -> _Array:
    """The starts that an end follows before the next start. At each, a maximal set of buffers is live."""
    positions, ends = np.unique(starts), np.sort(ends)
    ended = np.searchsorted(ends, np.append(positions, _NEVER), "right")
    sections: _Array = positions[ended[:-1] < ended[1:]]
    return sections


def _luby(number: int) -> int:
    """1, 1, 2, 1, 1, 2, 4, 1, ..."""
    half = 1 << number.bit_length() - 1
    return half if number == 2 * half - 1 else _luby(number - half + 1)
