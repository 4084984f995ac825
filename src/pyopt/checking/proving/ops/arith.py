"""`arith`, and the scalar ops of `math` and `index`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, cast

import numpy as np

from pyopt import ir
from pyopt.checking.proving.executor import Executor, means
from pyopt.checking.proving.memory import View, check_shape
from pyopt.checking.proving.outcomes import FaultError, UnknownError
from pyopt.checking.proving.terms import SMTTerm, Sort, each, sort_of
from pyopt.dialects import arith
from pyopt.interpreter.rules import RULES
from pyopt.interpreter.values.constants import constant

_SIGNED_QUOTIENTS = ("divsi", "ceildivsi", "floordivsi")
_DIVISIONS = (*_SIGNED_QUOTIENTS, "divui", "ceildivui", "remsi", "remui")
_RESIZING = {"arith.index_cast": "s", "arith.index_castui": "u", "index.casts": "s", "index.castu": "u"}
_PAIRS = {
    "addui_extended": ("addi", "carry"),
    "mulsi_extended": ("muli", "mulhsi"),
    "mului_extended": ("muli", "mulhui"),
}


def compute(ex: Executor, op: str, sort: Sort, *operands: SMTTerm) -> SMTTerm:
    terms, name = ex.terms, op.partition(" ")[0]
    if name in _DIVISIONS:
        a, b = operands
        ex.path.require(terms.binary("cmpi.ne", b, 0))
        if name in _SIGNED_QUOTIENTS and b.number in (None, -1):
            is_least = terms.binary("cmpi.eq", a, 1 << sort.width - 1)
            overflows = terms.select(terms.apply("defined", ir.I1, a), is_least, terms.false)
            ex.path.require(terms.select(terms.binary("cmpi.eq", b, -1), terms.negated(overflows), terms.true))
    elif name == "ipowi":
        base, exponent = operands
        ex.path.require(terms.binary("ori", terms.binary("cmpi.ne", base, 0), terms.binary("cmpi.sge", exponent, 0)))
    elif name == "bitcast":
        return terms.cast(operands[0], sort)
    elif name == "resize":
        return terms.resized(operands[0], sort, signed=op.endswith("s"))
    return terms.apply(op, sort, *operands)


@cache
def _steps(
    op_name: str, properties: tuple[tuple[str, ir.Attribute], ...], types: tuple[ir.Type, ...]
) -> list[tuple[str, Sort]]:
    """The op of each result's term."""
    op: Any = cast(Any, ir.find_op_class(op_name)).create([], types, dict(properties))
    dialect, _, name = op_name.partition(".")
    if op_name in _RESIZING:
        name = f"resize {_RESIZING[op_name]}"
    elif name.startswith("cmp"):
        name = f"{'cmpf' if name == 'cmpf' else 'cmpi'}.{op.predicate}"
    elif name == "truncf" and op.rounding:
        name = f"truncf.{op.rounding}"
    elif dialect == "index":
        name += "i"
    elif name in _PAIRS:
        return [(each, sort_of(type)) for each, type in zip(_PAIRS[name], types, strict=True)]
    flags = sorted(getattr(op, "overflow", None) or ()) + (["exact"] if getattr(op, "exact", False) else [])
    return [(" ".join([name, *flags]), sort_of(types[0]))]


def elementwise(ex: Executor, op: ir.Op, *operands: Any) -> list[Any]:
    steps = _steps(op.name, tuple(op.properties.items()), op.result_types)
    if type(operands[0]) is SMTTerm:
        return [compute(ex, name, sort, *operands) for name, sort in steps]
    if isinstance(operands[0], View):
        raise UnknownError(f"a proof has no meaning for '{op.name}' on memrefs")
    _check_alike(op, operands)
    return [each(partial(compute, ex, name, sort), *operands) for name, sort in steps]


def _check_alike(op: ir.Op, operands: Sequence[Any]) -> None:
    check_shape(operands[0].shape, op.result_types[0])
    if any(operand.shape != operands[0].shape for operand in operands):
        raise FaultError


def define_elementwise(dialect: str) -> None:
    names = {
        f"{dialect}.{name[:-1] if dialect == 'index' else name}"
        for name in RULES
        if dialect != "index" or name[-1] == "i"
    }
    names |= {f"{dialect}.{name}" for name in ("cmp", "cmpi", "cmpf", *_PAIRS)} | _RESIZING.keys()
    means(*(name for name in names if name.startswith(dialect) and ir.find_op_class(name)))(elementwise)


define_elementwise("arith")


@means(arith.Constant)
def constant_of(ex: Executor, op: ir.Op) -> Any:
    value, type = op.properties["value"], op.result_types[0]
    if isinstance(value, ir.IntegerAttr | ir.FloatAttr):
        return ex.terms.constant(value.bits if isinstance(value, ir.FloatAttr) else value.value, sort_of(type))
    return elements_of(ex, value)


def elements_of(ex: Executor, value: ir.Attribute) -> Any:
    if not isinstance(value, ir.ElementsAttr):
        raise UnknownError(f"a proof has no model of the constant {value}")
    check_shape(value.type.static_shape, value.type)
    return ex.terms.constants(constant(value), sort_of(value.type))


@means(arith.Select)
def _select(ex: Executor, op: arith.Select, condition: Any, chosen: Any, other: Any) -> Any:
    if isinstance(condition, np.ndarray):
        _check_alike(op, [condition, chosen, other])
    elif not isinstance(chosen, SMTTerm | np.ndarray) or getattr(chosen, "shape", ()) != getattr(other, "shape", ()):
        return chosen if ex.path.decide(condition) else other
    return each(ex.terms.select, condition, chosen, other)
