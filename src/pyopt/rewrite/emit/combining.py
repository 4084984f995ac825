"""What each kind of reduction means in `arith`. The kinds are named as in `vector`."""

from __future__ import annotations

from collections.abc import Callable
from math import inf, nan

from pyopt import ir
from pyopt.dialects import arith
from pyopt.ir import Op, Value
from pyopt.rewrite.emit.arithmetic import emit

_FLOAT_KINDS: dict[str, tuple[type[Op], float]] = {
    "add": (arith.AddF, -0.0),
    "mul": (arith.MulF, 1),
    "minnumf": (arith.MinNumF, nan),
    "maxnumf": (arith.MaxNumF, nan),
    "minimumf": (arith.MinimumF, inf),
    "maximumf": (arith.MaximumF, -inf),
}
_INTEGER_KINDS: dict[str, tuple[type[Op], Callable[[int], int]]] = {
    "add": (arith.AddI, lambda sign: 0),
    "mul": (arith.MulI, lambda sign: 1),
    "and": (arith.AndI, lambda sign: -1),
    "or": (arith.OrI, lambda sign: 0),
    "xor": (arith.XOrI, lambda sign: 0),
    "minui": (arith.MinUI, lambda sign: -1),
    "maxui": (arith.MaxUI, lambda sign: 0),
    "minsi": (arith.MinSI, lambda sign: sign - 1),
    "maxsi": (arith.MaxSI, lambda sign: -sign),
}
"""The identity is a function of the weight of the sign bit."""
_KINDS = {op_class: kind for kind, (op_class, _) in (*_FLOAT_KINDS.items(), *_INTEGER_KINDS.items())}
AFFINE_KINDS = {
    "addf": "add", "mulf": "mul", "addi": "add", "muli": "mul", "andi": "and", "ori": "or", "xori": "xor",
    "maxs": "maxsi", "mins": "minsi", "maxu": "maxui", "minu": "minui",
}  # fmt: skip
"""The kinds that `affine.parallel` calls otherwise, by its names."""


def is_float(type: ir.Type) -> bool:
    return isinstance(ir.element_of(type), ir.FloatType)


def kind_of(op: Op) -> str | None:
    """The kind by which an op of `arith` combines its two operands, if there is one."""
    return _KINDS.get(type(op))


def affine_kind_of(op: Op) -> str | None:
    """As `kind_of`, in the words of `affine.parallel`, which say whether a sum or a product is of floats."""
    names = [name for name, kind in AFFINE_KINDS.items() if kind == kind_of(op)]
    return next((name for name in names if name.endswith("f") == is_float(op.results[0].type)), kind_of(op))


def is_ordered(kind: str, type: ir.Type) -> bool:
    """Whether the outcome depends on the order in which terms are combined."""
    return is_float(type) and kind in ("add", "mul")


def combine(kind: str, lhs: Value, rhs: Value) -> Value:
    op_class = _FLOAT_KINDS[kind][0] if is_float(lhs.type) else _INTEGER_KINDS[kind][0]
    return emit(op_class(lhs, rhs))


def identity(kind: str, type: ir.Type) -> arith.Constant:
    """The constant that changes nothing that it is combined with."""
    element = ir.element_of(type)
    if isinstance(element, ir.IntegerType | ir.IndexType):
        return arith.Constant.of(_INTEGER_KINDS[kind][1](1 << element.width >> 1), type)
    return arith.Constant.of(_FLOAT_KINDS[kind][1], type)
