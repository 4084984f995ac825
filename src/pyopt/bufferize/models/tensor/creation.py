"""The ops that make a new tensor, and so allocate."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, product

from pyopt import ir
from pyopt.bufferize.explain.explanations import Reason
from pyopt.bufferize.models._elements import convert_elements, tabulate
from pyopt.bufferize.one_shot.buffer_types import BufferTypes
from pyopt.bufferize.one_shot.interface import MODELS, BufferType, Model
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.dialects import arith, bufferization, builtin, linalg, memref, tensor
from pyopt.ir import MixedIndex, Value
from pyopt.ir.graph.operators import current_builder
from pyopt.rewrite.emit.arithmetic import as_values, emit, insert, size_of, sizes_of

_EMPTY = Reason("requested", "tensor.empty asks for one", "use a tensor that is no longer needed as the destination")
_ASSEMBLED = Reason(
    "new-tensor", "it becomes part of a larger tensor", "compute it with a slice of that tensor as its destination"
)


@MODELS.register(tensor.Empty)
class _Empty(Model):
    def is_defined(self, op: tensor.Empty, result: Value) -> bool:
        return False

    def rewrite(self, op: tensor.Empty, rewriter: BufferRewriter) -> None:
        if op.result.uses:
            rewriter.replace(rewriter.allocate_result(op.dynamic_sizes, _EMPTY))
        else:
            op.erase()


@MODELS.register(tensor.Splat)
class _Splat(Model):
    def rewrite(self, op: tensor.Splat, rewriter: BufferRewriter) -> None:
        rewriter.replace(tabulate(_destination(op, op.dynamic_sizes, rewriter), lambda indices: op.input))


@MODELS.register(tensor.FromElements)
class _FromElements(Model):
    def rewrite(self, op: tensor.FromElements, rewriter: BufferRewriter) -> None:
        buffer, shape = rewriter.allocate_result(), op.result.type.static_shape
        numbers = as_values(range(max(shape, default=0) if op.elements else 0))
        for element, indices in zip(op.elements, product(*(numbers[:size] for size in shape)), strict=True):
            insert(memref.Store(element, buffer, indices))
        rewriter.replace(buffer)


@MODELS.register(tensor.Generate)
class _Generate(Model):
    def rewrite(self, op: tensor.Generate, rewriter: BufferRewriter) -> None:
        rewriter.replace(_fill_from(op.body.entry, _destination(op, op.dynamic_extents, rewriter)))


def _destination(op: ir.Op, dynamic_sizes: Sequence[Value], rewriter: BufferRewriter) -> Value:
    """A new buffer for a `linalg` op to fill. If the filter leaves those on tensors, it is a tensor too."""
    buffer, chosen = rewriter.allocate_result(dynamic_sizes), rewriter.context.options.dialect_filter
    if not chosen or "linalg" in chosen:
        return buffer
    return emit(bufferization.ToTensor(buffer, op.results[0].type, restrict=True, writable=True))


@MODELS.register(tensor.Bitcast)
class _Bitcast(Model):
    def rewrite(self, op: tensor.Bitcast, rewriter: BufferRewriter) -> None:
        rewriter.replace(convert_elements(_bitcast, rewriter))


def _bitcast(value: Value, type: ir.Type) -> Value:
    """`arith` takes only signless integers, so the sign is dropped before and put on afterwards."""

    def signless(type: ir.Type) -> ir.Type:
        return ir.IntegerType(type.width) if isinstance(type, ir.IntegerType) else type

    def retyped(value: Value, type: ir.Type) -> Value:
        return value if value.type is type else emit(builtin.UnrealizedConversionCast([value], [type]))

    return retyped(emit(arith.Bitcast(retyped(value, signless(value.type)), signless(type))), type)


class _Assembling(Model):
    def buffer_type(self, op: ir.Op, value: Value, types: BufferTypes) -> BufferType:
        return types.fresh(value, beside=op.operands[0])


@MODELS.register(tensor.Pad)
class _Pad(_Assembling):
    def rewrite(self, op: tensor.Pad, rewriter: BufferRewriter) -> None:
        if negative := [amount for amount in (*op.low, *op.high) if isinstance(amount, int) and amount < 0]:
            raise op.error(f"cannot pad by the negative amount {negative[0]}; take a slice instead")
        sizes = sizes_of(op.source)
        totals = [sizes[dim] + (op.low[dim] + op.high[dim]) for dim in op.result.type.dynamic_dims]
        buffer = rewriter.allocate_result(as_values(totals))
        if any(amount != 0 for amount in (*op.low, *op.high)):
            _fill_from(op.body.entry, buffer)
        _place(rewriter, 0, buffer, op.low, sizes)
        rewriter.replace(buffer)


@MODELS.register(tensor.Concat)
class _Concat(_Assembling):
    def rewrite(self, op: tensor.Concat, rewriter: BufferRewriter) -> None:
        shape = op.result.type.shape
        pieces = [
            [size_of(piece, dim) if dim == op.dim or size is None else size for dim, size in enumerate(shape)]
            for piece in op.inputs
        ]
        starts = [0, *accumulate(sizes[op.dim] for sizes in pieces)]
        totals = [starts[-1] if dim == op.dim else pieces[0][dim] for dim in op.result.type.dynamic_dims]
        buffer = rewriter.allocate_result(as_values(totals))
        for index, sizes in enumerate(pieces):
            _place(rewriter, index, buffer, [starts[index] if dim == op.dim else 0 for dim in range(len(shape))], sizes)
        rewriter.replace(buffer)


def _place(
    rewriter: BufferRewriter, index: int, buffer: Value, offsets: Sequence[MixedIndex], sizes: Sequence[MixedIndex]
) -> None:
    """Copy an operand into a box of `buffer`."""
    shape = rewriter.types.ranked(buffer).shape
    # The verifier refuses a static offset at the very end, which only an empty box can have.
    starts = [rewriter.index(at) if at == size else at for at, size in zip(offsets, shape, strict=True)]
    ones = [1] * len(shape)
    type = memref.subview_type(rewriter.types.ranked(buffer), starts, sizes, ones)
    rewriter.copy_operand(index, emit(memref.SubView(buffer, starts, sizes, ones, type)), _ASSEMBLED)


def _fill_from(body: ir.Block, buffer: Value) -> Value:
    """As `tabulate`, with what `body` yields."""
    (element,) = body.terminator.operands
    if body.first is body.last and element not in body.arguments and ir.element_of(element.type) is element.type:
        return next(iter(insert(linalg.Fill([element], [buffer])).results), buffer)

    def inline(indices: Sequence[Value]) -> Value:
        for argument, index in zip(body.arguments, indices, strict=True):
            argument.replace_uses(index)
        for op in list(body)[:-1]:
            op.move_to(current_builder().block)
        return body.terminator.operands[0]

    return tabulate(buffer, inline)
