"""Runs a sequence of structured ops a few rows at a time, so that what one writes is still in the cache for the next.

    linalg.add ins(%a, %b) outs(%t)         scf.parallel (%i) = (0) to (128) step (16) {
    linalg.exp ins(%t) outs(%c)               %t = memref.alloca() : memref<16x768xf32>
                                              linalg.add ins(%a[%i], %b[%i]) outs(%t)
                                              linalg.exp ins(%t) outs(%c[%i])

This is loop fusion, by `tile_siblings`. Ops share a loop if they have equally many rows, and if within every buffer
that one of them writes, all take row `i` to be the same span of memory. No dependence then crosses from one row to
another. Where a row is larger than a tile, and the same holds within it, it is divided in turn. A buffer that only the
group uses shrinks to one tile (array contraction).
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TypeAlias

from pyopt import ir
from pyopt.analysis.alias import may_alias, view_base
from pyopt.analysis.bounds import Size
from pyopt.dialects import linalg, memref
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import Block, MemRefType, MixedIndex, Op, Value
from pyopt.lowering.cpu.buffers import erase_buffer, is_bookkeeping, views_and_users
from pyopt.lowering.cpu.products.contractions import is_matrix_product
from pyopt.lowering.cpu.rows import RowFootprint, Rows, RowSpan, is_whole, rows_of
from pyopt.manager import option
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit import Emitter, Range, alloca_scope, emit, insert, loops, parallel_loops
from pyopt.rewrite.emit.layout import Layout
from pyopt.transforms.base import Reordering
from pyopt.transforms.linalg.common.overlap import is_free
from pyopt.transforms.linalg.interface import Box
from pyopt.transforms.linalg.matching.subscripts import linear_subscripts
from pyopt.transforms.linalg.siblings import slice_unless_whole, tile_siblings

_LONGEST_GROUP = 64


class LinalgTileAndFuse(Reordering, name="linalg-tile-and-fuse"):
    """Run consecutive structured ops on memrefs in one parallel loop over their rows, with temporaries on the stack."""

    tile_bytes: int = option(default=128 << 10, help="About how much memory one iteration touches.")
    products: bool = option(default=False, help="Fuse matrix products and convolutions too. Each tile packs anew.")
    sequential: bool = option(default=False, help="Use sequential loops and the heap, which an arena can then hold.")

    def run(self, op: Op) -> None:
        pool = ConstantPool(op)
        holders = [each for each in op.walk() if each.regions and not isinstance(each, linalg.Structured)]
        blocks = [block for holder in holders for region in holder.regions for block in region]
        for group in [group for block in blocks for group in _groups(block, self._suits)]:
            group.tile(self.tile_bytes, self.sequential, pool)

    def _suits(self, op: linalg.Structured) -> bool:
        if not can_tile(op, self.assume_disjoint):
            return False
        return (self.products or not is_matrix_product(op)) and not _has_dynamic_window(op)


def can_tile(op: linalg.Structured, assume_disjoint: bool) -> bool:
    """Whether an op may join a `Group`. One whose subscripts run backwards may not."""
    return is_free(op, assume_disjoint) and linear_subscripts(op.indexing_maps) is not None


def _has_dynamic_window(op: linalg.Structured) -> bool:
    """Whether a subscript sums loops of dynamic size. Such an op runs slower in tiles."""
    if None not in op.loop_ranges:
        return False
    windows = (result for map in op.indexing_maps for result in map.results if not isinstance(result, ir.AffineDim))
    return any(op.loop_ranges[loop] is None for window in windows for loop in window.dims)


def _groups(block: Block, suits: Callable[[linalg.Structured], bool]) -> Iterator[Group]:
    group = Group()
    for op in block:
        if isinstance(op, memref.Dealloc):
            if group.members:
                group.frees.append(op)
        elif not isinstance(op, memref.AllocLike) and (op.regions or not ir.has_no_effects(op)):
            member = rows_of(op, 1) if isinstance(op, linalg.Structured) and suits(op) else None
            if group.members and (member is None or not group.admits(member)):
                yield group
                group = Group()
            if member is not None:
                group.add(member)
    if group.members:
        yield group


class Group:
    """Ops that can share a loop over their rows."""

    def __init__(self) -> None:
        self.members: list[Rows] = []
        self.frees: list[Op] = []
        """The deallocations from the first member on."""
        self._counts: set[Size] = set()
        self._accesses: dict[Value, list[RowFootprint]] = {}
        """By the base of their views."""

    @staticmethod
    def of(members: Iterable[Rows]) -> Group:
        group = Group()
        for member in members:
            group.add(member)
        return group

    def admits(self, member: Rows) -> bool:
        if self._counts.isdisjoint(member.counts) or len(self.members) == _LONGEST_GROUP:
            return False
        for new in member.accesses:
            buffer = view_base(new.operand)
            for other, accesses in self._accesses.items():
                spans = [old.span for old in accesses if new.writes or old.writes]
                if (None in spans or spans.count(new.span) < len(spans)) and may_alias(buffer, other):
                    return False
        return True

    def add(self, member: Rows) -> None:
        self.members.append(member)
        self._counts.update(member.counts)
        for access in member.accesses:
            self._accesses.setdefault(view_base(access.operand), []).append(access)

    def tile(self, tile_bytes: int, sequential: bool, pool: ConstantPool) -> None:
        row_bytes = sum(max(access.row_bytes for access in each) for each in self._accesses.values())
        if row_bytes > tile_bytes and (deeper := self._deeper()) is not None:
            deeper.tile(tile_bytes, sequential, pool)
        elif (step := self.rows_per_tile(max(tile_bytes // max(row_bytes, 1), 1))) is not None:
            self.fuse(step, tile_bytes, sequential, pool)

    def _deeper(self) -> Group | None:
        """The same ops with rows of one more loop, if all agree on those too, and they do not interleave."""
        group = Group()
        group.frees = self.frees
        for op, row_loops, *_ in self.members:
            member = rows_of(op, len(row_loops) + 1)
            if member is None or (group.members and not group.admits(member)):
                return None
            if any(access.fewest_rows > 1 for access in member.accesses):
                return None
            group.add(member)
        return group

    def rows_per_tile(self, most: int) -> int | None:
        """A divisor of the rows if one is near, since the tiles then have a static shape. None if one tile is all."""
        first = self.members[0]
        unit = max(access.fewest_rows for each in self._accesses.values() for access in each)
        unit = max(unit, 1 << max(most.bit_length() - 7, 0))
        step = max(most - most % unit, unit)
        if not isinstance(rows := first.counts[0], int):
            return step
        if max(most, step) >= rows:
            return max(rows, 1) if len(first.loops) > 1 else None
        return next((size for size in range(step, step // 2, -unit) if rows % size == 0), step)

    def fuse(self, step: int, tile_bytes: int, sequential: bool, pool: ConstantPool) -> None:
        last = self.members[-1].op
        for free in self.frees:
            if not free.erased and free.is_before(last):
                free.move_after(last)
        temporaries: dict[Value, MemRefType] = {}
        moved: dict[Value, Value] = {}

        @contextmanager
        def nest(ranges: Sequence[Range]) -> Iterator[list[MixedIndex]]:
            # Only now, since a buffer must stay if `tile_siblings` has asked for its size.
            temporaries.update(self._temporaries(step, tile_bytes))
            with (_sequential_nest if sequential else _parallel_nest)(ranges, temporaries.values()) as (starts, tiles):
                moved.update(self._moved_views(dict(zip(temporaries, tiles, strict=True)), step))
                yield starts

        sizes = [*[1] * (len(self.members[0].loops) - 1), step]
        with Emitter(last, pool):
            tile_siblings({each.op: each.loops for each in self.members}, sizes, nest, partial(_view, moved))
        for buffer in temporaries:
            erase_buffer(buffer)

    def _moved_views(self, tiles: dict[Value, Value], step: int) -> dict[Value, Value]:
        """For each view of a temporary, a view of its tile."""
        moved: dict[Value, Value] = {}
        for buffer, scratch in tiles.items():
            for access in self._accesses[buffer]:
                if access.operand not in moved:
                    moved[access.operand] = _first_rows(access, scratch, step)
        return moved

    def _temporaries(self, step: int, budget: int) -> dict[Value, MemRefType]:
        """The buffers that only the group uses, of which a tile is enough, each with the type of that tile."""
        members, found = {member.op for member in self.members}, {}
        for buffer, accesses in self._accesses.items():
            if not isinstance(buffer.op, memref.Alloc) or not self._starts_anew(buffer):
                continue
            pitch = accesses[0].span and accesses[0].span.pitch
            if not pitch or any(each.span != RowSpan(buffer, pitch, 0) or not _can_move(each) for each in accesses):
                continue
            size = step * pitch * element_bytes(buffer.type)
            if size <= budget and all(op in members or is_bookkeeping(op) for op in views_and_users(buffer)):
                found[buffer], budget = MemRefType((step * pitch,), ir.element_of(buffer.type)), budget - size
        return found

    def _starts_anew(self, buffer: Value) -> bool:
        """Whether the group finds nothing in it from an earlier trip of a loop, out of which it was hoisted."""
        if buffer.block is self.members[0].op.block:
            return True
        op, *_ = next(each for each in self.members if any(view_base(it.operand) is buffer for it in each.accesses))
        views = [at for at, operand in enumerate(op.operands) if view_base(operand) is buffer]
        last = len(op.operands) - 1
        is_overwritten = views == [last] and not op.payload_uses(last) and op.indexing_maps[last].is_permutation
        return is_overwritten and is_whole(op.operands[last])


_Nest: TypeAlias = Iterator[tuple[list[MixedIndex], list[Value]]]
"""Enters a nest of loops, and gives their induction variables and a buffer of each of some types."""


@contextmanager
def _parallel_nest(ranges: Sequence[Range], types: Collection[MemRefType]) -> _Nest:
    with parallel_loops(ranges) as starts, alloca_scope() if types else nullcontext():
        yield starts, [emit(memref.Alloca([], type, alignment=64)) for type in types]


@contextmanager
def _sequential_nest(ranges: Sequence[Range], types: Collection[MemRefType]) -> _Nest:
    tiles = [emit(memref.Alloc([], type, alignment=64)) for type in types]
    with loops(ranges) as starts:
        yield starts, tiles
    for tile in tiles:
        insert(memref.Dealloc(tile))


def _view(moved: dict[Value, Value], operand: Value, box: Box) -> Value:
    """The box of an operand. A view in `moved` begins at the tile."""
    if operand in moved:
        operand, box = moved[operand], Box.at_origin(box.sizes)
    return slice_unless_whole(operand, box)


def _can_move(access: RowFootprint) -> bool:
    type = access.operand.type
    return access.dim is not None and None not in type.shape[access.dim + 1 :] and type.space is None


def _first_rows(access: RowFootprint, scratch: Value, rows: int) -> Value:
    """The start of an operand that can move, as it would lie in another buffer."""
    type, dim = access.operand.type, access.dim or 0
    layout = memref.strided_layout(type)
    sizes, strides = ([number or 0 for number in each] for each in (type.shape[dim + 1 :], layout.strides[dim:]))
    moved = Layout(layout.offset or 0, [*[1] * dim, rows, *sizes], [*[rows * strides[0]] * dim, *strides])
    return moved.view(scratch)
