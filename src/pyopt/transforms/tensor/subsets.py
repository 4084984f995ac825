"""Folds slices into the slices and the transfers that use them."""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import tensor, vector
from pyopt.manager import Pass
from pyopt.rewrite import Patterns, Rewriter, apply_greedily
from pyopt.rewrite.emit import known
from pyopt.transforms.subviews import can_see_through, composed, place_in_whole

TRANSFER_PATTERNS, INSERTION_PATTERNS, EXTRACTION_PATTERNS = Patterns(), Patterns(), Patterns()


class FoldTensorSubsetOps(Pass, name="fold-tensor-subset-ops"):
    """Let transfers go to a tensor itself and not to a slice of it, and join insertions."""

    def run(self, op: ir.Op) -> None:
        apply_greedily(op, TRANSFER_PATTERNS + INSERTION_PATTERNS)


@TRANSFER_PATTERNS.on(vector.TransferRead)
def _read_of_slice(op: vector.TransferRead, rewriter: Rewriter) -> bool:
    part = op.base.op
    if not isinstance(part, tensor.ExtractSlice) or op.masking_op or not can_see_through(op, part):
        return rewriter.fail("it does not read within a dense slice")
    indices, map = place_in_whole(op, part)
    read = vector.TransferRead(part.source, indices, op.padding, op.vector_type, map, op.in_bounds, op.mask)
    return rewriter.replace(op, read)


@TRANSFER_PATTERNS.on(tensor.InsertSlice)
def _insert_written(op: tensor.InsertSlice, rewriter: Rewriter) -> bool:
    write = op.source.op
    if not isinstance(write, vector.TransferWrite) or write.mask or not can_see_through(write, op):
        return rewriter.fail("its source is not written by a plain transfer")
    written = dict(zip(write.permutation_map.positions, write.vector_type.shape, strict=False))
    if any(size != written.get(dim, 1) for dim, size in enumerate(op.source.type.shape)):
        return rewriter.fail("the transfer leaves some of the source as it was")
    indices, map = place_in_whole(write, op)
    return rewriter.replace(op, vector.TransferWrite(write.value_to_store, op.dest, indices, map, write.in_bounds))


@INSERTION_PATTERNS.on(tensor.SliceInsertion)
def _insert_inserted(op: tensor.SliceInsertion, rewriter: Rewriter) -> bool:
    inner = op.source.op
    if not isinstance(inner, tensor.InsertSlice) or any(known(step) != 1 for step in (*op.strides, *inner.strides)):
        return rewriter.fail("its source is no dense insertion")
    if not all(map(ValueBounds().are_equal, inner.sizes, (op.sizes[dim] for dim in op.kept_dims))):
        return rewriter.fail("the inner insertion may leave some of its destination as it was")
    place = op if op.results else op.block.region.op
    with rewriter.at(place.block, place):
        box = composed(op, inner)
    return rewriter.replace(op, type(op)(inner.source, op.dest, *box))


@EXTRACTION_PATTERNS.on(tensor.ExtractSlice)
def _slice_of_slice(op: tensor.ExtractSlice, rewriter: Rewriter) -> bool:
    if not isinstance(outer := op.source.op, tensor.ExtractSlice):
        return rewriter.fail("its source is no slice")
    return rewriter.replace(op, tensor.ExtractSlice(outer.source, *composed(outer, op), op.result.type))
