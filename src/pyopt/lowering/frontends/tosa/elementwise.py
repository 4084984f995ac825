"""The ops that work on each element by itself. Quantized integers are computed in 64 bits."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

from pyopt import ir
from pyopt.dialects import arith, math, tosa
from pyopt.dialects.common.inference import number_kind, width_of
from pyopt.dialects.tosa.elementwise import Elementwise, MindsNaN
from pyopt.ir import Type, Value
from pyopt.lowering.frontends.common.functions import compute
from pyopt.lowering.frontends.common.numbers import (
    bounds_of,
    comparison,
    convert,
    index_of,
    literal,
    number,
    retyped,
    signless,
)
from pyopt.lowering.frontends.driver import lowers
from pyopt.rewrite.emit.arithmetic import compare, constant, emit, known, maximum, minimum, select, sizes_of
from pyopt.rewrite.emit.structured import broadcast, elementwise
from pyopt.rewrite.emit.tensors import Tensor, element_at, reshape

_FORMULA_NAMES = {
    "bitwise_and": "and", "bitwise_not": "not", "bitwise_or": "or", "bitwise_xor": "xor", "clz": "count_leading_zeros",
    "cos": "cosine", "exp": "exponential", "intdiv": "divide", "logical_and": "and", "logical_left_shift": "shift_left",
    "logical_not": "not", "logical_or": "or", "logical_right_shift": "shift_right_logical", "logical_xor": "xor",
    "pow": "power", "sigmoid": "logistic", "sin": "sine", "sub": "subtract",
}  # fmt: skip
"""Where they differ from those of `stablehlo`."""


def _apply(op: Elementwise, function: Callable[..., Value]) -> Tensor:
    """A dynamic size may be 1 at run time, and is then broadcast too."""
    operands: Sequence[Tensor] = op.operands[: op.arity]
    columns = (
        [size for size in dict.fromkeys(column) if size != 1] or [1]
        for column in zip(*map(sizes_of, operands), strict=True)
    )
    sizes = [
        next((size for size in column if isinstance(size, int)), None) or reduce(_broadcast_size, column)
        for column in columns
    ]

    def spread(operand: Tensor) -> Tensor:
        wanted = [1 if own == 1 else size for own, size in zip(operand.type.shape, sizes, strict=True)]
        return broadcast(operand, range(len(sizes)), wanted)

    return elementwise(function, *map(spread, operands))


def _broadcast_size(first: ir.MixedIndex, second: ir.MixedIndex) -> Value:
    return select(compare("eq", first, 1), second, first)


@lowers(Elementwise)
def _by_name(op: Elementwise) -> Tensor:
    stem = op.name.removeprefix("tosa.")
    return _apply(op, partial(compute, _FORMULA_NAMES.get(stem, stem)))


def extremum(op: MindsNaN, greatest: bool) -> Callable[[Value, Value], Value]:
    if op.ignores_nan:
        return lambda a, b: emit((arith.MaxNumF if greatest else arith.MinNumF)(a, b))
    return partial(compute, "maximum" if greatest else "minimum")


lowers(tosa.Const)(literal)
lowers(tosa.Identity)(lambda op: op.input)
lowers(tosa.Reciprocal)(lambda op: _apply(op, lambda x: 1 / x))
lowers(tosa.Select)(lambda op: _apply(op, select))
lowers(tosa.Equal)(lambda op: _apply(op, partial(comparison, "EQ")))
lowers(tosa.Greater)(lambda op: _apply(op, partial(comparison, "GT")))
lowers(tosa.GreaterEqual)(lambda op: _apply(op, partial(comparison, "GE")))
lowers(tosa.Maximum, tosa.Minimum)(lambda op: _apply(op, extremum(op, isinstance(op, tosa.Maximum))))


@lowers(tosa.Clamp)
def _clamp(op: tosa.Clamp) -> Tensor:
    low, high = (number(bound.value, op.input.type.element) for bound in (op.min_val, op.max_val))
    return _apply(op, lambda x: extremum(op, False)(extremum(op, True)(x, low), high))


@lowers(tosa.Cast)
def _cast(op: tosa.Cast) -> Tensor:
    rounds = number_kind(op.input.type) == "f" and number_kind(op.output.type) in "iu"
    return _apply(op, lambda x: convert(emit(math.RoundEven(x)) if rounds else x, op.output.type.element))


def wide(source: Value) -> Value:
    """A scalar, or the one element of a parameter, in 64 bits."""
    return convert(element_at(source, [0]) if isinstance(source.type, ir.TensorType) else source, ir.I64)


def saturated(value: Value, type: Type) -> Value:
    low, high = bounds_of(type)
    return convert(minimum(maximum(value, low), high) if width_of(type) < 64 else value, type)


def scaled(value: Value, multiplier: Value, shift: Value, rounding_mode: str = "") -> Value:
    """Rounds half up. DOUBLE_ROUND first rounds at bit 31, away from zero."""
    total = value * multiplier + (1 << shift >> 1)
    if rounding_mode == "DOUBLE_ROUND":
        total += select(
            compare("sgt", shift, 31), select(compare("sge", value, 0), constant(1 << 30, ir.I64), -1 << 30), 0
        )
    return total >> shift


@lowers(tosa.ApplyScale)
def _apply_scale(op: tosa.ApplyScale) -> Value:
    return convert(scaled(wide(op.value), wide(op.multiplier), wide(op.shift), op.rounding_mode), op.output.type)


@lowers(tosa.Negate)
def _negate(op: tosa.Negate) -> Tensor:
    if number_kind(op.input.type) == "f":
        return _apply(op, operator.neg)
    center = wide(op.input_zp) + wide(op.output_zp)
    return _apply(op, lambda x: saturated(center - wide(x), x.type))


@lowers(tosa.Mul)
def _mul(op: tosa.Mul) -> Tensor:
    type = op.output.type.element
    if number_kind(type) == "f" or known(element_at(op.shift, [0])) == 0:
        return _apply(op, lambda a, b: compute("multiply", convert(a, type), convert(b, type)))
    shift = wide(op.shift)
    return _apply(op, lambda a, b: convert(scaled(wide(a), wide(b), shift), type))


@lowers(tosa.ArithmeticRightShift)
def _shift(op: tosa.ArithmeticRightShift) -> Tensor:
    def shifted(a: Value, b: Value) -> Value:
        shift, amount = partial(compute, "shift_right_arithmetic", signless(a)), signless(b)
        result = (
            shift(amount) + select(compare("sgt", amount, 0), shift(amount - 1) & 1, 0) if op.round else shift(amount)
        )
        return retyped(result, a.type)

    return _apply(op, shifted)


@lowers(tosa.Table)
def _table(op: tosa.Table) -> Tensor:
    def interpolated(x: Value) -> Value:
        at, fraction = index_of(x >> 7) + 256, convert(x & 127, ir.I32)
        base, following = (convert(element_at(op.table, [each]), ir.I32) for each in (at, at + 1))
        return (base << 7) + (following - base) * fraction

    return _apply(
        op, interpolated if op.input.type.element is ir.I16 else lambda x: element_at(op.table, [index_of(x) + 128])
    )


@lowers(tosa.Rescale)
def _rescale(op: tosa.Rescale) -> Tensor:
    def read_as(value: Tensor, is_unsigned: bool) -> Type:
        return ir.IntegerType(width_of(value.type.element), "u") if is_unsigned else value.type.element

    source, target = read_as(op.input, op.input_unsigned), read_as(op.output, op.output_unsigned)
    input_zp, output_zp = (
        wide(retyped(element_at(each, [0]), type)) for each, type in ((op.input_zp, source), (op.output_zp, target))
    )

    def rescaled(x: Value, multiplier: Value, shift: Value) -> Value:
        value = scaled(
            wide(retyped(x, source)) - input_zp, wide(multiplier), wide(shift), op.rounding_mode if op.scale32 else ""
        )
        return retyped(saturated(value + output_zp, target), op.output.type.element)

    return elementwise(
        rescaled, op.input, *(each if op.per_channel else reshape(each, []) for each in (op.multiplier, op.shift))
    )
