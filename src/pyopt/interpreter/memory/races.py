"""Finds data races: two concurrent accesses to one byte, of which one writes and one is not atomic.

This is happens-before race detection with shadow memory, on a serial run of a fork-join program, as in Cilk's
Nondeterminator. As in FastTrack, an access is remembered by one timestamp, and not by a vector clock.

    scf.forall (%i) in (4) {                        scf.forall (%i) in (4) {
      %x = memref.load %a[%c0]                        %x = memref.load %a[%c0]
      memref.store %x, %a[%i]                         memref.store %x, %b[%i]
    }                                               }
    // Races: iteration 1 reads %a[0],              // Does not: all read %a[0], but each
    // which iteration 0 writes.                    // writes an element of its own.

**Loops.** Iterations run one after another, and a clock ticks as each begins. An earlier access is concurrent with the
present one if it lies in an earlier iteration of a loop that is still running: `loop.start <= time < loop.current`.
Any other happened before, through the start or the end of a loop. So the order in which iterations run hides no race.

**Kernels.** Blocks are such iterations. The threads of a block interleave, so in each barrier interval every thread
keeps one time of its own, and all the other times of the interval are concurrent with it.

    memref.store %x, %shared[%thread]
    gpu.barrier                                     // Without this, the load races with the neighbour's store.
    %y = memref.load %shared[%neighbour]

**One timestamp for each kind of access is enough.** A new read (or atomic access) meets the stored one. If the stored
one happened before, whatever will be concurrent with it will be so with the new one too, which takes its place. If the
two are concurrent, the reverse holds, and the stored one stays. Between threads neither covers the other, so the stamp
takes the time of the barrier, which is no thread's own and so is concurrent with them all.

A race that is reported is real. One on a path that these inputs do not take is missed, and an atomic op orders nothing.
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


class _Shadow:
    """The shadow memory of an allocation: for each grain, the stamp of one access of each kind.

    A grain is the largest run of bytes that no access has split. The atomic kinds are added on first need.
    """

    def __init__(self, size: int, grain: int) -> None:
        self._hold(np.zeros((2, (size + grain - 1) // grain), np.int64), grain)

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
        self._barrier = _NEVER
        """In a kernel, the time of the last barrier."""
        self._is_atomic = False
        self._ops: dict[ir.Op, int] = {}
        self._shadows: dict[Allocation, _Shadow] = {}

    def concurrently(self, loop: ir.Op, iterations: Iterable[T], unit: str = "iteration") -> Iterator[T]:
        """Yields the iterations of a parallel loop, each at a new time. In a kernel they all count as their thread."""
        if self._barrier != _NEVER:
            yield from iterations
            return
        start, depth = self._clock + _TICK, len(self.active)
        for iteration in iterations:
            self._clock = self._now = self._clock + _TICK
            self.active[depth:] = [_Loop(start, self._clock, loop, unit)]
            yield iteration
        del self.active[depth:]
        if not depth:
            self._shadows.clear()

    @contextmanager
    def between_barriers(self, threads: int) -> Iterator[None]:
        """Within, the threads of a block take turns by `switch_to`."""
        self._barrier = self._clock + _TICK
        yield
        self._clock = self._now = self._barrier + (threads + 1) * _TICK
        self._barrier = _NEVER

    def switch_to(self, thread: int) -> None:
        self._now = self._barrier + (thread + 1) * _TICK

    @contextmanager
    def atomically(self) -> Iterator[None]:
        """Makes the accesses within atomic, so that they race only with plain ones."""
        self._is_atomic = True
        try:
            yield
        finally:
            self._is_atomic = False

    @contextmanager
    def ignored(self) -> Iterator[None]:
        """Counts the accesses within as made before any loop began."""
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
        shadow = self._shadows.get(allocation)
        if shadow is None:
            shadow = self._shadows[allocation] = _Shadow(allocation.size, grain)
        elif grain % shadow.grain:
            shadow.refine(math.gcd(grain, shadow.grain))
        grain, kind = shadow.grain, (_ATOMIC_READ if self._is_atomic else _READ) + write
        if kind >= len(shadow.rows):
            shadow.add_atomic_kinds()
        if not sizes and width <= _FEW * grain:
            for at in range(start // grain, (start + width) // grain):
                self._access_one(allocation, shadow, at, kind, op)
            return
        grains = Span(start // grain, sizes, [stride // grain for stride in strides], width // grain)
        for other in shadow.conflicts[kind]:
            earlier = grains.of(shadow.stamps[other])
            if (clash := self._concurrent(earlier)).any():
                raise self._fault(allocation, kind, other, int(earlier[clash][0]))
        stamp, earlier = self._now + self._ops.setdefault(op, len(self._ops)), grains.of(shadow.stamps[kind])
        if kind == _WRITE:
            earlier[...] = stamp
        else:  # a concurrent access of the same kind is kept, since it stays so for as long as this one would be
            kept = np.where(earlier >= self._barrier, self._barrier + earlier % _TICK, earlier)
            earlier[...] = np.where(self._concurrent(earlier), kept, stamp)

    def touch(self, allocation: Allocation, at: int, size: int, write: bool, op: ir.Op) -> None:
        """Does `Allocation.access` for generated code, to scalar number `at` of this size."""
        shadow = self._shadows.get(allocation)
        if shadow is not None and shadow.grain == size and not allocation.in_flight and not self._is_atomic:
            self._access_one(allocation, shadow, at, _WRITE if write else _READ, op)
        elif not allocation.constant:
            allocation.access(Span(at * size, (), (), size), write, op)

    def _access_one(self, allocation: Allocation, shadow: _Shadow, at: int, kind: int, op: ir.Op) -> None:
        """Checks and stamps one grain, many times faster than numpy would."""
        now, rows = self._now, shadow.rows
        for other in shadow.conflicts[kind]:
            if (earlier := rows[other][at]) and not 0 <= earlier - now < _TICK and self._concurrent(earlier):
                raise self._fault(allocation, kind, other, earlier)
        earlier = rows[kind][at]
        if not earlier or 0 <= earlier - now < _TICK or not self._concurrent(earlier):
            rows[kind][at] = now + self._ops.setdefault(op, len(self._ops))
        elif earlier >= self._barrier:
            rows[kind][at] = self._barrier + earlier % _TICK

    def free(self, allocation: Allocation, op: ir.Op) -> None:
        """Records a free, which counts as a write of the whole allocation."""
        if allocation in self._shadows:
            self.access(allocation, Span(0, (), (), allocation.size), True, op)
            self._shadows.pop(allocation)

    def _concurrent(self, stamps: Any) -> Any:
        found = (stamps >= self._barrier) & (stamps // _TICK != self._now // _TICK)
        for start, current, _, _ in self.active:
            found = found | ((start <= stamps) & (stamps < current))
        return found

    def _fault(self, allocation: Allocation, kind: int, their_kind: int, earlier: int) -> ir.Error:
        if earlier >= self._barrier:
            loop, unit, gap = self.active[-1].op, "thread", ", with no barrier in between"
        else:
            loop, unit, gap = next((op, unit, "") for start, end, op, unit in self.active if start <= earlier < end)
        verb, their_verb = ("writes" if each % 2 else "reads" for each in (kind, their_kind))
        error = RaceError(f"race: this {verb} memory that another {unit} of '{loop.name}' {their_verb}{gap}")
        error.note("allocated here", allocation.origin.location)
        error.note(f"the other {unit} {their_verb} it here", list(self._ops)[earlier % _TICK].location)
        return error.note("the loop", loop.location) if unit == "iteration" else error
