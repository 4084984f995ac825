"""Scalar replacement: a load takes the value that its element is known to hold, and unread stores go.

One walk keeps, for each element, the op that last stored or loaded it. A write drops the entries that it may change,
and a loop drops those that anything within it may change before its body is entered.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, TypeAlias

from pyopt import ir
from pyopt.analysis import DependenceAnalysis, ValueBounds
from pyopt.analysis.dependence import MemoryAccess
from pyopt.dialects import affine, memref
from pyopt.ir import Op, Value
from pyopt.ir.traits import ExclusiveRegions, Isolated
from pyopt.transforms.base import Reordering

_Known: TypeAlias = dict[Hashable, MemoryAccess]
_MOST_KNOWN = 64
"""How many elements are remembered, so that the pass takes linear time."""


class AffineScalarReplacement(Reordering, name="affine-scalrep"):
    """Forward affine stores to loads, and erase the loads that repeat and the stores that nothing reads."""

    def run(self, op: Op) -> None:
        forwarding = _Forwarding(DependenceAnalysis(op, disjoint_arguments=self.assume_disjoint))
        forwarding.visit_regions(op, {})
        for load, value in reversed(forwarding.loads.items()):
            load.replace_with([value])
        for store in forwarding.dead_stores:
            store.erase()
        for allocation in op.walk(memref.AllocLike):
            uses = allocation.result.uses
            if all(isinstance(it, memref.Dealloc) or (isinstance(it, affine.Store) and at == 1) for it, at in uses):
                for each in (*allocation.result.users, allocation):
                    each.erase()


class _Forwarding:
    """It edits nothing, so that its analyses hold throughout."""

    def __init__(self, analysis: DependenceAnalysis) -> None:
        self._analysis = analysis
        self._bounds = ValueBounds(index_wraps=False)
        self.loads: dict[Op, Value] = {}
        self.dead_stores: list[Op] = []

    def visit_regions(self, op: Op, known: _Known) -> None:
        for region in op.regions:
            for block in region:
                self._visit_block(block, dict(known) if region.has_one_block and Isolated not in op.traits else {})

    def _visit_block(self, block: ir.Block, known: _Known) -> None:
        unread: _Known = {}
        for op in block:
            accesses = self._analysis.accesses(op)
            key = self._key(op) if isinstance(op, affine.Load | affine.Store) else None
            if key in known and op.results:
                source: Any = known[key].op
                self.loads[op] = source.result if source.results else source.value
                continue
            if ExclusiveRegions in op.traits:
                self.visit_regions(op, known)
            if key in unread and not op.results:
                self.dead_stores.append(unread.pop(key).op)
            self._drop(known, [access for access in accesses if access.writes])
            self._drop(unread, [access for access in accesses if not access.writes or access.buffer is None])
            if ExclusiveRegions not in op.traits:
                self.visit_regions(op, known)
            if key:
                for table in [known] if op.results else [known, unread]:
                    table[key] = accesses[0]
                    if len(table) > _MOST_KNOWN:
                        del table[next(iter(table))]

    def _key(self, op: affine.Load | affine.Store) -> Hashable:
        return op.memref, tuple(map(self._bounds.form, op.subscripts()))

    def _drop(self, table: _Known, accesses: list[MemoryAccess]) -> None:
        for key in [key for key, own in table.items() if any(self._may_meet(own, other) for other in accesses)]:
            del table[key]

    def _may_meet(self, a: MemoryAccess, b: MemoryAccess) -> bool:
        if a.buffer is b.buffer and a.subscripts and b.subscripts:
            differences = (x - y for x, y in zip(a.subscripts, b.subscripts, strict=True))
            return not any(
                self._bounds.is_non_negative(it - 1) or self._bounds.is_non_negative(-it - 1) for it in differences
            )
        return self._analysis.may_conflict(a._replace(writes=True), b)
