"""Buffer rotation: has the frees in a loop hand their buffers to its allocations.

Model the unused buffers of one size class as a free list, from which an allocation takes and to which a free gives. If
an iteration frees as many as it allocates, the list has the same length at the start of each. So it can be filled
before the loop, be loop-carried, and be freed afterwards. To an outer loop, those are ordinary allocations and frees.

    %r = scf.for ... iter_args(%x = %a) {           %spare = memref.alloc()
      %y = memref.alloc()                           %r:2 = scf.for ... iter_args(%x = %a, %y = %spare) {
      ...                                             ...
      memref.dealloc %x                               scf.yield %y, %x
      scf.yield %y                                  }
    }                                               memref.dealloc %r#1

This is right because a free shows that nothing uses the buffer any more, and a new allocation has undefined contents:
it is what an allocator could have done at run time. The list is as long as an iteration needs, and no longer. With two
buffers it is double buffering, and in general the compile-time garbage collection, or reuse analysis, of functional
languages. Loops that are made of branches between blocks are left out.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from pyopt.analysis import AliasAnalysis, Numbering, get_analysis
from pyopt.analysis.call_graph import CallGraph
from pyopt.dialects import arith, func, memref, scf
from pyopt.ir import Block, Builder, CountedLoop, FunctionLike, Op, Value
from pyopt.manager import Pass
from pyopt.memory.buffers.flags import make_frees_certain
from pyopt.memory.buffers.forwarding import forward_copies
from pyopt.memory.buffers.free_lists import FreeLists, hand_on
from pyopt.memory.buffers.hoist_to_callers import CallerHoisting
from pyopt.memory.buffers.size_classes import SizeClass, SizeClasses, uncast

_Loop: TypeAlias = CountedLoop | scf.While


class RotateLoopBuffers(Pass, name="rotate-loop-buffers"):
    """Hand each buffer that a loop frees to its next allocation of that size. Run it after deallocation."""

    def run(self, op: Op) -> None:
        calls = get_analysis(CallGraph, op)
        functions, hoisting = calls.bottom_up(), CallerHoisting(calls)
        called_in_loops: set[Op] = set()

        def is_repeated(nested: Op) -> bool:
            return any(isinstance(holder, _Loop) or holder in called_in_loops for holder in nested.ancestors())

        for function in reversed(functions):
            if any(map(is_repeated, calls.calls_to(function))):
                called_in_loops.add(function)
        if callees := list(filter(calls.calls_to, functions)):
            _align_alike(op, callees)
        for function in functions:
            if not calls.calls_to(function) and not any(isinstance(nested, _Loop) for nested in function.walk()):
                continue
            classes = _prepare(function, hoisting, is_repeated)
            lists = FreeLists(classes)
            if isinstance(function, func.Func):
                hoisting.note_results(function, classes)
            _rotate_loops(classes.aliases.order, lists)
            if function in called_in_loops and isinstance(function, func.Func):
                hoisting.hoist_from(function, lists)
            self.statistics["rotated"] += lists.served


def _rotate_loops(order: Numbering, lists: FreeLists) -> None:
    """Rotate the buffers of each loop, inner loops first."""
    for loop in (op for op in reversed(order.ops) if isinstance(op, _Loop)):
        for size_class, (need, gain) in lists.balances(region.entry for region in loop.regions).items():
            if need and not gain and not any(order.is_within(size, loop) for size in size_class.dependencies):
                _carry(loop, size_class, need, lists)


def _align_alike(root: Op, callees: list[FunctionLike]) -> None:
    """Align the clones that callees return like other buffers, or they would be a size class of their own."""
    alignment = max((alloc.alignment or 0 for alloc in root.walk(memref.Alloc)), default=0) or None
    for alloc in (alloc for callee in callees for alloc in callee.walk(memref.Alloc)):
        alloc.alignment = alloc.alignment or alignment


def _prepare(function: FunctionLike, hoisting: CallerHoisting, is_repeated: Callable[[Op], bool]) -> SizeClasses:
    def analyse() -> SizeClasses:
        return SizeClasses(get_analysis(AliasAnalysis, function), hoisting.returned)

    for query in filter(is_repeated, function.walk(memref.Dim)):
        _state_size(query)
    if make_frees_certain(classes := analyse(), is_repeated):
        classes = analyse()
    for block in dict.fromkeys(copy.block for copy in function.walk(memref.Copy) if is_repeated(copy)):
        forward_copies(block, classes)
    return classes


def _state_size(query: memref.Dim) -> None:
    """Replace a size of an allocation by its operand, which stays an affine symbol when the buffer is loop-carried."""
    alloc, dim = uncast(query.source).op, arith.constant_integer(query.index)
    if isinstance(alloc, memref.Alloc) and dim is not None and 0 <= dim < (type := alloc.result.type).rank:
        if (size := type.shape[dim]) is None:
            query.replace_with([alloc.dynamic_sizes[type.dynamic_dims.index(dim)]])
        else:
            query.replace_with([Builder.before(query).constant(size)])


class _Stage(NamedTuple):
    """The free list as it enters and leaves one block of a loop."""

    block: Block
    arguments: list[Value]
    free: list[Value]


def _carry(loop: _Loop, size_class: SizeClass, need: int, lists: FreeLists) -> None:
    with Builder.before(loop):
        spares = [lists.allocate(size_class) for _ in range(need)]
    origins = {spare: spare for spare in spares}  # which spare a block argument is on the first iteration
    free, stages = spares, []
    for block in (region.entry for region in loop.regions):
        arguments: list[Value] = [block.add_argument(size_class.type, loop.location) for _ in free]
        origins |= {new: origins[given] for new, given in zip(arguments, free, strict=True) if given in origins}
        free = lists.serve(block, size_class, arguments)
        stages.append(_Stage(block, arguments, free))

    # A spare that ends each iteration in the free list need not be carried.
    staying = {origins[buffer] for buffer in free if buffer in origins}
    fixed = {value: spare for value, spare in origins.items() if spare in staying}
    loop.inits = [*loop.inits, *(spare for spare in spares if spare not in fixed)]
    for block, arguments, free in stages:
        hand_on(block, size_class, [buffer for buffer in free if buffer not in fixed])
        for argument in filter(fixed.__contains__, reversed(arguments)):
            argument.replace_uses(fixed[argument])
            block.erase_argument(argument.index)
    for buffer in stages[0].free:  # control leaves from the first block
        with Builder.after(loop):
            lists.free(size_class, fixed.get(buffer) or loop.add_result(size_class.type))
