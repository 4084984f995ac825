"""When each heap buffer of a program lives, read off the IR. A loop's body counts once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis.alias import view_base
from pyopt.analysis.liveness import LiveRange, live_bytes
from pyopt.bufferize.explain.explanations import name_of
from pyopt.dialects import linalg, memref


@dataclass(frozen=True)
class Lifetime(LiveRange):
    """The live range of a buffer, in steps. It is named after the op that first computes in the buffer."""

    name: str
    location: ir.Location


class MemoryProfile(NamedTuple):
    """A step is an op that allocates, frees or computes."""

    steps: int
    lifetimes: list[Lifetime]
    unsized: int
    """How many allocations are left out because their size is dynamic."""

    @property
    def live_bytes(self) -> list[int]:
        return live_bytes(self.lifetimes, self.steps)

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
                live[op.result] = Lifetime(step, step, size or 0, name_of(op.result), op.location)
            elif isinstance(op, memref.Dealloc) and (freed := live.pop(view_base(op.memref), None)):
                lifetimes.append(replace(freed, end=step))
            elif isinstance(op, linalg.Structured) and not isinstance(op, linalg.Fill):
                # An allocation has the name and place of its empty tensor, which importers share among many ops.
                for buffer in map(view_base, op.outputs):
                    if buffer in live and buffer not in computed:
                        computed.add(buffer)
                        live[buffer] = replace(live[buffer], name=op.name, location=op.location)
            step += isinstance(op, memref.Alloc | memref.Dealloc | memref.Copy | linalg.Structured)
        lifetimes += [replace(lifetime, end=step) for lifetime in live.values()]
    return MemoryProfile(step, sorted((each for each in lifetimes if each.size), key=lambda each: each.start), unsized)
