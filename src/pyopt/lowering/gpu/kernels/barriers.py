"""Barrier placement: a barrier wherever one thread's access could conflict with an earlier access of another.

The model. The body of a block is a sequence of thread loops, with sequential code between them. Each thread loop, and
each other op that is not control flow, is a unit whose iterations are independent. Any two units may touch an element
from different threads, so a read-after-write, write-after-read or write-after-write dependence between them needs a
barrier on every path from the first to the second.

This is a forward dataflow analysis that inserts as it goes, as Triton's `MembarAnalysis` does. Its lattice is the set
of accesses since the last barrier, joined by union. A unit that conflicts with the set gets a barrier before it, which
empties the set. A loop is visited until the set reaches a fixed point, which finds the loop-carried dependences:

    scf.for ... {                                   scf.for ... {
                                                      gpu.barrier    // the last iteration still reads %tile
      scf.parallel { store %tile }                    scf.parallel { store %tile }
                                          ->          gpu.barrier
      scf.parallel { load %tile }                     scf.parallel { load %tile }
    }                                               }

Why it is right. The set covers every path, so no conflicting pair is left without a barrier between. None can
deadlock: barriers stand only outside thread loops, where control flow is uniform, so all threads reach each one.

It compares whole buffers, not elements, and so may place a barrier that is not needed.
"""

from __future__ import annotations

from collections.abc import Container
from typing import TypeAlias

from pyopt import ir
from pyopt.analysis.alias import may_alias, view_base
from pyopt.dialects import gpu
from pyopt.ir import Effect, Op, Value
from pyopt.ir.effects import all_effects
from pyopt.ir.traits import ExclusiveRegions, RecursiveEffects

_Accesses: TypeAlias = set[tuple[Value | None, bool]]
"""Buffers, with None for any, and whether each is written."""


def insert_barriers(launch: gpu.Launch, thread_loops: Container[Op]) -> None:
    """Protects the body of a launch, before `thread_loops` are distributed among its threads."""
    _protect(launch.body.entry, set(), thread_loops)


def is_control_flow(op: Op) -> bool:
    """Whether an op does nothing but run its regions, unlike a structured op."""
    return RecursiveEffects in op.traits and not op.effects()


def _protect(block: ir.Block, pending: _Accesses, thread_loops: Container[Op]) -> _Accesses:
    """Takes the accesses since the last barrier at the start of a block, and gives those at its end."""
    for op in list(block):
        if isinstance(op, gpu.Barrier):
            pending = set()
        elif op not in thread_loops and is_control_flow(op):
            pending = _protect_regions(op, pending, thread_loops)
        else:
            accesses = _accesses(op)
            if any(_conflict(*earlier, *later) for later in accesses for earlier in pending):
                ir.Builder.before(op).insert(gpu.Barrier())
                pending = set()
            pending = pending | accesses
    return pending


def _protect_regions(op: Op, pending: _Accesses, thread_loops: Container[Op]) -> _Accesses:
    """A block may be skipped, and unless the op only chooses, may follow any other or itself."""
    blocks = [block for region in op.regions for block in region]
    while True:
        after = pending.union(*(_protect(block, pending, thread_loops) for block in blocks))
        if after == pending or (ExclusiveRegions in op.traits and len(blocks) <= len(op.regions)):
            return after
        pending = after


def _accesses(op: Op) -> _Accesses:
    touched = [(value, effect) for effect, value in all_effects(op) if effect not in (Effect.ALLOCATE, Effect.FREE)]
    return {(value and view_base(value), effect is not Effect.READ) for value, effect in touched}


def _conflict(first: Value | None, first_writes: bool, second: Value | None, second_writes: bool) -> bool:
    if not (first_writes or second_writes):
        return False
    return first is None or second is None or may_alias(first, second)
