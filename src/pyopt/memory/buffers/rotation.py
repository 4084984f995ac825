"""Has the frees in a loop hand their buffers to its allocations.

If each trip frees as many buffers of a kind as it allocates, a pool of them is filled before the loop, carried through
it, and freed after it. To the loop around it, those are allocations and frees like any other.

    %r = scf.for ... iter_args(%x = %a) {           %spare = memref.alloc()
      %y = memref.alloc()                           %r:2 = scf.for ... iter_args(%x = %a, %y = %spare) {
      ...                                             ...
      memref.dealloc %x                               scf.yield %y, %x
      scf.yield %y                                  }
    }                                               memref.dealloc %r#1
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from pyopt.analysis import AliasAnalysis, get_analysis
from pyopt.analysis.call_graph import CallGraph
from pyopt.dialects import arith, func, memref, scf
from pyopt.ir import Block, Builder, CountedLoop, FunctionLike, Op, Value
from pyopt.manager import Pass
from pyopt.memory.buffers.flags import make_frees_certain
from pyopt.memory.buffers.forwarding import forward_copies
from pyopt.memory.buffers.free_lists import Pools, hand_on
from pyopt.memory.buffers.hoist_to_callers import Lending
from pyopt.memory.buffers.size_classes import Kinds, SizeClass, uncast

_Loop: TypeAlias = CountedLoop | scf.While


class RotateLoopBuffers(Pass, name="rotate-loop-buffers"):
    """Hand each buffer that a loop frees to its next allocation of that size. Run it after deallocation."""

    def run(self, op: Op) -> None:
        self.statistics["rotated"] += rotate_buffers(op)


def rotate_buffers(root: Op) -> int:
    """Returns how many allocations have been replaced, be it by another one further out."""
    calls, count = CallGraph(root), 0
    functions, lending = calls.bottom_up(), Lending(calls)
    called_in_loops: set[Op] = set()

    def is_repeated(op: Op) -> bool:
        return any(isinstance(holder, _Loop) or holder in called_in_loops for holder in op.ancestors())

    for function in reversed(functions):
        if any(map(is_repeated, calls.calls_to(function))):
            called_in_loops.add(function)
    _align_alike(root, [function for function in functions if calls.calls_to(function)])
    for function in functions:
        kinds = _prepare(function, lending, is_repeated)
        pools, order = Pools(kinds), kinds.aliases.order
        if isinstance(function, func.Func):
            lending.note_results(function, kinds)
        for loop in (op for op in reversed(order.ops) if isinstance(op, _Loop)):
            for kind, (need, gain) in pools.balances(region.entry for region in loop.regions).items():
                if need and not gain and not any(order.is_within(size, loop) for size in kind.dependencies):
                    _carry(loop, kind, need, pools)
        if function in called_in_loops and isinstance(function, func.Func):
            lending.lend_to(function, pools)
        count += pools.served
    return count


def _align_alike(root: Op, callees: list[FunctionLike]) -> None:
    """The copy that a function makes of a result states no alignment, which would make it a kind of its own."""
    alignment = max((alloc.alignment or 0 for alloc in root.walk(memref.Alloc)), default=0) or None
    for alloc in (alloc for callee in callees for alloc in callee.walk(memref.Alloc)):
        alloc.alignment = alloc.alignment or alignment


def _prepare(function: FunctionLike, lending: Lending, is_repeated: Callable[[Op], bool]) -> Kinds:
    def analyse() -> Kinds:
        return Kinds(get_analysis(AliasAnalysis, function), lending.returned)

    for query in filter(is_repeated, function.walk(memref.Dim)):
        _state_size(query)
    if make_frees_certain(kinds := analyse(), is_repeated):
        kinds = analyse()
    for block in dict.fromkeys(copy.block for copy in function.walk(memref.Copy) if is_repeated(copy)):
        forward_copies(block, kinds)
    return kinds


def _state_size(query: memref.Dim) -> None:
    """That of an allocation may serve as an affine symbol, and that of a carried buffer may not."""
    alloc, dim = uncast(query.source).op, arith.constant_integer(query.index)
    if isinstance(alloc, memref.Alloc) and dim is not None and 0 <= dim < (type := alloc.result.type).rank:
        if (size := type.shape[dim]) is None:
            query.replace_with([alloc.dynamic_sizes[type.dynamic_dims.index(dim)]])
        else:
            query.replace_with([Builder.before(query).emit(arith.Constant.of(size))])


class _Stage(NamedTuple):
    """The pool as it enters and leaves one block of a loop."""

    block: Block
    arguments: list[Value]
    pool: list[Value]


def _carry(loop: _Loop, kind: SizeClass, need: int, pools: Pools) -> None:
    spares = [pools.allocate(Builder.before(loop), kind) for _ in range(need)]
    origins = {spare: spare for spare in spares}  # which spare a block argument is on the first trip
    pool, stages = spares, []
    for block in (region.entry for region in loop.regions):
        arguments: list[Value] = [block.add_argument(kind.type, loop.location) for _ in pool]
        origins |= {new: origins[given] for new, given in zip(arguments, pool, strict=True) if given in origins}
        pool = pools.serve(block, kind, arguments)
        stages.append(_Stage(block, arguments, pool))

    # A spare that ends each trip in the pool need not be carried.
    staying = {origins[buffer] for buffer in pool if buffer in origins}
    fixed = {value: spare for value, spare in origins.items() if spare in staying}
    loop.inits = [*loop.inits, *(spare for spare in spares if spare not in fixed)]
    for block, arguments, pool in stages:
        hand_on(block, kind, [buffer for buffer in pool if buffer not in fixed])
        for argument in filter(fixed.__contains__, reversed(arguments)):
            argument.replace_uses(fixed[argument])
            block.erase_argument(argument.index)
    for buffer in stages[0].pool:  # control leaves from the first block
        pools.free(Builder.after(loop), kind, fixed.get(buffer) or loop.add_result(kind.type))
