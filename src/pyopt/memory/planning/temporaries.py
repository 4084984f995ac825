"""Finds the allocations that can have a fixed place, and how long each needs it.

An allocation can if only one instance of it is live at a time, and if it dies within its function. Most are freed in
their own block. Those that change places in a loop are freed under another name, so they go together or not at all:

    %a = memref.alloc()                                     Each free may be of either buffer. Without the frees, each
    %b = memref.alloc()                                     buffer is live until the last use of anything that may be
    %x, %y = scf.for ... iter_args(%p = %a, %q = %b) {      it, which for both is the `use`.
      scf.yield %q, %p
    }
    memref.dealloc %y
    use(%x)
    memref.dealloc %x
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis import AliasAnalysis, Numbering, get_analysis
from pyopt.analysis.alias import is_argument
from pyopt.analysis.buffer_liveness import BufferLiveness, own_free
from pyopt.analysis.cfg import blocks_on_cycles
from pyopt.analysis.graphs import closure
from pyopt.analysis.liveness import ancestor_in_block
from pyopt.analysis.module_aliases import ModuleAliases
from pyopt.dialects import memref
from pyopt.ir import FunctionLike, Op, Value
from pyopt.ir.traits import Loop, ParallelLoop


class Temporary(NamedTuple):
    alloc: memref.Alloc
    frees: list[Op]
    """The ops that may free it. They free nothing that stays on the heap."""
    start: int
    end: int


class Temporaries:
    """Finds the temporaries of the functions within `root`.

    In a `closed` program, parallel loops run in sequence, nothing outside frees or is freed, and leaks may be dropped.
    """

    def __init__(self, root: Op, *, closed: bool = False) -> None:
        self._root, self._closed = root, closed
        self._cycles = cache(blocks_on_cycles)

    def of(self, function: FunctionLike, suits: Callable[[memref.Alloc], bool]) -> list[Temporary]:
        """Lists, in order, those among the allocations that suit."""
        order = get_analysis(Numbering, function)
        allocs = [op for op in order.ops if isinstance(op, memref.Alloc)]
        wanted = [alloc for alloc in allocs if suits(alloc) and self._runs_in_sequence(alloc, function)]
        own = {alloc: free for alloc in allocs if (free := own_free(alloc))}
        found = [
            Temporary(alloc, [own[alloc]], order.start[alloc], order.start[own[alloc]])
            for alloc in wanted
            if alloc in own
        ]
        frees = set(function.walk(memref.Dealloc)).difference(own.values())
        if (others := [alloc for alloc in wanted if alloc not in own]) and (frees or self._closed):
            found += self._by_aliases(
                get_analysis(AliasAnalysis, function), others, frees, {each.result for each in own}
            )
        return sorted(found, key=lambda each: each.start)

    def _runs_in_sequence(self, op: Op, function: FunctionLike) -> bool:
        for holder in op.ancestors():
            if not (self._closed if ParallelLoop in holder.traits else isinstance(holder, ir.RegionBranch)):
                return holder is function
        return False

    def _by_aliases(
        self,
        aliases: AliasAnalysis,
        allocs: list[memref.Alloc],
        frees: set[memref.Dealloc],
        freed_elsewhere: set[Value],
    ) -> list[Temporary]:
        liveness, returned = BufferLiveness(aliases), aliases.upstream(aliases.returned)
        is_entry = self._closed and not self._program.calls.calls_to(aliases.function)

        def may_be_freed(origin: Value) -> bool:
            is_borrowed = isinstance(origin.op, memref.GetGlobal | memref.Alloca) or (is_entry and is_argument(origin))
            return not is_borrowed and origin not in freed_elsewhere

        targets = {free: list(filter(may_be_freed, aliases.origins(free.memref))) for free in frees}
        freeing: dict[Value, list[memref.Dealloc]] = {}
        for free, origins in targets.items():
            for origin in origins:
                freeing.setdefault(origin, []).append(free)

        def is_local(buffer: Value) -> bool:
            return buffer not in returned and buffer not in self._hidden and not liveness.escapes(buffer)

        candidates = {
            alloc.result: alloc for alloc in allocs if is_local(alloc.result) and self._is_single(alloc, liveness)
        }
        on_heap = closure(
            (origin for origin in freeing if origin not in candidates),
            lambda origin: (other for free in freeing[origin] for other in targets[free]),
        )
        return [
            Temporary(alloc, [*freeing.get(buffer, ())], aliases.order.start[alloc], _death(alloc, liveness))
            for buffer, alloc in candidates.items()
            if buffer not in on_heap and (buffer in freeing or self._closed)
        ]

    def _is_single(self, alloc: memref.Alloc, liveness: BufferLiveness) -> bool:
        """Whether each instance is dead before the next is made, since no loop carries or returns it."""
        order, buffer = liveness.numbering, alloc.result
        latest, is_carried = liveness.latest_derived(buffer), liveness.earliest_derived(buffer) is not buffer
        op: Op = alloc
        while not isinstance(op, FunctionLike):
            if is_carried and op.block in self._cycles(op.block.region):
                return False
            op = op.block.region.op
            if (Loop in op.traits or ParallelLoop in op.traits) and (
                is_carried or order.position(latest) >= order.end[op]
            ):
                return False
        return True

    @cached_property
    def _program(self) -> ModuleAliases:
        return ModuleAliases(self._root)

    @cached_property
    def _hidden(self) -> set[Value]:
        """The memrefs that may be kept in memory, resized, or freed by anything but a `memref.dealloc` in view."""
        program = self._program
        freed = (
            value
            for aliases in program.functions.values()
            for value in aliases.inputs
            for user, index in value.uses
            if not isinstance(user, memref.Dealloc) and ir.Effect.FREE in program.effects(user, index)
        )
        return {*program.stored, *program.resized, *program.in_callers(freed)}


def _death(alloc: memref.Alloc, liveness: BufferLiveness) -> int:
    """The position after the last use, or after the outermost op or region around that use which may repeat it."""
    order, last = liveness.numbering, liveness.last_user(alloc.result) or alloc
    op: Op = alloc
    while (peer := ancestor_in_block(op.block, last)) is None:
        op = op.block.region.op
        if order.encloses(op, order.start[last]):
            return order.end[op]
    return max(order.end[peer], order.end[op]) + 1
