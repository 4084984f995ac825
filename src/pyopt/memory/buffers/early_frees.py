"""Moves each free up to the last use of its buffer."""

from __future__ import annotations

from pyopt.analysis import AliasAnalysis, get_analysis
from pyopt.analysis.buffer_liveness import BufferLiveness
from pyopt.analysis.module_aliases import ModuleAliases
from pyopt.dialects import memref
from pyopt.ir import Op
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.manager import Pass


class OptimizeAllocationLiveness(Pass, name="optimize-allocation-liveness"):
    """Move each memref.dealloc up to the last use of its buffer."""

    def run(self, op: Op) -> None:
        program = get_analysis(ModuleAliases, op)
        for aliases in program.functions.values():
            _free_early(aliases, program)


def _free_early(aliases: AliasAnalysis, program: ModuleAliases) -> None:
    liveness, order = BufferLiveness(aliases), aliases.order
    # Two arguments, say, may be one buffer with nothing in the function to show it.
    unknown = aliases.downstream(v for v in aliases.leaves if v not in aliases.fresh or v in program.stored)
    for free in order.ops:
        if not isinstance(free, memref.Dealloc):
            continue
        buffer, block = free.memref, free.block
        if buffer.block is not block or buffer in unknown or liveness.escapes(buffer):
            continue
        last = liveness.last_user(buffer)
        if last is None or order.start[last] <= order.position(buffer):
            last = buffer.op
        elif order.start[last] < order.start[free]:
            last = ancestor_in(block.region, last)
        else:
            continue
        free.move_to(block, last.next if last else block.first)
