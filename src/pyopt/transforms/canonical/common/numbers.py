"""Arithmetic on constants, in plain Python."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from pyopt import ir
from pyopt.ir import Attribute, DenseElementsAttr, FloatAttr, IntegerAttr, Op, Type
from pyopt.ir.registry import OP_CLASSES, dialect_of
from pyopt.ir.traits import Commutative
from pyopt.rewrite import FOLDERS, Constants, Folded, Rewriter, constant_of
from pyopt.rewrite.folding import Scalar

MOST_FOLDED_ELEMENTS = 4096
"""Beyond this, a constant that is not a splat is left for the program to compute."""

_MOST_FOLDED_BITS = 8192
"""A larger integer would be too long a literal to read back."""

Number: TypeAlias = float | Scalar | None
"""None where the op is undefined or gives poison, and is therefore left alone."""


def folds_elementwise(op_class: type[Op], function: Callable[..., Number]) -> None:
    """Make `function(*scalars)` the folder of an op with one result."""
    FOLDERS.add(op_class, lambda op, constants: map_elements(function, constants, op.results[0].type))


def map_elements(function: Callable[..., Number], constants: Constants, type: Type) -> Attribute | None:
    """The constant whose elements `function` gives from those of `constants`."""
    if None in constants:
        return None
    if not isinstance(type, ir.ShapedType):
        return _as_scalar(function(*constants), type, constants) if all(map(_is_operable, constants)) else None
    columns = [elements_of(constant) for constant in constants]
    if type.dynamic_dims or not all(column and _is_operable(column[0]) for column in columns):
        return None
    count, scalars = max(map(len, columns)), []
    for row in zip(*(column * (count // len(column)) for column in columns), strict=True):
        if (scalar := _as_scalar(function(*row), type.element, row)) is None:
            return None
        scalars.append(scalar)
    return DenseElementsAttr.of(type, scalars)


def elements_of(constant: Attribute | None) -> list[Scalar]:
    """One scalar for a splat, all for a small constant, and otherwise none."""
    if isinstance(constant, Scalar):
        return [constant]
    if not isinstance(constant, DenseElementsAttr) or isinstance(constant.type.element, ir.ComplexType):
        return []
    return constant.scalars() if constant.is_splat or (constant.type.size or 0) <= MOST_FOLDED_ELEMENTS else []


def _is_operable(constant: Attribute | None) -> bool:
    return isinstance(constant, IntegerAttr) or (isinstance(constant, FloatAttr) and _fits_python(constant.type))


def _fits_python(type: ir.FloatType) -> bool:
    """To compute in double precision and then round is exact for `+ - * /` and `sqrt` on these."""
    return type.width <= 64 and type.format.specials == "ieee"


def _as_scalar(number: Number, type: Type, operands: Constants) -> Scalar | None:
    if isinstance(number, int) and isinstance(type, (ir.IntegerType, ir.IndexType)):
        wrapped = IntegerAttr(number, type)
        return wrapped if wrapped.value.bit_length() <= _MOST_FOLDED_BITS else None
    if isinstance(number, int | float):
        if not (isinstance(type, ir.FloatType) and _fits_python(type)):
            return None
        return FloatAttr.of(number, type) if number == number else _nan(type, operands)
    return number


def _nan(type: ir.FloatType, operands: Constants) -> FloatAttr:
    """The first NaN among the operands, made quiet, as hardware gives. Python's own would depend on the host."""
    for operand in operands:
        if isinstance(operand, FloatAttr) and math.isnan(operand.value):
            return FloatAttr(type.format.encode(operand.value) | type.format.quiet_bit, type)
    return FloatAttr.of(math.nan, type)


def _signed_division(divide: Callable[[int, int], int]) -> Callable[[IntegerAttr, IntegerAttr], Number]:
    def guarded(a: IntegerAttr, b: IntegerAttr) -> Number:
        overflows = b.signed == -1 and a.signed == smallest_signed(a.type)
        return None if b.value == 0 or overflows else divide(a.signed, b.signed)

    return guarded


def _unsigned_division(divide: Callable[[int, int], int]) -> Callable[[IntegerAttr, IntegerAttr], Number]:
    return lambda a, b: divide(a.unsigned, b.unsigned) if b.value else None


def _shift(shift: Callable[[IntegerAttr, int], int]) -> Callable[[IntegerAttr, IntegerAttr], Number]:
    return lambda a, b: shift(a, b.unsigned) if b.unsigned < a.type.width else None


def _ceiling_quotient(a: int, b: int) -> int:
    quotient, remainder = divmod(a, b)
    return quotient + 1 if remainder else quotient


def _truncated_quotient(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else _ceiling_quotient(a, b)


def _remainder(a: IntegerAttr, b: IntegerAttr) -> Number:
    return a.signed - b.signed * _truncated_quotient(a.signed, b.signed) if b.value else None


INTEGER_OPERATIONS: dict[tuple[str, str], Callable[[IntegerAttr, IntegerAttr], Number]] = {
    ("addi", "add"): lambda a, b: a.value + b.value,
    ("subi", "sub"): lambda a, b: a.value - b.value,
    ("muli", "mul"): lambda a, b: a.value * b.value,
    ("andi", "and"): lambda a, b: a.value & b.value,
    ("ori", "or"): lambda a, b: a.value | b.value,
    ("xori", "xor"): lambda a, b: a.value ^ b.value,
    ("maxsi", "maxs"): lambda a, b: max(a.signed, b.signed),
    ("minsi", "mins"): lambda a, b: min(a.signed, b.signed),
    ("maxui", "maxu"): lambda a, b: max(a.unsigned, b.unsigned),
    ("minui", "minu"): lambda a, b: min(a.unsigned, b.unsigned),
    ("shli", "shl"): _shift(lambda a, count: a.value << count),
    ("shrsi", "shrs"): _shift(lambda a, count: a.signed >> count),
    ("shrui", "shru"): _shift(lambda a, count: a.unsigned >> count),
    ("divsi", "divs"): _signed_division(_truncated_quotient),
    ("ceildivsi", "ceildivs"): _signed_division(_ceiling_quotient),
    ("floordivsi", "floordivs"): _signed_division(operator.floordiv),
    ("remsi", "rems"): _remainder,
    ("divui", "divu"): _unsigned_division(operator.floordiv),
    ("ceildivui", "ceildivu"): _unsigned_division(_ceiling_quotient),
    ("remui", "remu"): _unsigned_division(operator.mod),
}
"""By the names of the op in `arith` and in `index`."""

RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge,
}  # fmt: skip


def fold_comparison(op: Any, constants: Constants) -> Folded:
    """Fold `arith.cmpi` or `index.cmp`."""

    def compare(a: IntegerAttr, b: IntegerAttr) -> bool:
        relation = RELATIONS[op.predicate[-2:]]
        return relation(a.unsigned, b.unsigned) if op.predicate[0] == "u" else relation(a.signed, b.signed)

    return map_elements(compare, constants, op.result.type)


def is_reflexive(predicate: str) -> bool:
    """Whether an integer comparison holds between a value and itself."""
    return RELATIONS[predicate[-2:]](0, 0)


def smallest_signed(type: ir.IntegerType | ir.IndexType) -> int:
    return -((1 << type.width) // 2)


def commutative_ops(dialect: str) -> list[type[Op]]:
    return [op for name, op in list(OP_CLASSES.items()) if dialect_of(name) == dialect and Commutative in op.traits]


def constant_to_the_right(op: Op, rewriter: Rewriter) -> bool:
    """Put a commutative op's constant on the right, so that CSE and other compilers see one form."""
    lhs, rhs = op.operands
    if constant_of(lhs) is None or constant_of(rhs) is not None:
        return rewriter.fail("the operands are in order")
    with rewriter.modifying(op):
        op.set_operands([rhs, lhs])
    return True
