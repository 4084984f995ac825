"""The ops that give another view of a tensor, or look at it."""

from __future__ import annotations

from typing import Any

from pyopt.bufferize.buffer_types import BufferTypes, cast_type
from pyopt.bufferize.context import Context
from pyopt.bufferize.explanations import Reason
from pyopt.bufferize.interface import MODELS, READ, Access, BufferType, Model
from pyopt.bufferize.models._parts import element_box, part_key, slice_box
from pyopt.bufferize.rewriter import BufferRewriter
from pyopt.dialects import memref, tensor
from pyopt.ir import MemRefType, Value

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
        rewriter.replace((memref.Dim if isinstance(op, tensor.Dim) else memref.Rank)(*op.operands))


@MODELS.register(tensor.Extract)
class _Extract(Model):
    def access(self, op: tensor.Extract, index: int, context: Context) -> Access:
        return Access(reads=True, box=element_box(op.indices)) if context.options.precise_analysis else READ

    def rewrite(self, op: tensor.Extract, rewriter: BufferRewriter) -> None:
        rewriter.replace(memref.Load(op.tensor, op.indices))


@MODELS.register(tensor.ExtractSlice)
class _ExtractSlice(Model):
    def access(self, op: tensor.ExtractSlice, index: int, context: Context) -> Access:
        box = slice_box(op) if context.options.precise_analysis else None
        return Access(overlaps=op.results, part=part_key(op), box=box)

    def buffer_type(self, op: tensor.ExtractSlice, value: Value, types: BufferTypes) -> BufferType:
        return memref.subview_type(types.ranked(op.source), op.offsets, op.sizes, op.strides, op.result.type.shape)

    def rewrite(self, op: tensor.ExtractSlice, rewriter: BufferRewriter) -> None:
        rewriter.replace(memref.SubView(op.source, op.offsets, op.sizes, op.strides, rewriter.types[op.result]))


class _WholeView(Model):
    def access(self, op: Any, index: int, context: Context) -> Access:
        return Access(same=op.results)


@MODELS.register(tensor.Cast)
class _Cast(_WholeView):
    def buffer_type(self, op: tensor.Cast, value: Value, types: BufferTypes) -> BufferType:
        return cast_type(types[op.source], value)

    def rewrite(self, op: tensor.Cast, rewriter: BufferRewriter) -> None:
        type = rewriter.types[op.result]
        rewriter.replace(op.operands[0] if op.operand_types == (type,) else memref.Cast(op.source, type))


@MODELS.register(tensor.ExpandShape)
class _ExpandShape(_WholeView):
    def buffer_type(self, op: tensor.ExpandShape, value: Value, types: BufferTypes) -> BufferType:
        source = types.ranked(op.source)
        type = memref.expanded_type(source, op.reassociation, op.result.type.shape)
        if type is None:
            raise op.error(f"cannot split the dimensions of {source}, which has no strides")
        return type

    def rewrite(self, op: tensor.ExpandShape, rewriter: BufferRewriter) -> None:
        rewriter.replace(memref.ExpandShape(op.source, op.reassociation, op.result_sizes, rewriter.types[op.result]))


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
        type = rewriter.types[op.source]
        source = rewriter.densified(0, _HAS_GAPS) if isinstance(type, MemRefType) and type.layout else op.source
        rewriter.replace(memref.Reshape(source, op.shape, rewriter.types[op.result]))
