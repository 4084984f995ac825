"""What the op that defines an integer says of it, in terms of its operands. `ValueBounds` chains these facts."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

from pyopt import ir
from pyopt.analysis.intervals import SIZES, Interval
from pyopt.dialects.common.shaped import DimLike
from pyopt.ir import DimSize, LinearForm, Op, Value
from pyopt.ir.constants import constant_integer, constant_value

_LARGEST_READ_CONSTANT = 1 << 16
"""In bytes. A larger one holds weights, not indices."""


class Extremes(NamedTuple):
    """Bounds on a number that has no linear form. Both sides are inclusive."""

    lower: Sequence[LinearForm] = ()
    upper: Sequence[LinearForm] = ()
    choices: Sequence[LinearForm] = ()
    """If there are any, the number is one of them."""


Definition: TypeAlias = LinearForm | Extremes
"""A form gives the number before it wraps. For a container, a range bounds all its elements."""


class OperandForms(Protocol):
    """What a rule may ask of the values that its op takes."""

    def form(self, term: LinearForm | Value | int) -> LinearForm: ...

    def interval(self, term: LinearForm | Value | int) -> Interval: ...


def define(value: Value, known: OperandForms) -> Definition:
    """The definition of an integer, or of a tensor or vector of integers."""
    if (constant := constant_value(value)) is not None:
        return _constant(constant, value.type)
    owner = value.op or value.block.parent_op
    if owner is None:
        return Extremes()
    if value.op is None and isinstance(owner, ir.LoopLike):
        return next((_induction(each, known) for each in owner.inductions() if each.variable is value), Extremes())
    rules = _CONTAINER_RULES if isinstance(value.type, ir.ContainerType) else _RULES if value.op else _ARGUMENT_RULES
    rule = rules.get(owner.name)
    return rule(owner, value, known) if rule else Extremes()


def stated_size(size: DimSize) -> LinearForm | None:
    """The size of a dimension, as the type or the defining op states it."""
    shaped, dim = size
    if not isinstance(shaped.type, ir.ShapedType):
        return None
    if (static := shaped.type.shape[dim]) is not None:
        return LinearForm(static)
    return shaped.op.size_of_result(shaped, dim) if shaped.op else None


def copied_from(number: Value | DimSize) -> Value | DimSize | int:
    """The constant, value or dimension that a number merely repeats; otherwise the number itself."""
    if isinstance(number, Value):
        if isinstance(number.op, DimLike):
            return number.op.queried or number
        constant = constant_integer(number)
        return number if constant is None else constant
    stated = stated_size(number)
    if stated is None:
        return number
    return (stated.leaf or number) if stated.number is None else stated.number


def _between(interval: Interval) -> Extremes:
    return Extremes([LinearForm(interval.low)], [LinearForm(interval.high)])


def _constant(attribute: ir.Attribute, type: ir.Type) -> Definition:
    if isinstance(attribute, ir.IntegerAttr):
        return LinearForm(attribute.value)
    if isinstance(attribute, ir.DenseElementsAttr) and 0 < len(attribute.data) <= _LARGEST_READ_CONSTANT:
        signed = Interval.of_type(type)
        numbers = (word if word <= signed.high else word + 2 * signed.low for word in attribute.words())
        return _between(Interval.around(numbers))
    return Extremes()


def _induction(induction: ir.Induction, known: OperandForms) -> Extremes:
    lower, upper = ([known.form(bound) for bound in side] for side in (induction.lower, induction.upper))
    if induction.unsigned and any(known.interval(bound).low < 0 for bound in lower + upper):
        return Extremes()
    if not all(known.interval(bound).is_within(Interval.of_type(induction.variable.type)) for bound in lower + upper):
        return Extremes()
    step = known.form(induction.step).number
    if step is None or step < 2 or len(lower) > 1:
        return Extremes(lower, [bound - 1 for bound in upper])
    # The last iteration of a tiled loop starts a whole number of steps in.
    return Extremes(lower, [lower[0] + (bound - lower[0] - 1) // step * step for bound in upper])


def _arithmetic(combine: Callable[..., LinearForm], op: Op, _: Value, known: OperandForms) -> Definition:
    return combine(*map(known.form, op.operands))


def _division(combine: Callable[..., LinearForm], op: Op, _: Value, known: OperandForms) -> Definition:
    """Signed and unsigned division agree with that of a linear form on numbers that are not negative."""
    dividend, divisor = map(known.interval, op.operands)
    return combine(*map(known.form, op.operands)) if dividend.low >= 0 and divisor.low >= 0 else Extremes()


def _unsigned_remainder(op: Op, result: Value, known: OperandForms) -> Definition:
    dividend, divisor = op.operands
    if known.interval(dividend).low < 0 <= known.interval(divisor).low:
        return Extremes([LinearForm(0)], [known.form(divisor) - 1])
    return _division(operator.mod, op, result, known)


def _shift(
    combine: Callable[..., LinearForm], is_signed: bool, op: Op, result: Value, known: OperandForms
) -> Definition:
    number, amount = op.operands[0], known.form(op.operands[1]).number
    if amount is None or not 0 <= amount < Interval.of_type(result.type).high.bit_length():
        return Extremes()
    return combine(known.form(number), 1 << amount) if is_signed or known.interval(number).low >= 0 else Extremes()


def _mask(op: Op, _: Value, known: OperandForms) -> Extremes:
    masks = [known.form(operand) for operand in op.operands if known.interval(operand).low >= 0]
    return Extremes([LinearForm(0)], masks) if masks else Extremes()


def _least(forms: Sequence[LinearForm]) -> Extremes:
    return Extremes(upper=forms, choices=forms)


def _greatest(forms: Sequence[LinearForm]) -> Extremes:
    return Extremes(lower=forms, choices=forms)


def _extremum(choose: Callable[[Sequence[LinearForm]], Extremes], op: Op, _: Value, known: OperandForms) -> Extremes:
    return choose([known.form(operand) for operand in op.operands])


def _unsigned_minimum(op: Op, result: Value, known: OperandForms) -> Extremes:
    return _mask(op, result, known)._replace(choices=[known.form(operand) for operand in op.operands])


def _affine_extremum(
    choose: Callable[[Sequence[LinearForm]], Extremes], op: Any, _: Value, known: OperandForms
) -> Extremes:
    forms = [known.form(form) for form in op.applied.forms]
    wraps = not all(known.interval(form).is_within(Interval.of_type(ir.INDEX)) for form in forms)
    # A result that may wrap still leaves the others as bounds.
    exact = [form for form in forms if known.interval(form).is_within(Interval.of_type(ir.INDEX))]
    return choose(exact)._replace(choices=()) if wraps else choose(forms)


def _select(op: Any, _: Value, known: OperandForms) -> Extremes:
    forms, comparison = [known.form(op.true_value), known.form(op.false_value)], op.condition.op
    if comparison is None or comparison.name != "arith.cmpi" or set(comparison.operands) != set(op.operands[1:]):
        return Extremes(choices=forms)
    if not comparison.predicate.startswith("s"):
        return Extremes(choices=forms)
    takes_less = (comparison.predicate in ("slt", "sle")) == (comparison.lhs is op.true_value)
    return _least(forms) if takes_less else _greatest(forms)


def _signed_cast(op: Op, _: Value, known: OperandForms) -> Definition:
    return known.form(op.operands[0])


def _unsigned_cast(op: Op, _: Value, known: OperandForms) -> Definition:
    source = op.operands[0]
    if known.interval(source).low >= 0:
        return known.form(source)
    return known.form(source) % (2 * (Interval.of_type(source.type).high + 1))


def _dim(op: DimLike, _: Value, known: OperandForms) -> Definition:
    size = op.queried
    return _between(SIZES) if size is None else known.form(LinearForm.size(*size))


def _strided_metadata(op: Any, result: Value, known: OperandForms) -> Definition:
    return known.form(LinearForm.size(op.source, op.sizes.index(result))) if result in op.sizes else Extremes()


def _position(size: LinearForm, known: OperandForms) -> Extremes:
    return Extremes([LinearForm(0)], [known.form(size) - 1])


def _loop_position(op: Any, _: Value, known: OperandForms) -> Extremes:
    operand, dim = op.parent_op.loop_sources[op.dim]
    return _position(LinearForm.size(op.parent_op.operands[operand], dim), known)


def _element_position(op: Op, argument: Value, known: OperandForms) -> Extremes:
    return _position(LinearForm.size(op.results[0], argument.index), known)


def _delinearize(op: Any, result: Value, known: OperandForms) -> Definition:
    basis = [known.form(size) for size in op.basis[len(op.basis) - len(op.results) + 1 :]]
    number = known.form(op.linear_index)
    for size in reversed(basis[result.index :]):
        number //= size
    return number % basis[result.index - 1] if result.index else number


def _linearize(op: Any, _: Value, known: OperandForms) -> Definition:
    total = known.form(op.indices[0])
    for index, size in zip(op.indices[1:], op.basis[len(op.basis) - len(op.indices) + 1 :], strict=True):
        total = total * known.form(size) + known.form(index)
    return total


def _elements_of(source: Value, known: OperandForms) -> Extremes:
    """The elements of a memref may change, so nothing is known of them."""
    return Extremes() if isinstance(source.type, ir.MEMREF_TYPES) else _between(known.interval(source))


def _first_operand(op: Op, _: Value, known: OperandForms) -> Extremes:
    return _elements_of(op.operands[0], known)


def _payload_input(op: Any, argument: Value, known: OperandForms) -> Extremes:
    return _elements_of(op.inputs[argument.index], known) if argument.index < len(op.inputs) else Extremes()


def _fill(op: Any, result: Value, known: OperandForms) -> Extremes:
    return _first_operand(op, result, known) if op.inputs[0].type is ir.element_of(result.type) else Extremes()


_Rule: TypeAlias = Callable[[Any, Value, OperandForms], Definition]


def _table(rules: dict[str, _Rule]) -> dict[str, _Rule]:
    """Keys are names, so that no dialect is loaded for its rules."""
    return {name: rule for names, rule in rules.items() for name in names.split()}


_RULES = _table(
    {
        "arith.addi index.add": partial(_arithmetic, operator.add),
        "arith.subi index.sub": partial(_arithmetic, operator.sub),
        "arith.muli index.mul": partial(_arithmetic, operator.mul),
        "arith.divsi arith.divui arith.floordivsi": partial(_division, operator.floordiv),
        "index.divs index.divu index.floordivs": partial(_division, operator.floordiv),
        "arith.ceildivsi arith.ceildivui index.ceildivs index.ceildivu": partial(_division, LinearForm.ceildiv),
        "arith.remsi index.rems": partial(_division, operator.mod),
        "arith.remui index.remu": _unsigned_remainder,
        "arith.shli index.shl": partial(_shift, operator.mul, True),
        "arith.shrsi index.shrs": partial(_shift, operator.floordiv, True),
        "arith.shrui index.shru": partial(_shift, operator.floordiv, False),
        "arith.andi index.and": _mask,
        "arith.minsi index.mins": partial(_extremum, _least),
        "arith.maxsi index.maxs": partial(_extremum, _greatest),
        "arith.minui index.minu": _unsigned_minimum,
        "arith.select": _select,
        "arith.extsi arith.trunci arith.index_cast index.casts": _signed_cast,
        "arith.extui arith.index_castui index.castu": _unsigned_cast,
        "affine.apply": lambda op, _, known: known.form(op.applied.forms[0]),
        "affine.min": partial(_affine_extremum, _least),
        "affine.max": partial(_affine_extremum, _greatest),
        "affine.delinearize_index": _delinearize,
        "affine.linearize_index": _linearize,
        "linalg.index": _loop_position,
        "memref.dim tensor.dim": _dim,
        "memref.extract_strided_metadata": _strided_metadata,
        "tensor.extract": _first_operand,
    }
)
_ARGUMENT_RULES = _table({"linalg.generic linalg.map": _payload_input, "tensor.generate tensor.pad": _element_position})
_CONTAINER_RULES = _table(
    {
        "tensor.splat tensor.cast tensor.collapse_shape tensor.expand_shape tensor.extract_slice": _first_operand,
        "linalg.broadcast linalg.transpose vector.broadcast": _first_operand,
        "linalg.fill": _fill,
    }
)
