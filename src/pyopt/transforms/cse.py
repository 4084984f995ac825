"""Common subexpression elimination, by value numbering along the dominator tree. Dead ops that it meets go too.

    %a = arith.addi %x, %y                   %a = arith.addi %x, %y
    scf.if %c {                        =>    scf.if %c {
      %b = arith.addi %x, %y                   use %a
      use %b

A scoped table holds the ops that dominate the current one. Reads of memory match only within a block, with no write
between them.
"""

from __future__ import annotations

from collections.abc import Hashable

from pyopt.analysis.equivalence import structure_of
from pyopt.ir import Block, DominatorTree, Effect, Op, Region, Unregistered, all_effects, is_dead
from pyopt.ir.traits import GraphRegions, Isolated, Terminator
from pyopt.manager import Pass

_Known = dict[Hashable, Op]

_BOUND_TO_PARENT = ("linalg.index",)
"""These have no operand, but mean something else in each op that holds them."""
_OPAQUE = ("vector.mask",)
"""The op within one of these means something other than it would outside."""


class CSE(Pass, name="cse"):
    """Replace each op by an earlier one that computes the same."""

    def run(self, op: Op) -> None:
        self.statistics["removed"] += sum(_simplify_region(region, {}) for region in op.regions)


def _simplify_region(region: Region, known: _Known) -> int:
    """Returns how many ops are gone, and leaves `known` as it was."""
    if region.first is None:
        return 0
    children = {} if region.has_one_block else DominatorTree(region).children
    removed, size = 0, len(known)
    pending = [(region.first, size)]
    while pending:
        block, inherited = pending.pop()
        _truncate(known, inherited)
        removed += _simplify_block(block, known)
        pending += ((child, len(known)) for child in children.get(block, ()))
    _truncate(known, size)
    return removed


def _truncate(known: _Known, size: int) -> None:
    while len(known) > size:
        known.popitem()


def _simplify_block(block: Block, known: _Known) -> int:
    removed = 0
    memory = object()  # stands for the contents of memory, which only reads with no write between them share
    for op in block:
        if is_dead(op):
            op.erase()
            removed += 1
            continue
        if op.regions and op.name not in _OPAQUE:
            sealed = Isolated in op.traits or GraphRegions in op.traits or isinstance(op, Unregistered)
            removed += sum(_simplify_region(region, {} if sealed else known) for region in op.regions)
        effects = {effect for effect, _ in all_effects(op)}
        if effects - {Effect.READ, Effect.ALLOCATE}:
            memory = object()
        elif op.results and Effect.ALLOCATE not in effects and Terminator not in op.traits:
            context = memory if effects else block if op.name in _BOUND_TO_PARENT else None
            first = known.setdefault((context, structure_of(op, {})), op)
            if first is not op:
                op.replace_with(first.results)
                removed += 1
    return removed
