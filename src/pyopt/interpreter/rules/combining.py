"""Reductions over the lanes of vectors. A combiner is a key of `RULES`, and lanes are combined in their order."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.interpreter.rules import RULES
from pyopt.interpreter.rules.kernels import kernel_of
from pyopt.interpreter.values.poison import Shaped, as_shaped, as_value, choose, defined, move
from pyopt.runtime.numbers import OBJECT, Array, Integer, dtype_of, rounded, wrapped

_UFUNCS: dict[str, np.ufunc] = {"addf": np.add, "mulf": np.multiply, "addi": np.add, "muli": np.multiply}
_UFUNC_TYPES = (ir.F16, ir.F32, ir.F64, ir.I8, ir.I16, ir.I32, ir.I64, ir.INDEX)
"""numpy rounds or wraps these at each step, as the rules do."""

_FLOAT_IDENTITIES = {
    "addf": 0.0, "mulf": 1.0, "minimumf": math.inf, "maximumf": -math.inf, "minnumf": math.nan, "maxnumf": math.nan,
}  # fmt: skip


def apply(rule: str, type: ir.Type, op: ir.Op, *operands: Any) -> Shaped:
    """Applies a rule whose operands and result all have this scalar type."""
    return kernel_of(RULES[rule], (type,) * len(operands), type)(op, *operands)


def combine(rule: str, type: ir.Type, op: ir.Op, a: Any, b: Any) -> Any:
    """Applies a rule to two run-time values, which are scalars or vectors of this type."""
    return as_value(apply(rule, ir.element_of(type), op, a, b), type)


def zeroed(value: Shaped, mask: Shaped | None, type: ir.Type) -> Shaped:
    """Zeroes the lanes that are masked off, so that what they held cannot fault."""
    return value if mask is None else as_shaped(choose(mask, value, np.zeros((), dtype_of(type)), type), type)


def fold(combiner: str, type: ir.Type, op: ir.Op, start: Shaped, terms: Shaped, mask: Shaped | None = None) -> Shaped:
    """Combine `start` with each of `terms[0]`, `terms[1]`, ... in the lanes where `mask` is set."""
    plain = mask is None and isinstance(start, np.ndarray) and isinstance(terms, np.ndarray)
    if plain and combiner in _UFUNCS and type in _UFUNC_TYPES:
        rows = np.concatenate([defined(start)[None], defined(terms)])
        return _UFUNCS[combiner].accumulate(rows, dtype=rows.dtype)[-1, ...]
    terms = zeroed(terms, mask, type)
    for step in range(terms.shape[0]):
        combined = apply(combiner, type, op, start, _row(terms, step))
        start = combined if mask is None else choose(_row(mask, step), combined, start, type)
    return start


def reduce_lanes(combiner: str, type: ir.Type, op: ir.Op, start: Any, lanes: Shaped, mask: Shaped | None = None) -> Any:
    """Returns the scalar that a vector reduces to. `start` may be None."""
    chosen = slice(None) if mask is None else defined(mask).ravel()
    lanes = move(lambda array: array.ravel()[chosen], lanes)
    if start is None and lanes.shape[0] and combiner != "addf":  # a sum starts from +0, as it does once lowered
        start, lanes = _row(lanes, 0), move(lambda array: array[1:], lanes)
    start = identity(combiner, type) if start is None else as_shaped(start, type)
    return as_value(fold(combiner, type, op, start, lanes), type)


def _row(value: Shaped, index: int) -> Shaped:
    return move(lambda array: array[index, ...], value)


def identity(combiner: str, type: ir.Type) -> Array:
    if isinstance(type, ir.FloatType):
        return rounded(np.array(_FLOAT_IDENTITIES[combiner]), type)
    assert isinstance(type, Integer)
    sign = 1 << (type.width - 1)
    number = {"muli": 1, "andi": -1, "minui": -1, "minsi": sign - 1, "maxsi": -sign}.get(combiner, 0)
    return wrapped(np.array([number], OBJECT), type).reshape(())
