"""When each heap buffer of a program lives, read off the IR. A loop's body counts once."""

from __future__ import annotations

from itertools import accumulate
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis.alias import view_base
from pyopt.bufferize.explain.explanations import name_of
from pyopt.dialects import linalg, memref


class Lifetime(NamedTuple):
    """From one step up to, but not including, another. It is named after the op that first computes in the buffer."""

    name: str
    location: ir.Location
    bytes: int
    start: int
    stop: int


class MemoryProfile(NamedTuple):
    """A step is an op that allocates, frees or computes."""

    steps: int
    lifetimes: list[Lifetime]
    unsized: int
    """How many allocations are left out because their size is dynamic."""

    @property
    def live_bytes(self) -> list[int]:
        changes = [0] * (self.steps + 1)
        for lifetime in self.lifetimes:
            changes[lifetime.start] += lifetime.bytes
            changes[lifetime.stop] -= lifetime.bytes
        return list(accumulate(changes))[:-1]

    @property
    def peak(self) -> int:
        return max(self.live_bytes, default=0)


def profile(module: ir.Op) -> MemoryProfile:
    """A buffer whose free cannot be traced lasts to the end of its function."""
    lifetimes: list[Lifetime] = []
    step = unsized = 0
    for function in module.walk(ir.FunctionLike):
        live: dict[ir.Value, Lifetime] = {}
        computed: set[ir.Value] = set()
        for op in function.walk():
            if isinstance(op, memref.Alloc):
                size = ir.byte_size(op.result.type)
                unsized += size is None
                live[op.result] = Lifetime(name_of(op.result), op.location, size or 0, step, step)
            elif isinstance(op, memref.Dealloc) and (freed := live.pop(view_base(op.memref), None)):
                lifetimes.append(freed._replace(stop=step))
            elif isinstance(op, linalg.Structured) and not isinstance(op, linalg.Fill):
                # An allocation has the name and place of its empty tensor, which importers share among many ops.
                for buffer in map(view_base, op.outputs):
                    if buffer in live and buffer not in computed:
                        computed.add(buffer)
                        live[buffer] = live[buffer]._replace(name=op.name, location=op.location)
            step += isinstance(op, memref.Alloc | memref.Dealloc | memref.Copy | linalg.Structured)
        lifetimes += [lifetime._replace(stop=step) for lifetime in live.values()]
    return MemoryProfile(step, sorted((each for each in lifetimes if each.bytes), key=lambda each: each.start), unsized)
