"""Models for the `linalg` dialect."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.bufferize.models._elements import tabulate
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.destination import DestinationModel, tied_result
from pyopt.bufferize.one_shot.interface import MODELS, WHOLE, Access, tensors
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.dialects import linalg, memref, scf
from pyopt.ir import MixedIndex, Value
from pyopt.rewrite.emit.arithmetic import all_of, as_values, compare, emit, insert, quotient, remainder, size_of
from pyopt.rewrite.emit.control import within


@MODELS.register(linalg.Structured)
class _Structured(DestinationModel):
    def access(self, op: linalg.Structured, index: int, context: Context) -> Access:
        elementwise = op.indexing_maps[index].is_identity and "reduction" not in op.iterator_types
        if index not in op.destination_indices:
            return Access(reads=op.payload_uses(index), elementwise=elementwise)
        reads = self.reads_destination(op, index)
        if isinstance(op, linalg.Copy):
            return Access(reads, True, op.results, elementwise=elementwise, part=WHOLE, replaced_by=0)
        # A payload that makes tensors of its own could write to the destination behind the op's back.
        members = context.members(op.payload)
        exclusive = any(tensors(nested.results) for member in members for nested in member.walk())
        return Access(reads, True, (tied_result(op, index),), exclusive=exclusive, elementwise=elementwise)

    def reads_destination(self, op: linalg.Structured, index: int) -> bool:
        return op.payload_uses(index) or not _writes_every_element(op, index)


def _writes_every_element(op: linalg.Structured, index: int) -> bool:
    """Whether all of an output is written: not if it is a diagonal or a stride, or a reduction may be empty."""
    map = op.indexing_maps[index]
    if map.is_permutation:
        return True
    shape = linalg.operand_shape(op.operands[index].type)
    loops = [loop for loop in map.positions if loop is not None]
    others = [
        (result, size) for result, size in zip(map.results, shape, strict=True) if not isinstance(result, ir.AffineDim)
    ]
    return (
        len(set(loops)) == len(loops)
        and all(result is ir.AffineConstant(0) and size == 1 for result, size in others)
        and all(size or loop in loops for loop, size in enumerate(op.loop_ranges))
    )


class _Overwriting(DestinationModel):
    def reads_destination(self, op: ir.Op, index: int) -> bool:
        return False


MODELS.register(linalg.Softmax)(_Overwriting)


@MODELS.register(linalg.Pack)
class _Pack(_Overwriting):
    def rewrite(self, op: linalg.Pack, rewriter: BufferRewriter) -> None:
        tiles = as_values(op.inner_tiles)
        limits = as_values(size_of(op.source, dim) for dim in op.inner_dims_pos if op.padding_value)

        def element(packed: Sequence[Value]) -> Value:
            plain = [packed[op.outer_order.index(dim)] for dim in range(op.source.type.rank)]
            for dim, tile, inner in zip(op.inner_dims_pos, tiles, packed[len(plain) :], strict=True):
                plain[dim] = plain[dim] * tile + inner
            if op.padding_value is None or not limits:
                return emit(memref.Load(op.source, plain))
            tests = [compare("ult", plain[dim], limit) for dim, limit in zip(op.inner_dims_pos, limits, strict=True)]
            choice = insert(scf.If.build(all_of(tests), [op.padding_value.type]))
            with within(choice.regions[0].entry):
                insert(scf.Yield([emit(memref.Load(op.source, plain))]))
            with within(choice.regions[1].entry):
                insert(scf.Yield([op.padding_value]))
            return choice.results[0]

        tabulate(op.dest, element)
        rewriter.replace(op.dest)


@MODELS.register(linalg.Unpack)
class _Unpack(_Overwriting):
    def rewrite(self, op: linalg.Unpack, rewriter: BufferRewriter) -> None:
        tiles = as_values(op.inner_tiles)

        def element(plain: Sequence[Value]) -> Value:
            outer: list[MixedIndex] = list(plain)
            inner = []
            for dim, tile in zip(op.inner_dims_pos, tiles, strict=True):
                outer[dim] = quotient(plain[dim], tile)
                inner.append(remainder(plain[dim], tile))
            return emit(memref.Load(op.source, as_values([*(outer[dim] for dim in op.outer_order), *inner])))

        tabulate(op.dest, element)
        rewriter.replace(op.dest)
