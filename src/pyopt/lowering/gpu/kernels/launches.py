"""Each outermost parallel loop becomes a `gpu.launch`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import prod

from pyopt import ir
from pyopt.dialects import gpu, memref, scf
from pyopt.dialects.gpu import limits
from pyopt.ir import Effect, MixedIndex, Op, Value
from pyopt.ir.effects import all_effects
from pyopt.lowering.gpu.devices import is_shared
from pyopt.lowering.gpu.host import host_ops, is_on_device
from pyopt.lowering.gpu.kernels.barriers import insert_barriers, is_control_flow
from pyopt.lowering.gpu.kernels.loops import counter_at, inner_loops, ranges_of, trip_count
from pyopt.lowering.gpu.kernels.mappings import MAPPING, Share, coalescing_order, stated_shares
from pyopt.lowering.gpu.options import Launching, require_positive
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit.counting import ceil_quotient, delinearize, maximum, minimum, product
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.rewrite.emit.nests import Range, enter_if_below, enter_loops

_MAX_PRIVATE_BYTES = 64 * 1024
"""For the temporaries of one thread. AMD's stack ends at twice this."""


class ConvertParallelLoopsToGPU(Launching, name="convert-parallel-loops-to-gpu"):
    """Turn each outermost scf.parallel into a gpu.launch, by its mapping or with one thread for each iteration."""

    def run(self, op: ir.Op) -> None:
        require_positive(self, "block_size", "max_blocks")
        convert_parallel_loops(op, block_size=self.block_size, max_blocks=self.max_blocks if self.grid_stride else None)


def convert_parallel_loops(root: Op, *, block_size: int, max_blocks: int | None) -> None:
    """No axis of a grid is longer than `max_blocks`, or than hardware takes. Loops with results stay."""
    lower(
        root, Patterns([Pattern("launch", (scf.Parallel,), partial(_launch, block_size, max_blocks))]), host_ops(root)
    )


def open_launch(
    emitter: Emitter, grid: Sequence[MixedIndex], block: Sequence[MixedIndex]
) -> tuple[gpu.Launch, Emitter]:
    """A new launch, and an emitter within it. Missing sizes are 1, and so is that of an empty grid."""
    grid = [maximum(emitter, size, 1) for size in grid]
    launch = emitter.insert(gpu.Launch.of(*(emitter.values([*sizes, 1, 1, 1][:3]) for sizes in (grid, block))))
    return launch, emitter.at(launch.body.entry, launch.body.entry.last)


def grid_length(
    emitter: Emitter, needed: MixedIndex, threads: int, axis: int = 0, max_blocks: int | None = None
) -> MixedIndex:
    """Bounds the blocks along an axis, of `threads` each along it, to what both vendors' hardware takes."""
    limit = min(vendor.max_blocks(axis, threads) for vendor in (limits.NVIDIA, limits.AMD))
    return minimum(emitter, needed, min(limit, max_blocks or limit))


def _launch(block_size: int, max_blocks: int | None, loop: scf.Parallel, emitter: Emitter) -> bool:
    shares = stated_shares(loop)
    if loop.results or shares == [] or is_on_device(loop):
        return False
    cooperates = any(MAPPING in inner.attributes for inner in inner_loops(loop)) or _shared_allocations(loop)
    if shares is None and not cooperates and not _temporaries_fit(loop):
        inside, counters = enter_loops(emitter, ranges_of(loop))  # the host allocates, and launches the loops within
        inside.inline_body(loop.body_block, inside.values(counters))
    elif shares is None and not cooperates:
        _launch_flat(emitter, _perfect_nest(loop), block_size, max_blocks)
    else:
        shares = shares or [Share("block", None, tuple(range(loop.rank)))]
        _Kernel(emitter, loop, shares, block_size, max_blocks).build()
    return emitter.erase(loop)


def _temporaries_fit(loop: Op) -> bool:
    """Whether a thread, which has no heap, can keep on its stack all that an iteration allocates."""
    sizes = [ir.byte_size(op.result.type) for op in loop.walk(memref.AllocLike)]
    return None not in sizes and sum(filter(None, sizes)) <= _MAX_PRIVATE_BYTES


def _shared_allocations(loop: Op) -> list[Op]:
    return [op for op in loop.walk(memref.AllocLike) if is_shared(op.result.type)]


def _perfect_nest(outer: scf.Parallel) -> list[scf.Parallel]:
    nest = [outer]
    while isinstance(inner := nest[-1].body_block.first, scf.Parallel):
        if (
            not isinstance(inner.next, scf.Reduce)
            or inner.results
            or any(bound.block.parent_op in nest for bound in inner.operands)
        ):
            break
        nest.append(inner)
    return nest


def _launch_flat(emitter: Emitter, nest: list[scf.Parallel], block_size: int, max_blocks: int | None) -> None:
    """One thread for each iteration, in the order that puts neighbouring threads on neighbouring elements."""
    ranges, order = [bounds for loop in nest for bounds in ranges_of(loop)], coalescing_order(nest)
    trips = [trip_count(emitter, ranges[dim]) for dim in order]
    total = product(emitter, trips)
    threads = max(1, min(total, block_size)) if isinstance(total, int) else block_size
    blocks = grid_length(emitter, ceil_quotient(emitter, total, threads), threads, max_blocks=max_blocks)
    launch, inside = open_launch(emitter, [blocks], [threads])
    own = inside.add(inside.multiply(launch.block_ids[0], threads), launch.thread_ids[0])
    count = inside.multiply(blocks if isinstance(blocks, int) and blocks else launch.grid_dims[0], threads)
    inside, number = spread(inside, own, count, total)
    numbers = dict(zip(order, delinearize(inside, number, trips), strict=True))
    for dim, counter in enumerate(counter for loop in nest for counter in loop.induction_variables):
        counter.replace_uses(counter_at(inside, ranges[dim], numbers[dim]))
    inside.inline_body(nest[-1].body_block, nest[-1].induction_variables)


def spread(emitter: Emitter, own: MixedIndex, count: MixedIndex, total: MixedIndex) -> tuple[Emitter, MixedIndex]:
    """Where processor `own` of `count` runs its share of `total` iterations, and the number of the one at hand."""
    if isinstance(total, int) and isinstance(count, int) and count >= total:
        return (emitter if count == total else enter_if_below(emitter, own, total)), own
    inside, (number,) = enter_loops(emitter, [Range(own, total, count)])
    return inside, number


class _Kernel:
    """A loop over blocks, whose outermost inner loops are shared among the threads of each."""

    def __init__(
        self, emitter: Emitter, loop: scf.Parallel, shares: list[Share], block_size: int, max_blocks: int | None
    ) -> None:
        self._emitter, self._loop, self._shares = emitter, loop, shares
        self._uses_threads = any(share.level == "thread" for share in shares)
        self._teams = {} if self._uses_threads else _thread_loops(loop.body_block)
        for team in [loop] if self._uses_threads else self._teams:
            for op in _shared_allocations(team):
                raise op.error("is in workgroup memory, so it cannot be within a loop over threads")
        self._threads = _block_shape({loop: shares} | self._teams, block_size)
        self._blocks: list[MixedIndex] = [1, 1, 1]
        ranges = ranges_of(loop)
        for level, axis, dims in shares:
            if level == "block":
                total = product(emitter, [trip_count(emitter, ranges[dim]) for dim in dims])
                self._blocks[axis or 0] = grid_length(emitter, total, self._threads[axis or 0], axis or 0, max_blocks)
        self._launch, self._inside = open_launch(emitter, self._blocks, self._threads)

    def build(self) -> None:
        self._distribute(self._inside, self._loop, self._shares)
        if self._teams and prod(self._threads) > 1:
            insert_barriers(self._launch, self._teams)
            self._settle(self._launch.body.entry)
        for team, shares in self._teams.items():
            inside = self._inside.at(team.block, team)
            if all(share.axis is not None for share in shares):
                inside = self._enter_first(inside, {0, 1, 2} - {share.axis for share in shares})
            self._distribute(inside, team, shares)
            team.erase()

    def _distribute(self, inside: Emitter, loop: scf.Parallel, shares: list[Share]) -> None:
        ranges, counters = ranges_of(loop), dict[int, Value]()
        for share in shares:
            trips = [trip_count(inside, ranges[dim]) for dim in share.dims]
            inside, number = spread(inside, *self._processor(inside, share), product(inside, trips))
            for dim, iteration in zip(share.dims, delinearize(inside, number, trips), strict=True):
                counters[dim] = counter_at(inside, ranges[dim], iteration)
        rest = [dim for dim in range(loop.rank) if dim not in counters]
        inside, sequential = enter_loops(inside, [ranges[dim] for dim in rest])
        counters.update(zip(rest, inside.values(sequential), strict=True))
        inside.inline_body(loop.body_block, [counters[dim] for dim in range(loop.rank)])

    def _processor(self, emitter: Emitter, share: Share) -> tuple[MixedIndex, MixedIndex]:
        """Its number, and how many there are."""
        if share.level == "block":
            axis = share.axis or 0
            count = max(size, 1) if isinstance(size := self._blocks[axis], int) else self._launch.grid_dims[axis]
            return self._launch.block_ids[axis], count
        if share.axis is not None:
            return self._launch.thread_ids[share.axis], self._threads[share.axis]
        return self._thread_number(emitter, {0, 1, 2}), prod(self._threads)

    def _thread_number(self, emitter: Emitter, axes: set[int]) -> MixedIndex:
        number: MixedIndex = 0
        for axis in sorted(axes, reverse=True):
            if self._threads[axis] > 1:
                number = emitter.add(emitter.multiply(number, self._threads[axis]), self._launch.thread_ids[axis])
        return number

    def _enter_first(self, emitter: Emitter, axes: set[int]) -> Emitter:
        """Where only the threads run that are first along `axes`."""
        number = self._thread_number(emitter, axes)
        return emitter if isinstance(number, int) else enter_if_below(emitter, number, 1)

    def _settle(self, block: ir.Block) -> None:
        """All threads run the code between the teams, so its buffers must be shared and its writes made once."""
        for op in list(block):
            if op in self._teams or isinstance(op, gpu.Barrier | memref.Dealloc):
                continue
            if isinstance(op, memref.AllocLike):
                self._share(op)
            elif is_control_flow(op):
                for inner in (inner for region in op.regions for inner in region):
                    self._settle(inner)
            elif any(effect is not Effect.READ for effect, _ in all_effects(op)):
                if op.results:
                    raise op.error("has both results and effects, so it must be within a loop over threads")
                self._enter_first(self._inside.at(block, op), {0, 1, 2}).move(op)

    def _share(self, op: memref.AllocLike) -> None:
        type, builder = op.result.type, ir.Builder.before(op)
        if not is_shared(type):
            shared = builder.emit(
                memref.Alloc(op.dynamic_sizes, type.replace(space=gpu.WORKGROUP_SPACE), op.symbol_operands)
            )
            op.replace_with([builder.emit(memref.MemorySpaceCast(shared, type))])


def _thread_loops(block: ir.Block) -> dict[scf.Parallel, list[Share]]:
    """The outermost loops within `block` that threads can share."""
    found: dict[scf.Parallel, list[Share]] = {}
    for op in block:
        if isinstance(op, scf.Parallel) and not op.results:
            stated = stated_shares(op)
            shares = [Share("thread", None, coalescing_order([op]))] if stated is None else stated
            if shares := [share for share in shares if share.level == "thread"]:
                found[op] = shares
                continue
        for inner in (inner for region in op.regions for inner in region if is_control_flow(op)):
            found |= _thread_loops(inner)
    return found


def _block_shape(loops: dict[scf.Parallel, list[Share]], block_size: int) -> list[int]:
    """An axis is as long as its longest static loop. Other loops stride, and get what is left of `block_size`."""
    shape, in_a_row, open_axes = [1, 1, 1], 1, set[int]()
    for loop, shares in loops.items():
        trips = [_static_trips(bounds) for bounds in ranges_of(loop)]
        for _, axis, dims in (share for share in shares if share.level == "thread"):
            total = prod(count for dim in dims if (count := trips[dim]) is not None)
            is_static = all(trips[dim] is not None for dim in dims)
            if axis is None:
                in_a_row = max(in_a_row, min(total, block_size) if is_static else block_size)
            elif is_static:
                shape[axis] = max(shape[axis], total)
            else:
                open_axes.add(axis)
    if open_axes:
        shape[min(open_axes)] *= max(1, block_size // prod(shape))
    shape[0] *= max(1, in_a_row // prod(shape))
    return shape


def _static_trips(bounds: Range) -> int | None:
    lower, upper, step = bounds
    if isinstance(lower, int) and isinstance(upper, int) and isinstance(step, int):
        return len(range(lower, upper, step))
    return None
