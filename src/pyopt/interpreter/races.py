"""Finds two iterations of a parallel loop that touch the same memory, at least one of them to write.

Iterations run one after another, and a clock ticks as each begins. An earlier access is concurrent with the present if
it was made after some running loop began, and before that loop's current iteration did.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pyopt import ir

if TYPE_CHECKING:
    from pyopt.interpreter.memory import Allocation

T = TypeVar("T")

_TICK = 1 << 22
"""A stamp is the time of an access plus the number of its op, which is below one tick."""


class _History:
    """For each grain of an allocation, the stamps of its last write and of one read."""

    def __init__(self, size: int, grain: int) -> None:
        self.grain = grain
        self.writes, self.reads = np.zeros((2, -(-size // grain)), np.int64)

    def refine(self, grain: int) -> None:
        self.writes, self.reads = np.repeat([self.writes, self.reads], self.grain // grain, axis=1)
        self.grain = grain


class Races:
    def __init__(self) -> None:
        self.active: list[tuple[int, int, ir.Op]] = []
        """The running loops, each with the times at which it and its current iteration began."""
        self._clock = 0
        self._ops: dict[ir.Op, int] = {}
        self._histories: dict[Allocation, _History] = {}

    def concurrently(self, loop: ir.Op, iterations: Iterable[T]) -> Iterator[T]:
        """The iterations, of which none may depend on another."""
        start, depth = self._clock + _TICK, len(self.active)
        for iteration in iterations:
            self._clock += _TICK
            self.active[depth:] = [(start, self._clock, loop)]
            yield iteration
        del self.active[depth:]
        if not depth:
            self._histories.clear()

    @contextmanager
    def ignored(self) -> Iterator[None]:
        """The accesses within are atomic, or happened before any loop began."""
        active, self.active = self.active, []
        yield
        self.active = active

    def access(
        self,
        allocation: Allocation,
        start: int,
        sizes: Sequence[int],
        strides: Sequence[int],
        width: int,
        write: bool,
        op: ir.Op,
    ) -> None:
        """Record an access, known to be in bounds, to `width` bytes at each point of a view. Strides are in bytes."""
        if allocation.constant or not width or 0 in sizes:
            return
        grain = math.gcd(start, width, *strides)
        history = self._histories.get(allocation)
        if history is None:
            history = self._histories[allocation] = _History(allocation.size, grain)
        elif grain % history.grain:
            history.refine(math.gcd(grain, history.grain))
        grain = history.grain
        stamp = self._clock + self._ops.setdefault(op, len(self._ops))
        if not sizes and width == grain:
            self._access_one(allocation, history, start // grain, write, stamp)
            return
        shape, steps = (*sizes, width // grain), (*(8 * stride // grain for stride in strides), 8)
        writes, reads = (
            np.ndarray(shape, np.int64, a, 8 * start // grain, steps) for a in (history.writes, history.reads)
        )
        if (clash := self._concurrent(writes)).any():
            raise self._fault(allocation, int(writes[clash][0]), write, "writes")
        clash = self._concurrent(reads)
        if not write:
            reads[~clash] = stamp  # a concurrent read stays so for as long as this one would be
        elif clash.any():
            raise self._fault(allocation, int(reads[clash][0]), write, "reads")
        else:
            writes[...] = stamp

    def _access_one(self, allocation: Allocation, history: _History, at: int, write: bool, stamp: int) -> None:
        """The same as the rest of `access`, many times faster for one scalar."""
        if self._concurrent(earlier := history.writes.item(at)):
            raise self._fault(allocation, earlier, write, "writes")
        if not self._concurrent(earlier := history.reads.item(at)):
            (history.writes if write else history.reads)[at] = stamp
        elif write:
            raise self._fault(allocation, earlier, write, "reads")

    def free(self, allocation: Allocation, op: ir.Op) -> None:
        """Freeing counts as writing it all."""
        if allocation in self._histories:
            self.access(allocation, 0, (), (), allocation.size, True, op)
            self._histories.pop(allocation)

    def _concurrent(self, stamps: Any) -> Any:
        found = False
        for start, current, _ in self.active:
            found = found | ((start <= stamps) & (stamps < current))
        return found

    def _fault(self, allocation: Allocation, earlier: int, write: bool, their_verb: str) -> ir.Error:
        loop = next(loop for start, current, loop in self.active if start <= earlier < current)
        verb = "writes" if write else "reads"
        error = allocation.fault(f"race: this {verb} memory that another iteration of '{loop.name}' {their_verb}")
        other = list(self._ops)[earlier % _TICK]
        return error.note(f"the other iteration {their_verb} it here", other.location).note("the loop", loop.location)
