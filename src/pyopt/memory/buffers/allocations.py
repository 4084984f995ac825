"""Moves allocations: up to where their aliases meet, out of loops, and onto the stack."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from pyopt.analysis import get_analysis
from pyopt.analysis.alias import AliasAnalysis
from pyopt.analysis.buffer_liveness import BufferLiveness, own_free
from pyopt.analysis.cfg import blocks_on_cycles
from pyopt.analysis.module_aliases import ModuleAliases
from pyopt.dialects import memref
from pyopt.ir import Builder, Dominance, Op, RegionBranch, Value, byte_size, static_product
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.ir.traits import AllocationScope, ExclusiveRegions, Loop, ParallelLoop
from pyopt.manager import Pass, option
from pyopt.memory.buffers.size_classes import not_negative


class BufferHoisting(Pass, name="buffer-hoisting"):
    """Move an allocation that leaves its branch up to where the branches part."""

    def run(self, op: Op) -> None:
        dominance = Dominance()
        for function in _functions(op):
            for alloc in function.allocations():
                # A dynamic size may be absurd on the paths that did not allocate.
                if isinstance(alloc, memref.Alloc) and not alloc.operands and not own_free(alloc):
                    anchor: Op = alloc
                    while higher := _step_up(function, dominance, alloc.result, anchor):
                        anchor = higher
                    alloc.move_before(anchor)


class BufferLoopHoisting(Pass, name="buffer-loop-hoisting"):
    """Allocate once, before a loop, a buffer that each iteration uses only for itself."""

    def run(self, op: Op) -> None:
        if not any(Loop in holder.traits for alloc in op.walk(memref.AllocLike) for holder in alloc.ancestors()):
            return
        for function in _functions(op):
            for alloc in function.allocations():
                if loop := _outermost_loop(function, alloc):
                    if free := own_free(alloc):
                        free.move_after(loop)
                    alloc.move_before(loop)
                    with Builder.before(alloc):
                        alloc.dynamic_sizes = list(map(not_negative, alloc.dynamic_sizes))


class PromoteBuffersToStack(Pass, name="promote-buffers-to-stack"):
    """Put on the stack the small buffers that are made outside loops and do not outlive their scope."""

    max_alloc_size_in_bytes: int = option(default=1024, help="The size of the largest buffer to promote")
    max_rank_of_allocated_memref: int = option(
        default=1, help="The highest rank of a buffer to promote whose dynamic sizes come from memref.rank"
    )

    def run(self, op: Op) -> None:
        for function in _functions(op):
            returned = function.aliases.upstream(function.aliases.returned)
            for alloc in function.allocations():
                is_local = alloc.result not in returned and _runs_once_in_scope(function, alloc)
                if isinstance(alloc, memref.Alloc) and is_local and self._is_small(alloc):
                    if free := own_free(alloc):
                        free.erase()
                    stack = memref.Alloca.create(alloc.operands, alloc.result_types, alloc.properties, alloc.attributes)
                    alloc.replace_with(Builder.before(alloc).insert(stack).results)

    def _is_small(self, alloc: memref.Alloc) -> bool:
        """A dynamic size is small if it is the rank of a memref. With a layout, the shape does not bound the size."""
        type, sizes = alloc.result.type, alloc.dynamic_sizes
        static_bytes = static_product([byte_size(type.element), *(size for size in type.shape if size is not None)])
        if type.space is not None or type.layout is not None or static_bytes is None:
            return False
        if sizes and type.rank > self.max_rank_of_allocated_memref:
            return False
        return static_bytes <= self.max_alloc_size_in_bytes and all(isinstance(it.op, memref.Rank) for it in sizes)


class _Function:
    """What the passes need to know of one function. It stays true of the allocations that have not moved yet."""

    def __init__(self, program: ModuleAliases, aliases: AliasAnalysis) -> None:
        self.aliases = aliases
        self.order = aliases.order
        self.liveness = BufferLiveness(aliases)
        self._program = program
        self._cycles = cache(blocks_on_cycles)

    def allocations(self) -> Iterator[memref.AllocLike]:
        """Yield the allocations whose uses can all be seen, and that are freed, if at all, by `own_free`."""
        program = self._program
        for op in self.order.ops:
            if isinstance(op, memref.AllocLike):
                buffer = op.result
                is_hidden = buffer in program.stored or buffer in program.resized or self.liveness.escapes(buffer)
                if not is_hidden and (buffer not in program.freed or own_free(op)):
                    yield op

    def is_on_cycle(self, op: Op) -> bool:
        return op.block in self._cycles(op.block.region)

    def outlives(self, buffer: Value, holder: Op) -> bool:
        """Whether something derived from the buffer leaves an op that holds it, or is loop-carried."""
        latest = self.liveness.latest_derived(buffer)
        return (
            self.liveness.earliest_derived(buffer) is not buffer
            or self.order.position(latest) >= self.order.end[holder]
        )


def _functions(root: Op) -> list[_Function]:
    program = get_analysis(ModuleAliases, root)
    return [_Function(program, aliases) for aliases in program.functions.values()]


def _is_conditional(op: Op) -> bool:
    return isinstance(op, RegionBranch) and ExclusiveRegions in op.traits


def _step_up(function: _Function, dominance: Dominance, buffer: Value, anchor: Op) -> Op | None:
    """The next place towards one that dominates all that is derived from the buffer, and that runs no less often."""
    block, holder = anchor.block, anchor.block.region.op
    tree = dominance.tree(block.region)
    if function.is_on_cycle(anchor) or not tree.is_reachable(block):
        return None
    if function.outlives(buffer, holder) and _is_conditional(holder):
        return holder
    latest = function.liveness.latest_derived(buffer).block
    peer = ancestor_in(block.region, latest.last)
    if peer and not tree.dominates(block, peer.block) and not function.is_on_cycle(tree.parents[block].terminator):
        return tree.parents[block].terminator
    return None


def _outermost_loop(function: _Function, alloc: memref.AllocLike) -> Op | None:
    """The outermost sequential loop all of whose iterations can share the buffer."""
    found = None
    for holder in alloc.ancestors():
        is_loop = isinstance(holder, RegionBranch) and Loop in holder.traits and ParallelLoop not in holder.traits
        releases = isinstance(alloc, memref.Alloca) and AllocationScope in holder.traits
        if not (is_loop or (_is_conditional(holder) and not releases)) or function.outlives(alloc.result, holder):
            break
        if any(function.order.is_within(operand, holder) for operand in alloc.operands):
            break
        found = holder if is_loop else found
    return found


def _runs_once_in_scope(function: _Function, alloc: Op) -> bool:
    """Whether the scope that would release the buffer outlasts it, and the stack cannot grow with each iteration."""
    op = alloc
    while not function.is_on_cycle(op):
        op = op.block.region.op
        if AllocationScope in op.traits and Loop not in op.traits:
            return not function.outlives(alloc.results[0], op)
        if not _is_conditional(op):
            break
    return False
