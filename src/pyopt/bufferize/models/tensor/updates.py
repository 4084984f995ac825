"""The ops that replace a part of a tensor."""

from __future__ import annotations

from pyopt import ir
from pyopt.bufferize.explain.explanations import Reason
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.destination import DestinationModel
from pyopt.bufferize.one_shot.interface import MODELS, READ, Access, Model
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.bufferize.one_shot.slices import covers_whole, element_box, part_key, slice_box
from pyopt.dialects import memref, tensor
from pyopt.dialects.arith import constant_integer

_NOT_THERE = Reason(
    "requested",
    "it is inserted into a tensor that it is not already a slice of",
    "compute it with the matching extract_slice as its destination, as --eliminate-empty-tensors does",
)


@MODELS.register(tensor.Insert)
class _Insert(DestinationModel):
    def access(self, op: tensor.Insert, index: int, context: Context) -> Access:
        return Access(
            True,
            True,
            op.results,
            box=element_box(op.indices, context.bounds) if context.options.precise_analysis else None,
        )

    def rewrite(self, op: tensor.Insert, rewriter: BufferRewriter) -> None:
        rewriter.insert(memref.Store(op.scalar, op.dest, op.indices))
        rewriter.replace(op.dest)


@MODELS.register(tensor.InsertSlice)
class _InsertSlice(DestinationModel):
    def access(self, op: tensor.InsertSlice, index: int, context: Context) -> Access:
        if index == 0:
            return READ
        box = slice_box(op, context.bounds) if context.options.precise_analysis else None
        return Access(not covers_whole(op), True, op.results, part=part_key(op, context.bounds), replaced_by=0, box=box)

    def rewrite(self, op: tensor.InsertSlice, rewriter: BufferRewriter) -> None:
        _copy_into_slice(op, rewriter)
        rewriter.replace(op.dest)


@MODELS.register(tensor.ParallelInsertSlice)
class _ParallelInsertSlice(Model):
    """The destination is a shared output of the loop, so a copy of it would be lost."""

    def access(self, op: tensor.ParallelInsertSlice, index: int, context: Context) -> Access:
        if context.model(op.block.region.op.block.region.op) is None:
            raise op.error("can be bufferized only with its loop; add scf to dialect-filter")
        # If the source is the destination itself, a slice of that size with no gaps can only be all of it.
        dense = all(constant_integer(stride) == 1 for stride in op.strides)
        if index == 0:
            return Access(reads=True, elementwise=dense)
        return Access(writes=True, in_place=True, elementwise=dense, part=part_key(op, context.bounds), replaced_by=0)

    def rewrite(self, op: tensor.ParallelInsertSlice, rewriter: BufferRewriter) -> None:
        terminator = op.block.region.op
        rewriter.block, rewriter.anchor = terminator.block, terminator
        _copy_into_slice(op, rewriter)
        rewriter.replace()


def _copy_into_slice(op: tensor.SliceInsertion, rewriter: BufferRewriter) -> None:
    source, dest = op.operands[:2]
    view, bounds = source.op, rewriter.bounds
    if isinstance(view, memref.SubView) and view.source is dest and part_key(view, bounds) == part_key(op, bounds):
        return
    assert isinstance(source.type, ir.MemRefType)
    type = memref.subview_type(rewriter.types.ranked(dest), op.offsets, op.sizes, op.strides, source.type.shape)
    target = rewriter.emit(memref.SubView(dest, op.offsets, op.sizes, op.strides, type))
    rewriter.copy_operand(0, target, rewriter.put_backs.get(op, _NOT_THERE))
