"""Each outermost parallel loop becomes a `gpu.launch`.

A plain nest gets one thread for each iteration. A loop with a mapping, or with workgroup memory, is distributed: its
iterations go to blocks, and those of the outermost parallel loops within it, the thread loops, go to a block's threads.
Where there are fewer processors than iterations, each runs several, in a grid-stride loop.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from math import prod

from pyopt import ir
from pyopt.dialects import gpu, memref, scf
from pyopt.dialects.gpu import limits
from pyopt.ir import Effect, MixedIndex, Op, Value
from pyopt.ir.effects import all_effects
from pyopt.ir.loops import perfect_nest
from pyopt.lowering.gpu.devices import is_shared
from pyopt.lowering.gpu.host import host_ops, is_on_device
from pyopt.lowering.gpu.kernels.barriers import insert_barriers, is_control_flow
from pyopt.lowering.gpu.kernels.loops import inner_loops
from pyopt.lowering.gpu.kernels.mappings import MAPPING, Share, coalescing_order, stated_shares
from pyopt.lowering.gpu.options import Launching, require_positive
from pyopt.rewrite import Pattern, Patterns, Rewriter
from pyopt.rewrite.emit import Emitter, Range, lower
from pyopt.rewrite.emit.arithmetic import (
    as_values,
    ceil_quotient,
    compare,
    delinearize,
    emit,
    insert,
    maximum,
    minimum,
    product,
)
from pyopt.rewrite.emit.control import current_rewriter, if_then, induction_value, loops, ranges_of, trip_count

_MAX_PRIVATE_BYTES = 64 * 1024
"""For the temporaries of one thread. AMD's stack ends at twice this."""
_AXES = {0, 1, 2}


class ConvertParallelLoopsToGPU(Launching, name="convert-parallel-loops-to-gpu"):
    """Turn each outermost scf.parallel into a gpu.launch, by its mapping or with one thread for each iteration."""

    def run(self, op: ir.Op) -> None:
        require_positive(self, "block_size", "max_blocks")
        lower(op, Patterns([Pattern("launch", (scf.Parallel,), self._launch)]), host_ops(op))

    def _launch(self, loop: scf.Parallel, emitter: Emitter) -> bool:
        shares, max_blocks = stated_shares(loop), self.max_blocks if self.grid_stride else None
        if loop.results or shares == [] or is_on_device(loop):
            return False
        if shares or any(MAPPING in inner.attributes for inner in inner_loops(loop)) or _shared_allocations(loop):
            shares = shares or [Share("block", None, tuple(range(loop.rank)))]
            _Kernel(loop, shares, self.block_size, max_blocks).build()
        elif _temporaries_fit(loop):
            _launch_flat(_rectangular_nest(loop), self.block_size, max_blocks)
        else:
            with loops(ranges_of(loop)) as indices:  # the host allocates, and launches the loops within
                current_rewriter().inline_body(loop.body_block, as_values(indices))
        return emitter.erase(loop)


def new_launch(grid: Sequence[MixedIndex], block: Sequence[MixedIndex]) -> gpu.Launch:
    """Inserts a launch with an empty body. Missing sizes are 1, and so is that of an empty grid."""
    grid = [maximum(size, 1) for size in grid]
    return insert(gpu.Launch.of(*(as_values([*sizes, 1, 1, 1][:3]) for sizes in (grid, block))))


def within_launch(launch: gpu.Launch) -> Rewriter:
    return current_rewriter().at(launch.body.entry, launch.body.entry.last)


def grid_length(needed: MixedIndex, threads: int, axis: int = 0, max_blocks: int | None = None) -> MixedIndex:
    """Bounds the blocks along an axis, of `threads` each along it, to what both vendors' hardware takes."""
    limit = min(vendor.max_blocks(axis, threads) for vendor in (limits.NVIDIA, limits.AMD))
    return minimum(needed, min(limit, max_blocks or limit))


@contextmanager
def distributed(own: MixedIndex, count: MixedIndex, total: MixedIndex) -> Iterator[MixedIndex]:
    """Runs processor `own`'s cyclic share of `total` iterations, among `count`. Gives the number of the iteration."""
    if isinstance(total, int) and isinstance(count, int) and count >= total:
        with nullcontext() if count == total else if_then(compare("ult", own, total)):
            yield own
    else:
        with loops([Range(own, total, count)]) as (number,):
            yield number


def _temporaries_fit(loop: Op) -> bool:
    """Whether a thread, which has no heap, can keep on its stack all that an iteration allocates."""
    sizes = [ir.byte_size(op.result.type) for op in loop.walk(memref.AllocLike)]
    return None not in sizes and sum(filter(None, sizes)) <= _MAX_PRIVATE_BYTES


def _shared_allocations(loop: Op) -> list[Op]:
    return [op for op in loop.walk(memref.AllocLike) if is_shared(op.result.type)]


def _rectangular_nest(outer: scf.Parallel) -> list[scf.Parallel]:
    nest: list[scf.Parallel] = []
    for loop in perfect_nest(outer):
        if loop.results or any(bound.block.parent_op in nest for bound in loop.operands):
            break
        nest.append(loop)
    return nest


def _launch_flat(nest: list[scf.Parallel], block_size: int, max_blocks: int | None) -> None:
    """Gives each iteration a thread, in the order that coalesces the accesses of neighbouring threads."""
    ranges, order = [bounds for loop in nest for bounds in ranges_of(loop)], coalescing_order(nest)
    trip_counts = [trip_count(ranges[dim]) for dim in order]
    total = product(trip_counts)
    threads = max(1, min(total, block_size)) if isinstance(total, int) else block_size
    blocks = grid_length(ceil_quotient(total, threads), threads, max_blocks=max_blocks)
    launch = new_launch([blocks], [threads])
    with within_launch(launch):
        own = launch.block_ids[0] * threads + launch.thread_ids[0]
        count = (blocks if isinstance(blocks, int) and blocks else launch.grid_dims[0]) * threads
        with distributed(own, count, total) as number:
            numbers = dict(zip(order, delinearize(number, trip_counts), strict=True))
            for dim, variable in enumerate(variable for loop in nest for variable in loop.induction_variables):
                variable.replace_uses(induction_value(ranges[dim], numbers[dim]))
            current_rewriter().inline_body(nest[-1].body_block, nest[-1].induction_variables)


class _Kernel:
    """A loop over blocks, whose outermost inner loops are distributed among the threads of each."""

    def __init__(self, loop: scf.Parallel, shares: list[Share], block_size: int, max_blocks: int | None) -> None:
        self._loop, self._shares = loop, shares
        uses_threads = any(share.level == "thread" for share in shares)
        self._thread_loops = {} if uses_threads else _thread_loops(loop.body_block)
        for over_threads in [loop] if uses_threads else self._thread_loops:
            if allocations := _shared_allocations(over_threads):
                raise allocations[0].error("is in workgroup memory, so it cannot be within a loop over threads")
        self._threads = _block_shape({loop: shares} | self._thread_loops, block_size)
        self._blocks: list[MixedIndex] = [1, 1, 1]
        ranges = ranges_of(loop)
        for level, axis, dims in shares:
            if level == "block":
                total = product([trip_count(ranges[dim]) for dim in dims])
                self._blocks[axis or 0] = grid_length(total, self._threads[axis or 0], axis or 0, max_blocks)
        self._launch = new_launch(self._blocks, self._threads)

    def build(self) -> None:
        with within_launch(self._launch):
            self._distribute(self._loop, self._shares)
        if self._thread_loops and prod(self._threads) > 1:
            insert_barriers(self._launch, self._thread_loops)
            self._guard_sequential_code(self._launch.body.entry)
        for loop, shares in self._thread_loops.items():
            axes = {share.axis for share in shares}
            with current_rewriter().at(loop.block, loop), self._if_first(set() if None in axes else _AXES - axes):
                self._distribute(loop, shares)
            loop.erase()

    def _distribute(self, loop: scf.Parallel, shares: list[Share]) -> None:
        ranges, indices = ranges_of(loop), dict[int, Value]()
        with ExitStack() as nest:
            for share in shares:
                trip_counts = [trip_count(ranges[dim]) for dim in share.dims]
                number = nest.enter_context(distributed(*self._processor(share), product(trip_counts)))
                for dim, iteration in zip(share.dims, delinearize(number, trip_counts), strict=True):
                    indices[dim] = induction_value(ranges[dim], iteration)
            rest = [dim for dim in range(loop.rank) if dim not in indices]
            with loops([ranges[dim] for dim in rest]) as sequential:
                indices.update(zip(rest, as_values(sequential), strict=True))
                current_rewriter().inline_body(loop.body_block, [indices[dim] for dim in range(loop.rank)])

    def _processor(self, share: Share) -> tuple[MixedIndex, MixedIndex]:
        """Gives the number of the block or thread at hand, and how many there are."""
        if share.level == "block":
            axis = share.axis or 0
            count = max(size, 1) if isinstance(size := self._blocks[axis], int) else self._launch.grid_dims[axis]
            return self._launch.block_ids[axis], count
        if share.axis is not None:
            return self._launch.thread_ids[share.axis], self._threads[share.axis]
        return self._thread_number(_AXES), prod(self._threads)

    def _thread_number(self, axes: set[int]) -> MixedIndex:
        number: MixedIndex = 0
        for axis in sorted(axes, reverse=True):
            if self._threads[axis] > 1:
                number = number * self._threads[axis] + self._launch.thread_ids[axis]
        return number

    def _if_first(self, axes: set[int]) -> AbstractContextManager[object]:
        """Moves to where only the threads run that are first along `axes`."""
        number = self._thread_number(axes)
        return nullcontext() if isinstance(number, int) else if_then(compare("ult", number, 1))

    def _guard_sequential_code(self, block: ir.Block) -> None:
        """All threads run the code between thread loops, so its buffers must be shared and its writes made once."""
        for op in list(block):
            if op in self._thread_loops or isinstance(op, gpu.Barrier | memref.Dealloc):
                continue
            if isinstance(op, memref.AllocLike):
                _move_to_workgroup_memory(op)
            elif is_control_flow(op):
                for inner in (inner for region in op.regions for inner in region):
                    self._guard_sequential_code(inner)
            elif any(effect is not Effect.READ for effect, _ in all_effects(op)):
                if op.results:
                    raise op.error("has both results and effects, so it must be within a loop over threads")
                with current_rewriter().at(block, op), self._if_first(_AXES):
                    current_rewriter().move(op)


def _move_to_workgroup_memory(op: memref.AllocLike) -> None:
    type = op.result.type
    if not is_shared(type):
        with ir.Builder.before(op):
            shared = emit(memref.Alloc(op.dynamic_sizes, type.replace(space=gpu.WORKGROUP_SPACE), op.symbol_operands))
            op.replace_with([emit(memref.MemorySpaceCast(shared, type))])


def _thread_loops(block: ir.Block) -> dict[scf.Parallel, list[Share]]:
    """Finds the outermost loops within `block` that threads can share."""
    found: dict[scf.Parallel, list[Share]] = {}
    for op in block:
        if isinstance(op, scf.Parallel) and not op.results:
            stated = stated_shares(op)
            shares = [Share("thread", None, coalescing_order([op]))] if stated is None else stated
            if shares := [share for share in shares if share.level == "thread"]:
                found[op] = shares
                continue
        if is_control_flow(op):
            for inner in (inner for region in op.regions for inner in region):
                found |= _thread_loops(inner)
    return found


def _block_shape(mapped: dict[scf.Parallel, list[Share]], block_size: int) -> list[int]:
    """An axis is as long as its longest static loop. Other loops stride, and get what is left of `block_size`."""
    shape, in_a_row, open_axes = [1, 1, 1], 1, set[int]()
    for loop, shares in mapped.items():
        trip_counts = list(map(_static_trip_count, ranges_of(loop)))
        for _, axis, dims in (share for share in shares if share.level == "thread"):
            total = ir.static_product(trip_counts[dim] for dim in dims)
            if axis is None:
                in_a_row = max(in_a_row, block_size if total is None else min(total, block_size))
            elif total is not None:
                shape[axis] = max(shape[axis], total)
            else:
                open_axes.add(axis)
    if open_axes:
        shape[min(open_axes)] *= max(1, block_size // prod(shape))
    shape[0] *= max(1, in_a_row // prod(shape))
    return shape


def _static_trip_count(bounds: Range) -> int | None:
    lower, upper, step = bounds
    if isinstance(lower, int) and isinstance(upper, int) and isinstance(step, int):
        return len(range(lower, upper, step))
    return None
