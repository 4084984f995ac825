"""Puts a barrier wherever a thread could touch what another has written, or overwrite what another has read."""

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


def insert_barriers(launch: gpu.Launch, teams: Container[Op]) -> None:
    """`teams` are the loops that threads will share. All threads run the rest, and so reach each barrier."""
    _protect(launch.body.entry, set(), teams)


def is_control_flow(op: Op) -> bool:
    """Whether it does nothing but run its regions, unlike a structured op."""
    return RecursiveEffects in op.traits and not op.effects()


def _protect(block: ir.Block, pending: _Accesses, teams: Container[Op]) -> _Accesses:
    """`pending` are the accesses since the last barrier. Gives those at the end of the block."""
    for op in list(block):
        if isinstance(op, gpu.Barrier):
            pending = set()
        elif op not in teams and is_control_flow(op):
            pending = _protect_regions(op, pending, teams)
        else:
            accesses = _accesses(op)
            if any(_conflict(*earlier, *later) for later in accesses for earlier in pending):
                ir.Builder.before(op).insert(gpu.Barrier())
                pending = set()
            pending = pending | accesses
    return pending


def _protect_regions(op: Op, pending: _Accesses, teams: Container[Op]) -> _Accesses:
    """A block may be skipped, and unless the op only chooses, may follow any other or itself."""
    blocks = [block for region in op.regions for block in region]
    while True:
        after = pending.union(*(_protect(block, pending, teams) for block in blocks))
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
