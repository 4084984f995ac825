"""The `tosa` dialect, from its specification."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import tosa
from pyopt.dialects.common.inference import number_kind, other_dims, width_of
from pyopt.dialects.common.windows import Window
from pyopt.dialects.tosa import elementwise, reductions
from pyopt.interpreter import Closure, Machine, evaluates
from pyopt.interpreter.ops.common import addressing, variables
from pyopt.interpreter.ops.common.combining import reduce_last
from pyopt.interpreter.ops.common.inferred import computes, run_loop
from pyopt.interpreter.ops.common.sliding import convolve, flat_windows, padded
from pyopt.interpreter.rules.arrays import apply_rule, converted, maximum, minimum, widened
from pyopt.interpreter.rules.complexes import from_parts
from pyopt.interpreter.values.constants import constant
from pyopt.interpreter.values.poison import Shaped, defined
from pyopt.runtime.numbers import Array, dtype_of, integer_range, wrap

_RULE_NAMES = {
    "abs": "abs", "add": "add", "bitwise_and": "and", "bitwise_not": "not", "bitwise_or": "or", "bitwise_xor": "xor",
    "ceil": "ceil", "clz": "count_leading_zeros", "cos": "cosine", "erf": "erf", "exp": "exponential", "floor": "floor",
    "intdiv": "divide", "log": "log", "logical_and": "and", "logical_left_shift": "shift_left", "logical_not": "not",
    "logical_or": "or", "logical_right_shift": "shift_right_logical", "logical_xor": "xor", "pow": "power",
    "rsqrt": "rsqrt", "sigmoid": "logistic", "sin": "sine", "sub": "subtract", "tanh": "tanh",
}  # fmt: skip


@computes(*(f"tosa.{name}" for name in _RULE_NAMES))
def _by_name(op: ir.Op, *operands: Array) -> Array:
    return apply_rule(_RULE_NAMES[op.name.removeprefix("tosa.")], op.operands[0].type, *operands)


computes(tosa.Const)(lambda op: constant(op.value))
evaluates(tosa.ConstShape)(lambda: np.zeros(()))  # its users read the attribute
computes(tosa.Identity)(lambda op, input: input)
computes(tosa.Reciprocal)(lambda op, input: 1 / widened(input))
computes(tosa.Equal)(lambda op, a, b: widened(a) == widened(b))
computes(tosa.Greater)(lambda op, a, b: widened(a) > widened(b))
computes(tosa.GreaterEqual)(lambda op, a, b: widened(a) >= widened(b))
computes(tosa.Select)(lambda op, *operands: np.where(*operands))


def _extremum(op: elementwise.MindsNaN, greatest: bool) -> Callable[[Array, Array], Array]:
    def choose(a: Array, b: Array) -> Array:
        a, b = widened(a), widened(b)
        chosen = (maximum if greatest else minimum)(a, b)
        return np.where(np.isnan(a), b, np.where(np.isnan(b), a, chosen)) if op.ignores_nan else chosen

    return choose


computes(tosa.Maximum, tosa.Minimum)(lambda op, a, b: _extremum(op, isinstance(op, tosa.Maximum))(a, b))


@computes(tosa.Clamp)
def _clamp(op: tosa.Clamp, input: Array) -> Array:
    low, high = (np.array(bound.value, input.dtype) for bound in (op.min_val, op.max_val))
    return _extremum(op, greatest=False)(_extremum(op, greatest=True)(input, low), high)


@computes(tosa.Cast)
def _cast(op: tosa.Cast, input: Array) -> Array:
    rounds = number_kind(op.input.type) == "f" and number_kind(op.output.type) in "iu"
    return converted(np.asarray(np.rint(widened(input))) if rounds else input, op.output.type.element)


# Quantized integers.


def _centered(array: Array, zero_point: Array) -> Array:
    return array.astype(np.int64) - zero_point.item() if array.dtype.kind in "biu" else widened(array)


def _saturated(array: Array, type: ir.Type) -> Array:
    assert isinstance(type, ir.IntegerType)
    return array if type.width > 63 else np.clip(array, *integer_range(type))


def _scaled(value: Any, multiplier: Any, shift: Any, rounding_mode: str = "") -> Any:
    """Rounds half up. DOUBLE_ROUND first rounds at bit 31, away from zero."""
    nudge = np.where(shift > 31, np.where(value >= 0, 1 << 30, -1 << 30), 0) if rounding_mode == "DOUBLE_ROUND" else 0
    return (value * multiplier + (1 << shift >> 1) + nudge) >> shift


@evaluates(tosa.ApplyScale)
def _apply_scale(op: tosa.ApplyScale, value: int, multiplier: int, shift: int) -> int:
    return wrap(int(_scaled(np.int64(value), np.int64(multiplier), np.int64(shift), op.rounding_mode)), op.output.type)


@computes(tosa.Negate)
def _negate(op: tosa.Negate, input: Array, input_zp: Array, output_zp: Array) -> Array:
    if number_kind(op.input.type) == "f":
        return -widened(input)
    return _saturated(output_zp.item() - _centered(input, input_zp), op.output.type.element)


@computes(tosa.Mul)
def _mul(op: tosa.Mul, a: Array, b: Array, shift: Array) -> Any:
    if number_kind(op.lhs.type) == "f":
        return widened(a) * widened(b)
    return _scaled(a.astype(np.int64), b.astype(np.int64), np.int64(shift.item()))


@computes(tosa.ArithmeticRightShift)
def _shift(op: tosa.ArithmeticRightShift, a: Array, b: Array) -> Array:
    shifted = partial(apply_rule, "shift_right_arithmetic", op.lhs.type, a)
    return shifted(b) + np.where((b > 0) & op.round, shifted(b - 1) & 1, 0).astype(np.int8)


@computes(tosa.Table)
def _table(op: tosa.Table, input: Array, table: Array) -> Array:
    wide, entries = input.astype(np.int64), table.astype(np.int64)
    if op.input.type.element is ir.I8:
        return entries[wide + 128]
    at, fraction = np.divmod(wide + 32768, 128)
    return np.asarray(entries[at] * (128 - fraction) + entries[at + 1] * fraction)


@computes(tosa.Rescale)
def _rescale(
    op: tosa.Rescale, input: Array, multiplier: Array, shift: Array, input_zp: Array, output_zp: Array
) -> Array:
    source, target = (
        ir.IntegerType(width_of(value.type.element), "u" if is_unsigned or number_kind(value.type) == "u" else "")
        for value, is_unsigned in ((op.input, op.input_unsigned), (op.output, op.output_unsigned))
    )
    value = _centered(converted(input, source), converted(input_zp, source))
    scaled = _scaled(value, multiplier.astype(np.int64), shift.astype(np.int64), op.rounding_mode if op.scale32 else "")
    return _saturated(scaled + converted(output_zp, target).item(), target).reshape(input.shape)


# Moving elements.

computes(tosa.Concat)(lambda op, *inputs: np.concatenate(inputs, op.along))
computes(tosa.Transpose)(lambda op, input: input.transpose(op.permutation))
computes(tosa.Reverse)(lambda op, input: np.flip(input, op.axis))
computes(tosa.Reshape)(lambda op, input, shape: input.reshape(op.sizes(op.shape)))
computes(tosa.Tile)(lambda op, input, multiples: np.tile(input, op.sizes(op.multiples)))


@computes(tosa.Pad)
def _pad(op: tosa.Pad, input: Array, _: Array, value: Array) -> Array:
    amounts = op.sizes(op.padding)
    return padded(input, value[0], [Window(1, *pair) for pair in zip(amounts[::2], amounts[1::2], strict=True)])


@computes(tosa.Slice)
def _slice(op: tosa.Slice, input: Array, *_: Array) -> Array:
    ranges = zip(op.sizes(op.start), op.sizes(op.size), strict=True)
    return input[tuple(slice(start, None if size < 0 else start + size) for start, size in ranges)]


@computes(tosa.Gather)
def _gather(op: tosa.Gather, values: Array, indices: Array) -> Array:
    return addressing.gather(op.addressing, values, indices, (1, 1, values.shape[2]), "fault")


@computes(tosa.Scatter)
def _scatter(op: tosa.Scatter, values: Array, indices: Array, input: Array) -> list[Array]:
    return addressing.scatter(op.addressing, lambda _, new: [new], [values], indices, [input], "fault")


@computes(tosa.Resize)
def _resize(op: tosa.Resize, input: Array, *_: Array) -> Array:
    shape, is_float = op.infer(input.shape), number_kind(op.input.type) == "f"
    result = widened(input) if is_float else input.astype(np.int64)
    for axis, each in enumerate(op.resamplings, 1):
        before, rest = np.divmod(np.arange(shape[axis] or 0) * each.denominator + each.offset, each.numerator)
        if op.mode == "NEAREST_NEIGHBOR":
            result = result.take(before + (2 * rest >= each.numerator), axis, mode="clip")
            continue
        first, second = (result.take(at, axis, mode="clip") for at in (before, before + 1))
        weight = np.expand_dims(rest, other_dims(4, [axis]))
        result = first * (each.numerator - weight) + second * weight
        result = result / each.numerator if is_float else result
    return result


# Reductions and products.

_REDUCERS = {"all": np.all, "any": np.any, "product": np.prod, "sum": np.sum}


@computes(*(f"tosa.reduce_{name}" for name in _REDUCERS))
def _reduce(op: reductions.Reduction, input: Array) -> Any:
    return _REDUCERS[op.name.removeprefix("tosa.reduce_")](widened(input), op.axis, keepdims=True)  # type: ignore[operator]


def _neutral(op: elementwise.MindsNaN, greatest: bool) -> Array:
    """What every number beats."""
    element = ir.element_of(op.operands[0].type)
    if isinstance(element, ir.IntegerType):
        return np.array(integer_range(element)[not greatest], dtype_of(element))
    return np.array(np.nan if op.ignores_nan else -np.inf if greatest else np.inf)


def _extremes(op: elementwise.MindsNaN, rows: Array, greatest: bool) -> Array:
    choose = _extremum(op, greatest)
    return reduce_last(lambda a, b: [choose(a, b)], [widened(rows)], [_neutral(op, greatest)])[0]


@computes(tosa.ReduceMax, tosa.ReduceMin)
def _reduce_extremum(op: tosa.ReduceMax, input: Array) -> Array:
    return np.expand_dims(_extremes(op, np.moveaxis(input, op.axis, -1), isinstance(op, tosa.ReduceMax)), op.axis)


@computes(tosa.MaxPool2D)
def _max_pool(op: tosa.MaxPool2D, input: Array) -> Array:
    return _extremes(op, flat_windows(widened(input), _neutral(op, True), op.window_dimensions, op.windows), True)


@computes(tosa.ArgMax)
def _argmax(op: tosa.ArgMax, input: Array) -> Any:
    rows = widened(np.moveaxis(input, op.axis, -1))
    best = _extremes(op, rows, greatest=True)[..., None]
    return np.argmax((rows == best) | ((rows != rows) & (best != best)), -1)


@computes(tosa.AvgPool2D)
def _average_pool(op: tosa.AvgPool2D, input: Array, input_zp: Array, output_zp: Array) -> Any:
    ones = np.ones((1, *input.shape[1:3], 1), np.int64)
    total, count = (
        flat_windows(each, 0, op.window_dimensions, op.windows).sum(-1) for each in (_centered(input, input_zp), ones)
    )
    if total.dtype.kind == "f":
        return total / count
    bits = np.ceil(np.log2(count)).astype(np.int64)
    average = _scaled(total, ((1 << 30) + 1 << bits) // count, 30 + bits)
    return _saturated(average + output_zp.item(), op.output.type.element)


computes(tosa.MatMul)(lambda op, a, b, a_zp, b_zp: _centered(a, a_zp) @ _centered(b, b_zp))


@computes(reductions.Convolving)
def _convolve(op: reductions.Convolving, input: Array, weight: Array, bias: Array, *zero_points: Array) -> Any:
    kernel = _centered(weight, zero_points[1]).reshape(op.kernel_shape(weight.shape))
    return convolve(_centered(input, zero_points[0]), kernel, op.convolution(weight.shape)) + widened(bias)


@computes(tosa.Fft2D, tosa.Rfft2D)
def _fourier(op: tosa.Fft2D, *parts: Array) -> list[Array]:
    if len(parts) == 1:
        spectrum = np.fft.rfft2(widened(parts[0]))
    else:
        signal = from_parts(*map(widened, parts))
        spectrum = np.fft.ifft2(signal, norm="forward") if op.inverse else np.fft.fft2(signal)
    return [spectrum.real, spectrum.imag]


# Control flow and variables.

evaluates(tosa.WhileLoop)(run_loop)


@evaluates(tosa.CondIf)
def _if(condition: Shaped, inputs: Sequence[Shaped], then_graph: Closure, else_graph: Closure) -> Sequence[Any]:
    return (then_graph if defined(condition).item() else else_graph)(*inputs)


@evaluates(tosa.VariableRead)
def _read(machine: Machine, op: tosa.VariableRead) -> Any:
    return variables.load(machine, op, machine.symbols.require(op, op.global_name, tosa.Variable))


@evaluates(tosa.VariableWrite)
def _write(machine: Machine, op: tosa.VariableWrite, value: Shaped) -> tuple[()]:
    return variables.store(machine, op, machine.symbols.require(op, op.global_name, tosa.Variable), value)
