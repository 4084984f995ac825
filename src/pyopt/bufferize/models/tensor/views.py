"""The ops that give another view of a tensor, or look at it."""

from __future__ import annotations

from typing import Any

from pyopt.bufferize.explain.explanations import Reason
from pyopt.bufferize.one_shot.buffer_types import BufferTypes, cast_type
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import MODELS, READ, Access, BufferType, Model
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.bufferize.one_shot.slices import element_box, part_key, slice_box
from pyopt.bufferize.one_shot.unranked import measure
from pyopt.dialects import func, memref, tensor
from pyopt.dialects.arith import constant_integer
from pyopt.ir import INDEX, MemRefType, UnrankedMemRefType, Value

_HAS_GAPS = Reason(
    "layout",
    "its rows may have gaps between them, so it cannot be reshaped as it lies",
    "reshape before slicing; for an argument, use function-boundary-type-conversion=identity-layout-map",
)


@MODELS.register(tensor.Dim, tensor.Rank)
class _Measure(Model):
    def access(self, op: Any, index: int, context: Context) -> Access:
        return Access()

    def rewrite(self, op: tensor.Dim | tensor.Rank, rewriter: BufferRewriter) -> None:
        if isinstance(op, tensor.Rank):
            rewriter.replace(memref.Rank(*op.operands))
            return
        view, dim = op.source.op, constant_integer(op.index)
        if isinstance(view, memref.SubView) and dim is not None and 0 <= dim < len(view.kept_dims):
            rewriter.replace(rewriter.index(view.sizes[view.kept_dims[dim]]))
        else:
            rewriter.replace(memref.Dim(op.source, op.index))


@MODELS.register(tensor.Extract)
class _Extract(Model):
    def access(self, op: tensor.Extract, index: int, context: Context) -> Access:
        return (
            Access(reads=True, box=element_box(op.indices, context.bounds))
            if context.options.precise_analysis
            else READ
        )

    def rewrite(self, op: tensor.Extract, rewriter: BufferRewriter) -> None:
        rewriter.replace(memref.Load(op.tensor, op.indices))


@MODELS.register(tensor.ExtractSlice)
class _ExtractSlice(Model):
    def access(self, op: tensor.ExtractSlice, index: int, context: Context) -> Access:
        box = slice_box(op, context.bounds) if context.options.precise_analysis else None
        reorders = any((constant_integer(stride) or 0) <= 0 for stride in op.strides)
        return Access(overlaps=op.results, part=part_key(op, context.bounds), box=box, reorders=reorders)

    def buffer_type(self, op: tensor.ExtractSlice, value: Value, types: BufferTypes) -> BufferType:
        return memref.subview_type(types.ranked(op.source), op.offsets, op.sizes, op.strides, op.result.type.shape)

    def rewrite(self, op: tensor.ExtractSlice, rewriter: BufferRewriter) -> None:
        rewriter.replace(memref.SubView(op.source, op.offsets, op.sizes, op.strides, rewriter.types[op.result]))


@MODELS.register(tensor.Cast)
class _Cast(Model):
    def access(self, op: tensor.Cast, index: int, context: Context) -> Access:
        return Access(same=op.results, casts=True)

    def buffer_type(self, op: tensor.Cast, value: Value, types: BufferTypes) -> BufferType:
        return cast_type(types[op.source], value)

    def rewrite(self, op: tensor.Cast, rewriter: BufferRewriter) -> None:
        type = rewriter.types[op.result]
        rewriter.replace(op.operands[0] if op.operand_types == (type,) else memref.Cast(op.source, type))


@MODELS.register(tensor.ExpandShape)
class _ExpandShape(Model):
    def access(self, op: tensor.ExpandShape, index: int, context: Context) -> Access:
        return Access(same=op.results)

    def buffer_type(self, op: tensor.ExpandShape, value: Value, types: BufferTypes) -> BufferType:
        return cast_type(_expanded_type(op, types), value)

    def rewrite(self, op: tensor.ExpandShape, rewriter: BufferRewriter) -> None:
        type, wanted = _expanded_type(op, rewriter.types), rewriter.types[op.result]
        sizes = op.result_sizes if op.reassociation else type.static_shape
        view = rewriter.emit(memref.ExpandShape(op.source, op.reassociation, sizes, type))
        rewriter.replace(view if type is wanted else memref.Cast(view, wanted))


def _expanded_type(op: tensor.ExpandShape, types: BufferTypes) -> MemRefType:
    """Unlike a tensor, a memref of rank 0 expands only into sizes that are statically 1."""
    source, shape = types.ranked(op.source), op.result.type.shape
    type = memref.expanded_type(source, op.reassociation, shape if source.rank else (1,) * len(shape))
    if type is None:
        raise op.error(f"cannot split the dimensions of {source}, which has no strides")
    return type


@MODELS.register(tensor.CollapseShape)
class _CollapseShape(Model):
    def access(self, op: tensor.CollapseShape, index: int, context: Context) -> Access:
        return Access(reads=True, same=op.results)  # it may have to copy

    def buffer_type(self, op: tensor.CollapseShape, value: Value, types: BufferTypes) -> BufferType:
        source = types.ranked(op.source)
        in_place = memref.is_surely_collapsible(source, op.reassociation)
        return (in_place and memref.collapsed_type(source, op.reassociation)) or types.fresh(value, beside=op.source)

    def rewrite(self, op: tensor.CollapseShape, rewriter: BufferRewriter) -> None:
        in_place = memref.is_surely_collapsible(rewriter.types.ranked(op.source), op.reassociation)
        source = op.source if in_place else rewriter.densified(0, _HAS_GAPS)
        rewriter.replace(memref.CollapseShape(source, op.reassociation, rewriter.types[op.result]))


@MODELS.register(tensor.Reshape)
class _Reshape(Model):
    def access(self, op: tensor.Reshape, index: int, context: Context) -> Access:
        return READ if index else Access(same=op.results)

    def buffer_type(self, op: tensor.Reshape, value: Value, types: BufferTypes) -> BufferType:
        return types.fresh(value, beside=op.source)

    def rewrite(self, op: tensor.Reshape, rewriter: BufferRewriter) -> None:
        source: Value = op.source
        if isinstance(source.type, MemRefType):
            source = rewriter.densified(0, _HAS_GAPS) if source.type.layout else source
        elif not _is_dense(source, rewriter.context):
            source = _densified_unranked(source, rewriter)
        rewriter.replace(memref.Reshape(source, op.shape, rewriter.types[op.result]))


def _is_dense(unranked: Value, context: Context) -> bool:
    """Whether the buffer has no gaps. One that comes from outside the module is taken to have none, as in MLIR."""
    if isinstance(unranked.op, memref.Reshape):
        return True
    if isinstance(unranked.op, memref.Cast):
        type = unranked.op.source.type
        return isinstance(type, MemRefType) and not type.layout
    owner = unranked.block.region.op
    is_argument = unranked.op is None and unranked.block.previous is None and isinstance(owner, func.Func)
    return is_argument and owner not in context.called


def _densified_unranked(source: Value, rewriter: BufferRewriter) -> Value:
    """Returns a flat copy of a buffer whose strides and rank are known only at run time."""
    type = source.type
    assert isinstance(type, UnrankedMemRefType)
    rank = rewriter.emit(memref.Rank(source))
    shape, count = measure(source, rank, rewriter.allocate(MemRefType((None,), INDEX), [rank]))
    flat = rewriter.allocate(MemRefType((None,), type.element, None, type.space), [count])
    is_read = (rewriter.op, 0) not in rewriter.unread
    rewriter.explain(source, _HAS_GAPS, allocates=True, copies=is_read)
    if is_read:
        rewriter.insert(memref.Copy(source, rewriter.emit(memref.Reshape(flat, shape, type))))
    return flat
