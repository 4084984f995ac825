"""Runs a sequence of structured ops a few rows at a time, so that what one writes is still in the cache for the next.

The rows of an op are its outermost parallel loop. Ops share a loop if they have equally many rows, and if within every
buffer that one of them writes, all take row `i` to be the same stretch of memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import linalg, memref
from pyopt.ir import Block, MemRefType, Op, Value
from pyopt.lowering.boxes import Box, subscripts_of
from pyopt.lowering.counting import tile_size
from pyopt.lowering.cpu.contractions import is_matrix_product
from pyopt.lowering.cpu.tiling import emit_tile
from pyopt.lowering.emitter import Emitter
from pyopt.lowering.layout import Layout, element_bytes
from pyopt.lowering.nests import Range, enter_parallel, enter_scope
from pyopt.lowering.overlap import are_distinct, is_free, origin
from pyopt.lowering.regular import iterations, linear_form
from pyopt.rewrite.pool import ConstantPool

_LONGEST_GROUP = 64
_SHORTEST_STRETCH = 2048
"""In bytes. Where rows interleave, a tile is so wide that the hardware still fetches ahead."""


class _Rows(NamedTuple):
    """Row `i` lies within the `pitch` elements from `(first + i) * pitch` on."""

    base: Value
    pitch: int
    first: int


class _Access(NamedTuple):
    operand: Value
    writes: bool
    rows: _Rows | None
    """None if the rows overlap or interleave."""
    row_bytes: int
    """What one more row adds to the memory that is touched."""
    fewest_rows: int


class _Member(NamedTuple):
    op: linalg.Structured
    loop: int
    rows: int
    accesses: list[_Access]


def tile_and_fuse(root: Op, tile_bytes: int, *, assume_disjoint: bool) -> None:
    pool = ConstantPool(root)
    blocks = [block for op in root.walk() for region in op.regions for block in region]
    for group in [group for block in blocks for group in _groups(block, assume_disjoint)]:
        if (rows := group.rows_per_tile(tile_bytes)) < group.members[0].rows:
            group.fuse(Emitter(group.members[-1].op, pool), rows, tile_bytes)


def _groups(block: Block, assume_disjoint: bool) -> Iterator[_Group]:
    group = _Group()
    for op in block:
        if isinstance(op, memref.Dealloc):
            group.frees.append(op)
        elif not isinstance(op, memref.AllocLike) and (op.regions or not ir.has_no_effects(op)):
            member = _member(op) if isinstance(op, linalg.Structured) and is_free(op, assume_disjoint) else None
            if group.members and (member is None or not group.admits(member)):
                yield group
                group = _Group()
            if member is not None:
                group.add(member)
    if group.members:
        yield group


def _member(op: linalg.Structured) -> _Member | None:
    layouts = [(type.shape, memref.strided_layout(type)) for type in op.operand_types if isinstance(type, MemRefType)]
    if any(None in (*shape, layout.offset, *layout.strides) for shape, layout in layouts):
        return None
    sizes = [size or 0 for size in op.loop_ranges]
    loop = next((loop for loop in op.indexing_maps[-1].positions if loop is not None and sizes[loop] > 1), None)
    if loop is None or is_matrix_product(op) or subscripts_of(op) is None:
        return None
    operands = [at for at, type in enumerate(op.operand_types) if isinstance(type, MemRefType)]
    return _Member(op, loop, sizes[loop], [_access(op, at, loop, sizes) for at in operands])


def _access(op: linalg.Structured, at: int, loop: int, sizes: list[int]) -> _Access:
    operand = op.operands[at]
    assert isinstance(operand.type, MemRefType)
    layout = memref.strided_layout(operand.type)
    index = sum(
        (r * (s or 0) for r, s in zip(op.indexing_maps[at].results, layout.strides, strict=True)), ir.AffineConstant(0)
    )
    start, steps = linear_form(index + (layout.offset or 0), op.num_loops) or (0, ())
    pitch, size = steps[loop], element_bytes(operand.type)
    reaches = [step * (sizes[other] - 1) for other, step in enumerate(steps) if other != loop]
    low, high = start + sum(min(r, 0) for r in reaches), start + sum(max(r, 0) for r in reaches)
    writes = at >= len(op.inputs)
    if pitch > 0 and low // pitch == high // pitch:
        return _Access(operand, writes, _Rows(_base(operand), pitch, low // pitch), (high - low + 1) * size, 1)
    if pitch == 0:
        return _Access(operand, writes, None, 0, 1)
    return _Access(operand, writes, None, iterations(op) // sizes[loop] * size, _SHORTEST_STRETCH // size // abs(pitch))


def _base(view: Value) -> Value:
    """The memref from which its offset counts."""
    while isinstance(view.op, ir.ViewLike) and not isinstance(view.op, memref.View):
        view = view.op.operands[0]
    return view


class _Group:
    def __init__(self) -> None:
        self.members: list[_Member] = []
        self.frees: list[Op] = []
        """Those from the first member on."""
        self._accesses: dict[Value, list[_Access]] = {}
        """By origin."""

    def admits(self, member: _Member) -> bool:
        if member.rows != self.members[0].rows or len(self.members) == _LONGEST_GROUP:
            return False
        for new in member.accesses:
            buffer = origin(new.operand)
            for other, accesses in self._accesses.items():
                clashes = (old for old in accesses if new.writes or old.writes)
                if not are_distinct(buffer, other) and any(not new.rows or new.rows != old.rows for old in clashes):
                    return False
        return True

    def add(self, member: _Member) -> None:
        if not self.members:
            self.frees.clear()
        self.members.append(member)
        for access in member.accesses:
            self._accesses.setdefault(origin(access.operand), []).append(access)

    def rows_per_tile(self, tile_bytes: int) -> int:
        """A divisor of the rows if one is near, since the tiles then have a static shape."""
        rows, buffers = self.members[0].rows, self._accesses.values()
        most = max(tile_bytes // max(sum(max(access.row_bytes for access in each) for each in buffers), 1), 1)
        if most >= rows:
            return rows
        unit = max(access.fewest_rows for each in buffers for access in each)
        unit = max(unit, 1 << max(most.bit_length() - 7, 0))
        most = max(most - most % unit, unit)
        return next((size for size in range(most, most // 2, -unit) if rows % size == 0), most)

    def fuse(self, emitter: Emitter, step: int, tile_bytes: int) -> None:
        last, rows = self.members[-1].op, self.members[0].rows
        for free in self.frees:
            if not free.erased and free.is_before(last):
                free.move_after(last)
        temporaries = self._temporaries(step, tile_bytes)
        emitter, (start,) = enter_parallel(emitter, [Range(0, rows, step)])
        emitter = enter_scope(emitter) if temporaries else emitter
        moved: dict[Value, Value] = {}
        for buffer, pitch in temporaries.items():
            type = MemRefType((step * pitch,), ir.element_of(buffer.type))
            scratch = emitter.emit(memref.Alloca([], type, alignment=64))
            for access in self._accesses[buffer]:
                moved[access.operand] = moved.get(access.operand) or _first_rows(emitter, access.operand, scratch, step)
        size = tile_size(emitter, rows, start, step)
        for op, loop, *_ in self.members:
            offsets = [start if at == loop else 0 for at in range(op.num_loops)]
            sizes = [size if at == loop else whole or 0 for at, whole in enumerate(op.loop_ranges)]
            emit_tile(emitter, op, Box(offsets, sizes), moved)
        for member in self.members:
            member.op.erase()
        for buffer in temporaries:
            for dead in reversed([buffer.op, *_views_and_users(buffer)]):
                assert dead is not None
                dead.erase()

    def _temporaries(self, step: int, room: int) -> dict[Value, int]:
        """The buffers that only the group uses, of which a tile on the stack is enough, each with its pitch."""
        members, found = {member.op for member in self.members}, {}
        for buffer, accesses in self._accesses.items():
            rows = accesses[0].rows
            if not isinstance(buffer.op, memref.Alloc) or buffer.block is not self.members[0].op.block:
                continue
            if rows is None or (rows.base, rows.first) != (buffer, 0) or any(each.rows != rows for each in accesses):
                continue
            size = step * rows.pitch * element_bytes(buffer.type)
            private = all(
                op in members or isinstance(op, ir.ViewLike | memref.Dealloc) for op in _views_and_users(buffer)
            )
            if (
                private
                and size <= room
                and all(_has_leading_rows(each.operand, rows.pitch, self.members[0].rows) for each in accesses)
            ):
                found[buffer], room = rows.pitch, room - size
        return found


def _views_and_users(buffer: Value) -> list[Op]:
    """Each comes after the view that it uses."""
    ops = buffer.users
    for op in ops:
        if isinstance(op, ir.ViewLike):
            ops += [user for result in op.results for user in result.users]
    return list(dict.fromkeys(ops))


def _has_leading_rows(view: Value, pitch: int, rows: int) -> bool:
    assert isinstance(view.type, MemRefType)
    dims = [dim for dim in zip(view.type.shape, memref.strided_layout(view.type).strides, strict=True) if dim[0] != 1]
    return dims[:1] == [(rows, pitch)] and view.type.space is None


def _first_rows(emitter: Emitter, view: Value, scratch: Value, rows: int) -> Value:
    """The start of a view that has leading rows, as it would lie in another buffer."""
    layout = Layout.of(emitter, view)
    leading = next(dim for dim, size in enumerate(layout.sizes) if size != 1)
    return layout._replace(sizes=[*layout.sizes[:leading], rows, *layout.sizes[leading + 1 :]]).view(emitter, scratch)
