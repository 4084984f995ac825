"""The folding builder: formulas on values and Python numbers become `arith` ops at the insertion point.

    with emitter:
        end = column + width + minimum(first, width - share)

What is known stays a Python number, an identity such as `x + 0` or `x * 1` emits nothing, and constants are folded.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeVar, cast, overload

from pyopt import ir
from pyopt.analysis.bounds import Size, ValueBounds
from pyopt.dialects import arith, memref, tensor
from pyopt.ir import INDEX, Builder, MixedIndex, Op, Type, Value
from pyopt.ir.diagnostics import counted
from pyopt.ir.graph.operators import current_builder
from pyopt.rewrite.folding import constant_of, fold, scalar_of

_O = TypeVar("_O", bound=Op)


class _Operation(NamedTuple):
    on_numbers: Callable[..., Any]
    on_integers: type[Op] | None
    on_floats: type[Op] | None = None
    identity: int | None = None
    """As the right operand, for integers. Floats have none: -0.0 + 0 is not -0.0."""
    commutes: bool = False


_OPERATIONS = {
    "+": _Operation(operator.add, arith.AddI, arith.AddF, 0, commutes=True),
    "-": _Operation(operator.sub, arith.SubI, arith.SubF, 0),
    "*": _Operation(operator.mul, arith.MulI, arith.MulF, 1, commutes=True),
    "/": _Operation(operator.truediv, None, arith.DivF),
    "//": _Operation(operator.floordiv, arith.FloorDivSI, identity=1),
    "&": _Operation(operator.and_, arith.AndI, identity=-1, commutes=True),
    "|": _Operation(operator.or_, arith.OrI, identity=0, commutes=True),
    "^": _Operation(operator.xor, arith.XOrI, identity=0, commutes=True),
    "<<": _Operation(operator.lshift, arith.ShLI, identity=0),
    ">>": _Operation(operator.rshift, arith.ShRSI, identity=0),
    "neg": _Operation(operator.neg, None, arith.NegF),
    "quotient": _Operation(operator.floordiv, arith.DivUI, identity=1),
    "remainder": _Operation(operator.mod, arith.RemUI),
    "minimum": _Operation(min, arith.MinSI, arith.MinimumF),
    "maximum": _Operation(max, arith.MaxSI, arith.MaximumF),
}


def compute(builder: Builder, name: str, *operands: Any) -> Any:
    """What `Builder.compute` does, unless a builder has arithmetic of its own."""
    type = _type_among(operands)
    if type is None:
        return _OPERATIONS[name].on_numbers(*operands)
    on_floats = isinstance(ir.element_of(type), ir.FloatType)
    if name == "%" and not on_floats:
        dividend, divisor = operands
        return compute(builder, "-", dividend, compute(builder, "*", compute(builder, "//", *operands), divisor))
    if name == "neg" and not on_floats:
        return compute(builder, "-", 0, *operands)
    operation = _OPERATIONS.get(name)
    kind = None if operation is None else operation.on_floats if on_floats else operation.on_integers
    if operation is None or kind is None:
        raise TypeError(f"'{name}' does not apply to values of type {type}")
    if operation.commutes and not isinstance(operands[0], Value):
        operands = operands[::-1]
    if not on_floats and isinstance(operands[-1], int):
        if operands[-1] == operation.identity:
            return operands[0]
        if operands[-1] == 0 and name == "*" and type is INDEX:
            return 0
    return _emit_or_fold(builder, builder.counterpart(kind)(*_as_values(builder, operands, type)))


def _type_among(operands: Iterable[object]) -> Type | None:
    return next((operand.type for operand in operands if isinstance(operand, Value)), None)


def _as_values(builder: Builder, operands: Iterable[Value | float], type: Type) -> list[Value]:
    return [operand if isinstance(operand, Value) else _constant(builder, operand, type) for operand in operands]


def _constant(builder: Builder, number: Any, type: Type) -> Value:
    """A builder may share the constants that are numbers."""
    is_number = isinstance(number, int | float)
    return builder.constant(number, type) if is_number else builder.emit(arith.Constant.of(number, type))


def _emit_or_fold(builder: Builder, op: Op) -> Value:
    folded = fold(op) if all(map(constant_of, op.operands)) else None
    if folded and isinstance(folded[0], ir.Attribute) and isinstance(number := scalar_of(folded[0]), ir.IntegerAttr):
        type = op.results[0].type
        op.erase()
        return builder.constant(number.value, type)
    return builder.emit(op)


def new_constant(builder: Builder, number: float, type: Type) -> Value:
    """What `Builder.constant` does, unless a builder shares its constants."""
    return builder.emit(arith.Constant.of(number, type))


# At the insertion point.


def insert(op: _O) -> _O:
    return current_builder().insert(op)


def emit(op: Op) -> Value:
    """Insert an op that has one result, and return that result."""
    return current_builder().emit(op)


def apply(kind: type[Op], *operands: Value) -> Value:
    """Emit an op of `arith` that has no operator, or its counterpart in the dialect being built."""
    return emit(current_builder().counterpart(kind)(*operands))


def constant(number: Any, type: Type | None = None) -> Value:
    """As `arith.Constant.of`: a number or an array."""
    return _constant(current_builder(), number, arith.default_type(number) if type is None else ir.to_type(type))


def typed(given: Any, type: Type | None = None) -> Value:
    """A value as it is, and anything else as a constant."""
    return given if isinstance(given, Value) else constant(given, type)


def values_in(given: Any) -> Sequence[Any]:
    """What a Python function returned, as a sequence."""
    return () if given is None else given if isinstance(given, list | tuple) else [given]


def typed_like(given: Any, types: Sequence[Type], what: str) -> list[Value]:
    """What a Python function returned, where a value is due for each of `types`."""
    if len(given := values_in(given)) != len(types):
        raise TypeError(f"{what} must return {counted(len(types), 'value')}, not {len(given)}")
    return list(map(typed, given, types))


def unpacked(results: Sequence[Value]) -> Any:
    """As a Python function would return them."""
    return results[0] if len(results) == 1 else tuple(results) or None


def as_value(index: MixedIndex) -> Value:
    return constant(index) if isinstance(index, int) else index


def as_values(indices: Iterable[MixedIndex]) -> list[Value]:
    return list(map(as_value, indices))


def as_index(number: Value) -> Value:
    """A signed integer of any width, as an index."""
    return number if number.type is INDEX else emit(arith.IndexCast(number, INDEX))


def known(index: MixedIndex) -> MixedIndex:
    """An int in place of a constant."""
    number = arith.constant_integer(index)
    return index if number is None else number


def size_of(shaped: Value, dim: int) -> MixedIndex:
    """The size of a tensor or memref in one dimension."""
    assert isinstance(shaped.type, ir.ShapedType)
    if (size := shaped.type.shape[dim]) is not None:
        return size
    query = tensor.Dim if isinstance(shaped.type, ir.TensorType) else memref.Dim
    return emit(query(shaped, constant(dim)))


def emit_size(size: Size) -> MixedIndex:
    return size_of(*size) if isinstance(size, ir.DimSize) else size


def dynamic_sizes(shaped: Value) -> list[Value]:
    """The sizes that an allocation of the same type takes."""
    assert isinstance(shaped.type, ir.ShapedType)
    return as_values(size_of(shaped, dim) for dim in shaped.type.dynamic_dims)


def sizes_of(shaped: Value) -> list[MixedIndex]:
    """The sizes of a tensor or memref, each taken from where it was first stated."""
    assert isinstance(shaped.type, ir.ShapedType)
    bounds = ValueBounds()
    return [emit_size(bounds.origin(ir.DimSize(shaped, dim))) for dim in range(shaped.type.rank)]


@overload
def minimum(a: Value, b: Value | float) -> Value: ...
@overload
def minimum(a: MixedIndex, b: MixedIndex) -> MixedIndex: ...
def minimum(a: Any, b: Any) -> Any:
    """Of signed integers, or of floats, where a NaN wins."""
    return current_builder().compute("minimum", a, b)


@overload
def maximum(a: Value, b: Value | float) -> Value: ...
@overload
def maximum(a: MixedIndex, b: MixedIndex) -> MixedIndex: ...
def maximum(a: Any, b: Any) -> Any:
    return current_builder().compute("maximum", a, b)


def compare(predicate: str, a: Value | float, b: Value | float) -> Value:
    """By a predicate of `arith.cmpi`, or for floats of `arith.cmpf`."""
    builder, type = current_builder(), _type_among((a, b)) or INDEX
    kind = arith.CmpF if isinstance(ir.element_of(type), ir.FloatType) else arith.CmpI
    return builder.emit(builder.counterpart(kind)(predicate, *_as_values(builder, (a, b), type)))


def select(condition: Value, chosen: Value | float, otherwise: Value | float) -> Value:
    builder, type = current_builder(), _type_among((chosen, otherwise)) or arith.default_type(chosen + otherwise)
    return builder.emit(builder.counterpart(arith.Select)(condition, *_as_values(builder, (chosen, otherwise), type)))


def all_of(conditions: Sequence[Value]) -> Value:
    return reduce(operator.and_, conditions or [constant(1, ir.I1)])


# On sizes and positions, which are never negative, and so divide with one unsigned instruction.


def quotient(size: MixedIndex, divisor: MixedIndex) -> MixedIndex:
    return cast(MixedIndex, current_builder().compute("quotient", size, divisor))


def remainder(size: MixedIndex, divisor: MixedIndex) -> MixedIndex:
    return cast(MixedIndex, current_builder().compute("remainder", size, divisor))


def ceil_quotient(size: MixedIndex, divisor: MixedIndex) -> MixedIndex:
    return quotient(size + (divisor - 1), divisor)


def product(factors: Iterable[MixedIndex]) -> MixedIndex:
    return cast(MixedIndex, reduce(operator.mul, factors, 1))


def dense_strides(sizes: Sequence[MixedIndex], innermost: MixedIndex = 1) -> list[MixedIndex]:
    """The row-major strides for these sizes."""
    strides = [innermost] * len(sizes)
    for dim in reversed(range(len(sizes) - 1)):
        strides[dim] = strides[dim + 1] * sizes[dim + 1]
    return strides


def divides(step: MixedIndex, size: MixedIndex) -> bool:
    return step == 1 or (isinstance(size, int) and isinstance(step, int) and size % step == 0)


def tile_size(size: MixedIndex, start: MixedIndex, step: MixedIndex) -> MixedIndex:
    """The size of the tile at `start`, which is less than `step` if it is the last."""
    return step if divides(step, size) else minimum(size - start, step)


def delinearize(number: MixedIndex, sizes: Sequence[MixedIndex]) -> list[MixedIndex]:
    """The induction variables of the iteration with that number, in loops of those sizes."""
    indices = []
    for size in reversed(sizes[1:]):
        indices.append(remainder(number, size))
        number = quotient(number, size)
    return [number, *reversed(indices)] if sizes else []
