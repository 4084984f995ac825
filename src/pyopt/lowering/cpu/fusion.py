"""Runs a sequence of structured ops a few rows at a time, so that what one writes is still in the cache for the next.

Ops share a loop if they have equally many rows, and if within every buffer that one of them writes, all take row `i` to
be the same stretch of memory. Where a row is larger than a tile, and the same holds within it, it is divided in turn.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from pyopt import ir
from pyopt.analysis.alias import may_alias, view_base
from pyopt.analysis.bounds import Size
from pyopt.dialects import linalg, memref
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import Block, MemRefType, MixedIndex, Op, Value
from pyopt.lowering.cpu.contractions import is_matrix_product
from pyopt.lowering.cpu.rows import RowAccess, Rows, Stretch, rows_of
from pyopt.manager import option
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit.arithmetic import emit_size
from pyopt.rewrite.emit.counting import tile_size
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.layout import Layout
from pyopt.rewrite.emit.nests import Range, enter_parallel, enter_scope
from pyopt.transforms.linalg.boxes import Box, emit_tile, subscripts_of
from pyopt.transforms.linalg.overlap import is_free
from pyopt.transforms.linalg.regular import dynamic_window_loops, loop_sizes
from pyopt.transforms.linalg.selection import Reordering

_LONGEST_GROUP = 64


class LinalgTileAndFuse(Reordering, name="linalg-tile-and-fuse"):
    """Run consecutive structured ops on memrefs in one parallel loop over their rows, with temporaries on the stack."""

    tile_bytes: int = option(default=128 << 10, help="About how much memory one iteration touches.")
    products: bool = option(default=False, help="Fuse matrix products and convolutions too. Each tile packs anew.")

    def run(self, op: Op) -> None:
        tile_and_fuse(op, self.tile_bytes, products=self.products, assume_disjoint=self.assume_disjoint)


def tile_and_fuse(root: Op, tile_bytes: int, *, products: bool, assume_disjoint: bool) -> None:
    pool, suits = ConstantPool(root), partial(_suits_tiles, products, assume_disjoint)
    blocks = [block for op in root.walk() for region in op.regions for block in region]
    for group in [group for block in blocks for group in _groups(block, suits)]:
        group.tile(tile_bytes, pool)


def _groups(block: Block, suits: Callable[[linalg.Structured], bool]) -> Iterator[_Group]:
    group = _Group()
    for op in block:
        if isinstance(op, memref.Dealloc):
            group.frees += [op] * bool(group.members)
        elif not isinstance(op, memref.AllocLike) and (op.regions or not ir.has_no_effects(op)):
            member = rows_of(op, 1) if isinstance(op, linalg.Structured) and suits(op) else None
            if group.members and (member is None or not group.admits(member)):
                yield group
                group = _Group()
            if member is not None:
                group.add(member)
    if group.members:
        yield group


def _suits_tiles(products: bool, assume_disjoint: bool, op: linalg.Structured) -> bool:
    if not is_free(op, assume_disjoint) or (not products and is_matrix_product(op)) or subscripts_of(op) is None:
        return False
    return not dynamic_window_loops(op)


class _Group:
    def __init__(self) -> None:
        self.members: list[Rows] = []
        self.frees: list[Op] = []
        """Those from the first member on."""
        self._counts: set[Size] = set()
        self._accesses: dict[Value, list[RowAccess]] = {}
        """By origin."""

    def admits(self, member: Rows) -> bool:
        if self._counts.isdisjoint(member.counts) or len(self.members) == _LONGEST_GROUP:
            return False
        for new in member.accesses:
            buffer = view_base(new.operand)
            for other, accesses in self._accesses.items():
                clashes = (old.stretch for old in accesses if new.writes or old.writes)
                if may_alias(buffer, other) and any(old is None or old != new.stretch for old in clashes):
                    return False
        return True

    def add(self, member: Rows) -> None:
        self.members.append(member)
        self._counts.update(member.counts)
        for access in member.accesses:
            self._accesses.setdefault(view_base(access.operand), []).append(access)

    def tile(self, tile_bytes: int, pool: ConstantPool) -> None:
        row_bytes = sum(max(access.row_bytes for access in each) for each in self._accesses.values())
        if row_bytes > tile_bytes and (deeper := self._deeper()) is not None:
            deeper.tile(tile_bytes, pool)
        elif (step := self._rows_per_tile(max(tile_bytes // max(row_bytes, 1), 1))) is not None:
            self._fuse(Emitter(self.members[-1].op, pool), step, tile_bytes)

    def _deeper(self) -> _Group | None:
        """The same ops with rows of one more loop, if all agree on those too, and they do not interleave."""
        group = _Group()
        group.frees = self.frees
        for op, loops, *_ in self.members:
            member = rows_of(op, len(loops) + 1)
            if member is None or (group.members and not group.admits(member)):
                return None
            if any(access.fewest_rows > 1 for access in member.accesses):
                return None
            group.add(member)
        return group

    def _rows_per_tile(self, most: int) -> int | None:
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

    def _fuse(self, emitter: Emitter, step: int, tile_bytes: int) -> None:
        last = self.members[-1].op
        for free in self.frees:
            if not free.erased and free.is_before(last):
                free.move_after(last)
        sources = [[loop_sizes(op, loop)[0] for loop in range(op.num_loops)] for op, *_ in self.members]
        with emitter:
            sizes = {size: emit_size(size) for size in dict.fromkeys(it for each in sources for it in each)}
        *outer, rows = (sizes[sources[0][loop]] for loop in self.members[0].loops)
        temporaries = self._temporaries(step, tile_bytes)

        emitter, starts = enter_parallel(emitter, [*(Range(0, size) for size in outer), Range(0, rows, step)])
        emitter = enter_scope(emitter) if temporaries else emitter
        moved: dict[Value, Value] = {}
        for buffer, length in temporaries.items():
            scratch = emitter.emit(memref.Alloca([], MemRefType((length,), ir.element_of(buffer.type)), alignment=64))
            for access in self._accesses[buffer]:
                moved[access.operand] = moved.get(access.operand) or _first_rows(emitter, access, scratch, step)
        extents: list[MixedIndex] = [*[1] * len(outer), tile_size(emitter, rows, starts[-1], step)]
        for (op, loops, *_), whole in zip(self.members, sources, strict=True):
            offsets: list[MixedIndex] = [0] * op.num_loops
            lengths = [sizes[size] for size in whole]
            for loop, start, extent in zip(loops, starts, extents, strict=True):
                offsets[loop], lengths[loop] = start, extent
            emit_tile(emitter, op, Box(offsets, lengths), moved)

        for member in self.members:
            member.op.erase()
        for buffer in temporaries:
            for dead in reversed([buffer.op, *_views_and_users(buffer)]):
                assert dead is not None
                dead.erase()

    def _temporaries(self, step: int, room: int) -> dict[Value, int]:
        """The buffers that only the group uses, of which a tile on the stack is enough, each with its length."""
        members, found = {member.op for member in self.members}, {}
        for buffer, accesses in self._accesses.items():
            if not isinstance(buffer.op, memref.Alloc) or buffer.block is not self.members[0].op.block:
                continue
            pitch = accesses[0].stretch and accesses[0].stretch.pitch
            if not pitch or any(each.stretch != Stretch(buffer, pitch, 0) or not _can_move(each) for each in accesses):
                continue
            size = step * pitch * element_bytes(buffer.type)
            if size <= room and all(op in members or _is_bookkeeping(op) for op in _views_and_users(buffer)):
                found[buffer], room = step * pitch, room - size
        return found


def _views_and_users(buffer: Value) -> list[Op]:
    """Each comes after the view that it uses."""
    ops = buffer.users
    for op in ops:
        if isinstance(op, ir.ViewLike):
            ops += [user for result in op.results for user in result.users]
    return list(dict.fromkeys(ops))


def _is_bookkeeping(op: Op) -> bool:
    return isinstance(op, ir.ViewLike | memref.Dealloc) and not isinstance(op, memref.ExtractStridedMetadata)


def _can_move(access: RowAccess) -> bool:
    type = access.operand.type
    return access.dim is not None and None not in type.shape[access.dim + 1 :] and type.space is None


def _first_rows(emitter: Emitter, access: RowAccess, scratch: Value, rows: int) -> Value:
    """The start of an operand that can move, as it would lie in another buffer."""
    type, dim = access.operand.type, access.dim or 0
    layout = memref.strided_layout(type)
    sizes, strides = ([number or 0 for number in each] for each in (type.shape[dim + 1 :], layout.strides[dim:]))
    moved = Layout(layout.offset or 0, [*[1] * dim, rows, *sizes], [*[rows * strides[0]] * dim, *strides])
    with emitter:
        return moved.view(scratch)
