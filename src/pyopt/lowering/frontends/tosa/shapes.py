"""The ops that move elements, and control flow and variables."""

from __future__ import annotations

import operator
from functools import reduce

from pyopt.dialects import ml_program, tosa
from pyopt.dialects.common.inference import number_kind
from pyopt.dialects.tosa.shapes import Resampling
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.frontends.common.addressing import clamped, gather, scatter
from pyopt.lowering.frontends.common.control import if_else, loop
from pyopt.lowering.frontends.common.numbers import at_least_single, convert, number
from pyopt.lowering.frontends.driver import lowers
from pyopt.rewrite.emit.arithmetic import as_value, compare, insert, product, quotient, select, sizes_of
from pyopt.rewrite.emit.structured import broadcast, generate, reverse
from pyopt.rewrite.emit.tensors import Tensor, concatenate, element_at, pad, reshape, slice_of, transpose

lowers(tosa.Concat)(lambda op: concatenate(op.inputs, op.along))
lowers(tosa.Reverse)(lambda op: reverse(op.input, [op.axis]))
lowers(tosa.Transpose)(lambda op: transpose(op.input, op.permutation))
lowers(tosa.Gather)(
    lambda op: gather(op.addressing, op.values, op.indices, [1, 1, sizes_of(op.values)[2]], clamps=False)
)
lowers(tosa.Scatter)(
    lambda op: scatter(op.addressing, lambda _, new: [new], [op.values], op.indices, [op.input], drops=False)
)
lowers(tosa.CondIf)(if_else)
lowers(tosa.WhileLoop)(loop)
lowers(tosa.Variable)(lambda op: insert(ml_program.Global(op.sym_name, op.type, op.value, True, "private")).results)
lowers(tosa.VariableRead)(lambda op: insert(ml_program.GlobalLoad(op.global_name, op.result.type)).results)
lowers(tosa.VariableWrite)(lambda op: insert(ml_program.GlobalStore(op.global_name, op.value)).results)


@lowers(tosa.Pad)
def _pad(op: tosa.Pad) -> Tensor:
    amounts = op.sizes(op.padding)
    return pad(op.input, element_at(op.pad_const, [0]), amounts[::2], amounts[1::2])


@lowers(tosa.Reshape)
def _reshape(op: tosa.Reshape) -> Tensor:
    sizes = op.sizes(op.shape)
    return reshape(
        op.input, [size if size >= 0 else quotient(product(sizes_of(op.input)), -product(sizes)) for size in sizes]
    )


@lowers(tosa.Slice)
def _slice(op: tosa.Slice) -> Tensor:
    starts = op.sizes(op.start)
    ranges = zip(starts, op.sizes(op.size), sizes_of(op.input), strict=True)
    return slice_of(op.input, starts, [extent - start if size < 0 else size for start, size, extent in ranges])


@lowers(tosa.Tile)
def _tile(op: tosa.Tile) -> Tensor:
    pairs = list(zip(op.sizes(op.multiples), sizes_of(op.input), strict=True))
    repeated = broadcast(op.input, range(1, 2 * len(pairs), 2), [size for pair in pairs for size in pair])
    return reshape(repeated, [count * size for count, size in pairs])


@lowers(tosa.Resize)
def _resize(op: tosa.Resize) -> Tensor:
    (batch, *extents, channels), element = sizes_of(op.input), op.output.type.element
    type, axes = at_least_single(element), list(zip(extents, op.resamplings, strict=True))

    def taps(at: Value, extent: MixedIndex, each: Resampling) -> list[tuple[MixedIndex, Value]]:
        """The inputs that an output is made of along one dimension, each with its weight."""
        place = as_value(at * each.denominator) + each.offset
        before, rest = place // each.numerator, place % each.numerator
        if op.mode == "NEAREST_NEIGHBOR":
            return [
                (
                    clamped(select(compare("sge", rest + rest, each.numerator), before + 1, before), 1, extent),
                    number(1, type),
                )
            ]
        weights = [convert(share, type) for share in (each.numerator - rest, rest)]
        weights = [weight / each.numerator for weight in weights] if number_kind(type) == "f" else weights
        return [(clamped(before + step, 1, extent), weight) for step, weight in enumerate(weights)]

    def sample(n: Value, y: Value, x: Value, c: Value) -> Value:
        rows, columns = taps(y, *axes[0]), taps(x, *axes[1])
        terms = [convert(element_at(op.input, [n, i, j, c]), type) * (u * v) for i, u in rows for j, v in columns]
        return convert(reduce(operator.add, terms), element)

    sizes = (
        ((extent - 1) * each.numerator - each.offset + each.border) // each.denominator + 1 for extent, each in axes
    )
    return generate([batch, *sizes, channels], sample)
