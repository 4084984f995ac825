"""How an op is computed one tile at a time. MLIR calls this TilingInterface.

An op is a nest of loops, its iteration domain, and a tile is a box of those iterations. The op for a tile is an op of
the same kind, on the box that the tile reaches of each operand. For `C[m, n] += A[m, k] * B[k, n]`:

    tile        offsets (i, j, 0), sizes (4, 8, K)
    operands    A[i, 0][4, K]    B[0, j][K, 8]    C[i, j][4, 8]
    result      [i, j][4, 8]

Tiling goes from a tile to the box of the result. Fusion goes back, from the box that a consumer reads to its tile.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from pyopt import ir
from pyopt.dialects import memref, tensor
from pyopt.dialects.linalg.loop_nest import IteratorType
from pyopt.ir import MixedIndex, Op, Registry, Value
from pyopt.ir.late import check_subclass
from pyopt.rewrite.emit import emit, insert, tile_size
from pyopt.transforms.base import TransformError

_O = TypeVar("_O", bound=Op)


class Box(NamedTuple):
    """A part of an iteration domain, of a tensor or of a memref."""

    offsets: tuple[MixedIndex, ...]
    sizes: tuple[MixedIndex, ...]

    @staticmethod
    def at_origin(sizes: Sequence[MixedIndex]) -> Box:
        return Box((0,) * len(sizes), tuple(sizes))

    @staticmethod
    def of_tile(domain: Sequence[MixedIndex], starts: Sequence[MixedIndex], steps: Sequence[MixedIndex]) -> Box:
        """Emit the sizes of the tile at `starts`, which ends where the domain does if it is the last."""
        return Box(tuple(starts), tuple(map(tile_size, domain, starts, steps)))

    def narrowed(self, dims: Sequence[int], part: Box) -> Box:
        """This box, with the offsets and sizes of `part` in those dimensions."""
        offsets, sizes = map(list, self)
        for dim, offset, size in zip(dims, *part, strict=True):
            offsets[dim], sizes[dim] = offset, size
        return Box(tuple(offsets), tuple(sizes))

    @property
    def strides(self) -> tuple[int, ...]:
        return (1,) * len(self.sizes)


Slicer: TypeAlias = Callable[[Value, Box], Value]


def slice_box(whole: Value[Any], box: Box) -> Value:
    """Emit a `tensor.extract_slice` or a `memref.subview`. A scalar stays as it is."""
    if isinstance(whole.type, ir.MemRefType):
        return emit(memref.SubView.of(whole, *box, box.strides))
    if isinstance(whole.type, ir.TensorType):
        return emit(tensor.ExtractSlice.of(whole, *box, box.strides))
    return whole


class TilingInterface(Generic[_O]):
    """The base of the entries in `TILING`. A destination-style op needs only the first three methods to be tiled.

    A method that returns sizes, boxes or ops may emit at the insertion point.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        check_subclass(cls)

    def iterator_types(self, op: _O) -> Sequence[IteratorType]:
        """The kind of each loop. Tiles that differ in a parallel loop write different elements of every result."""
        raise NotImplementedError

    def iteration_domain(self, op: _O) -> Sequence[MixedIndex]:
        """The size of each loop. Each counts from 0 in steps of 1."""
        raise NotImplementedError

    def operand_boxes(self, op: _O, tile: Box) -> Sequence[Box]:
        """What a tile reaches of each operand. The box of a scalar has no dimensions."""
        raise NotImplementedError

    def tile_for_result(self, op: _O, result: int, box: Box) -> Box:
        """The least tile that computes that box of a result, completely. Only fusion needs this."""
        raise NotImplementedError

    def can_fuse(self, op: _O, result: int) -> bool:
        """Whether `tile_for_result` may be asked about that result."""
        return type(self).tile_for_result is not TilingInterface.tile_for_result

    def tiled(self, op: _O, tile: Box, operands: Sequence[Value]) -> Op:
        """Insert the op for one tile, given the slices of its operands."""
        twin = op.clone()
        set_slices(twin, operands)
        return insert(twin)

    def destinations(self, op: _O) -> Sequence[Value]:
        """For each result, the tensor into which its tiles are inserted."""
        return [op.operands[at] for at in destination_indices(op)] if op.results else ()

    def result_box(self, op: _O, result: int, tile: Box, operand_boxes: Sequence[Box]) -> Box:
        """Where a result of the op for one tile lies in the whole result."""
        return operand_boxes[destination_indices(op)[result]]

    def check(self, op: _O) -> None:
        """Raise a `TransformError` if this op cannot be tiled at all."""

    def static_loop_ranges(self, op: _O) -> ir.Shape:
        """The sizes of the loops as far as they are known without emitting anything."""
        return (None,) * len(self.iterator_types(op))

    def whole_loops(self, op: _O) -> Sequence[int]:
        """The loops that cannot be tiled."""
        return ()

    def may_overlap(self, op: _O) -> bool:
        """Whether a memref that the op writes may share memory with another operand."""
        return sum(isinstance(type, ir.MemRefType) for type in op.operand_types) > 1

    def may_reassociate(self, op: _O) -> bool:
        """Whether the iterations of the reduction loops may run in another order."""
        return False


def _check_entry(key: object, entry: object) -> None:
    if not isinstance(entry, TilingInterface):
        raise TypeError(f"an entry of TILING must be a TilingInterface, not {type(entry).__name__}")


TILING: Registry[TilingInterface[Any]] = Registry("pyopt.transforms.linalg.models", _check_entry)


def tiling_of(op: Op) -> TilingInterface[Any]:
    """The entry for an op that can be tiled."""
    tiling = TILING.get(type(op))
    if tiling is None:
        raise TransformError(op, "which has no entry in TILING")
    tiling.check(op)
    return tiling


def destination_indices(op: Op) -> Sequence[int]:
    return op.destination_indices if isinstance(op, ir.DestinationStyle) else ()


def set_slices(op: Op, operands: Sequence[Value]) -> None:
    """Give an op operands of other sizes. Each result takes the type of its destination."""
    op.set_operands(operands)
    for result, at in zip(op.results, destination_indices(op), strict=False):
        result.type = operands[at].type


def slices_of(operands: Sequence[Value], boxes: Sequence[Box], slicer: Slicer = slice_box) -> list[Value]:
    """One slice for each operand. Equal ones are made once, so that an op in place is still seen to be."""
    wanted = list(zip(operands, boxes, strict=True))
    made = {each: slicer(*each) for each in dict.fromkeys(wanted)}
    return [made[each] for each in wanted]


def erase_with_views(op: Op) -> None:
    """Erase an op on memrefs, and the views that nothing else uses."""
    views = list(op.operands)
    op.erase()
    for view in views:
        if isinstance(maker := view.op, ir.ViewLike) and not maker.erased and ir.is_dead(maker):
            views += maker.operands
            maker.erase()


def emit_result_box(result: Value, box: Box, slicer: Slicer = slice_box) -> Op:
    """Insert the op that computes one box of a result, on the parts of its operands that `slicer` gives."""
    op = result.op
    assert op is not None
    tiling = tiling_of(op)
    tile = tiling.tile_for_result(op, result.index, box)
    return tiling.tiled(op, tile, slices_of(op.operands, tiling.operand_boxes(op, tile), slicer))
