"""Finds two iterations of a parallel loop that touch the same memory: one of them writes, and one is not atomic.

Iterations run one after another, and a clock ticks as each begins. An earlier access is concurrent with the present if
it was made after some running loop began, and before that loop's current iteration did.

The blocks of a kernel are such iterations. Its threads may interleave, so between two barriers each keeps one time of
its own, and all the other times since the barrier are concurrent. The barrier's own stands for an access by several.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from pyopt import ir
from pyopt.interpreter.memory.in_flight import Span
from pyopt.runtime.numbers import Array

if TYPE_CHECKING:
    from pyopt.interpreter.memory.allocations import Allocation

T = TypeVar("T")

_TICK = 1 << 22
"""A stamp is the time of an access plus the number of its op, which is below one tick."""
_NEVER = 1 << 62
_FEW = 16
"""Up to this many grains, a Python loop is faster than numpy."""

_READ, _WRITE, _ATOMIC_READ, _ATOMIC_WRITE = range(4)
"""The kinds of access. Each write is one more than its read."""
_CONFLICTS = {
    _READ: (_WRITE, _ATOMIC_WRITE),
    _WRITE: (_WRITE, _ATOMIC_WRITE, _READ, _ATOMIC_READ),
    _ATOMIC_READ: (_WRITE,),
    _ATOMIC_WRITE: (_WRITE, _READ),
}


class RaceError(ir.Error):
    """A fault that may be the cause of others."""


class _History:
    """For each grain of an allocation, the stamp of one access of each kind. Atomic kinds are added on first need."""

    def __init__(self, size: int, grain: int) -> None:
        self._hold(np.zeros((2, -(-size // grain)), np.int64), grain)

    def refine(self, grain: int) -> None:
        self._hold(np.repeat(self.stamps, self.grain // grain, axis=1), grain)

    def add_atomic_kinds(self) -> None:
        self._hold(np.concatenate([self.stamps, np.zeros_like(self.stamps)]), self.grain)

    def _hold(self, stamps: Array, grain: int) -> None:
        self.stamps, self.grain = stamps, grain
        self.rows = [row.data for row in stamps]
        kinds = range(len(stamps))
        self.conflicts = [[other for other in _CONFLICTS[kind] if other in kinds] for kind in kinds]


class _Loop(NamedTuple):
    """A running loop, with the times at which it and its current iteration began."""

    start: int
    current: int
    op: ir.Op
    unit: str


class Races:
    def __init__(self) -> None:
        self.active: list[_Loop] = []
        self._clock = self._now = 0
        self._phase = _NEVER
        """In a kernel, the time of the last barrier."""
        self._is_atomic = False
        self._ops: dict[ir.Op, int] = {}
        self._histories: dict[Allocation, _History] = {}

    def concurrently(self, loop: ir.Op, iterations: Iterable[T], unit: str = "iteration") -> Iterator[T]:
        """The iterations, of which none may depend on another. In a kernel they all count as their thread."""
        if self._phase != _NEVER:
            yield from iterations
            return
        start, depth = self._clock + _TICK, len(self.active)
        for iteration in iterations:
            self._clock = self._now = self._clock + _TICK
            self.active[depth:] = [_Loop(start, self._clock, loop, unit)]
            yield iteration
        del self.active[depth:]
        if not depth:
            self._histories.clear()

    @contextmanager
    def between_barriers(self, threads: int) -> Iterator[None]:
        """Within, the threads of a block take turns by `switch_to`."""
        self._phase = self._clock + _TICK
        yield
        self._clock = self._now = self._phase + (threads + 1) * _TICK
        self._phase = _NEVER

    def switch_to(self, thread: int) -> None:
        self._now = self._phase + (thread + 1) * _TICK

    @contextmanager
    def atomically(self) -> Iterator[None]:
        """The accesses within are atomic, so they race only with plain ones."""
        self._is_atomic = True
        try:
            yield
        finally:
            self._is_atomic = False

    @contextmanager
    def ignored(self) -> Iterator[None]:
        """The accesses within count as made before any loop began."""
        active, self.active = self.active, []
        try:
            yield
        finally:
            self.active = active

    def access(self, allocation: Allocation, span: Span, write: bool, op: ir.Op) -> None:
        """Record an access that is known to be in bounds."""
        start, sizes, strides, width = span
        if allocation.constant or not width or 0 in sizes:
            return
        grain = math.gcd(start, width, *strides)
        history = self._histories.get(allocation)
        if history is None:
            history = self._histories[allocation] = _History(allocation.size, grain)
        elif grain % history.grain:
            history.refine(math.gcd(grain, history.grain))
        grain, kind = history.grain, (_ATOMIC_READ if self._is_atomic else _READ) + write
        if kind >= len(history.rows):
            history.add_atomic_kinds()
        if not sizes and width <= _FEW * grain:
            for at in range(start // grain, (start + width) // grain):
                self._access_one(allocation, history, at, kind, op)
            return
        grains = Span(start // grain, sizes, [stride // grain for stride in strides], width // grain)
        for other in history.conflicts[kind]:
            earlier = grains.of(history.stamps[other])
            if (clash := self._concurrent(earlier)).any():
                raise self._fault(allocation, kind, other, int(earlier[clash][0]))
        stamp, earlier = self._now + self._ops.setdefault(op, len(self._ops)), grains.of(history.stamps[kind])
        if kind == _WRITE:
            earlier[...] = stamp
        else:  # a concurrent access of the same kind is kept, since it stays so for as long as this one would be
            kept = np.where(earlier >= self._phase, self._phase + earlier % _TICK, earlier)
            earlier[...] = np.where(self._concurrent(earlier), kept, stamp)

    def touch(self, allocation: Allocation, at: int, size: int, write: bool, op: ir.Op) -> None:
        """For generated code: `Allocation.access`, to scalar number `at` of this size."""
        history = self._histories.get(allocation)
        if history is not None and history.grain == size and not allocation.in_flight and not self._is_atomic:
            self._access_one(allocation, history, at, _WRITE if write else _READ, op)
        elif not allocation.constant:
            allocation.access(Span(at * size, (), (), size), write, op)

    def _access_one(self, allocation: Allocation, history: _History, at: int, kind: int, op: ir.Op) -> None:
        """The same as the rest of `access`, many times faster for one grain."""
        now, rows = self._now, history.rows
        for other in history.conflicts[kind]:
            if (earlier := rows[other][at]) and not 0 <= earlier - now < _TICK and self._concurrent(earlier):
                raise self._fault(allocation, kind, other, earlier)
        earlier = rows[kind][at]
        if not earlier or 0 <= earlier - now < _TICK or not self._concurrent(earlier):
            rows[kind][at] = now + self._ops.setdefault(op, len(self._ops))
        elif earlier >= self._phase:
            rows[kind][at] = self._phase + earlier % _TICK

    def free(self, allocation: Allocation, op: ir.Op) -> None:
        """Freeing counts as writing it all."""
        if allocation in self._histories:
            self.access(allocation, Span(0, (), (), allocation.size), True, op)
            self._histories.pop(allocation)

    def _concurrent(self, stamps: Any) -> Any:
        found = (stamps >= self._phase) & (stamps // _TICK != self._now // _TICK)
        for start, current, _, _ in self.active:
            found = found | ((start <= stamps) & (stamps < current))
        return found

    def _fault(self, allocation: Allocation, kind: int, their_kind: int, earlier: int) -> ir.Error:
        if earlier >= self._phase:
            loop, unit, gap = self.active[-1].op, "thread", ", with no barrier in between"
        else:
            loop, unit, gap = next((op, unit, "") for start, end, op, unit in self.active if start <= earlier < end)
        verb, their_verb = ("writes" if each % 2 else "reads" for each in (kind, their_kind))
        error = RaceError(f"race: this {verb} memory that another {unit} of '{loop.name}' {their_verb}{gap}")
        error.note("allocated here", allocation.origin.location)
        error.note(f"the other {unit} {their_verb} it here", list(self._ops)[earlier % _TICK].location)
        return error.note("the loop", loop.location) if unit == "iteration" else error
