"""Models for the `linalg` dialect."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from pyopt import ir
from pyopt.bufferize.models._elements import tabulate
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.destination import DestinationModel, tied_result
from pyopt.bufferize.one_shot.interface import MODELS, WHOLE, Access, tensors
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.dialects import arith, linalg, memref, scf
from pyopt.ir import Builder, Value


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
    """Not so for a diagonal or a stride, nor if a loop that the output ignores may have no iterations."""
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
        tiles = [rewriter.index(tile) for tile in op.inner_tiles]
        limits = [rewriter.index(rewriter.size(op.source, dim)) for dim in op.inner_dims_pos if op.padding_value]

        def element(builder: Builder, packed: Sequence[Value]) -> Value:
            plain = [packed[op.outer_order.index(dim)] for dim in range(op.source.type.rank)]
            for dim, tile, within in zip(op.inner_dims_pos, tiles, packed[len(plain) :], strict=True):
                plain[dim] = builder.emit(arith.AddI(builder.emit(arith.MulI(plain[dim], tile)), within))
            if op.padding_value is None or not limits:
                return builder.emit(memref.Load(op.source, plain))
            tests = [
                builder.emit(arith.CmpI("ult", plain[d], n)) for d, n in zip(op.inner_dims_pos, limits, strict=True)
            ]
            inside = reduce(lambda a, b: builder.emit(arith.AndI(a, b)), tests)
            choice = builder.insert(scf.If.build(inside, [op.padding_value.type]))
            then, otherwise = (builder.at(region.entry) for region in choice.regions)
            then.insert(scf.Yield([then.emit(memref.Load(op.source, plain))]))
            otherwise.insert(scf.Yield([op.padding_value]))
            return choice.results[0]

        tabulate(rewriter, op.dest, element)
        rewriter.replace(op.dest)


@MODELS.register(linalg.Unpack)
class _Unpack(_Overwriting):
    def rewrite(self, op: linalg.Unpack, rewriter: BufferRewriter) -> None:
        tiles = [rewriter.index(tile) for tile in op.inner_tiles]

        def element(builder: Builder, plain: Sequence[Value]) -> Value:
            outer, inner = list(plain), []
            for dim, tile in zip(op.inner_dims_pos, tiles, strict=True):
                outer[dim] = builder.emit(arith.DivUI(plain[dim], tile))
                inner.append(builder.emit(arith.RemUI(plain[dim], tile)))
            return builder.emit(memref.Load(op.source, [*(outer[dim] for dim in op.outer_order), *inner]))

        tabulate(rewriter, op.dest, element)
        rewriter.replace(op.dest)
