"""Checks of divisors and of loop steps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.analysis.intervals import Interval
from pyopt.dialects import affine, linalg, ub, vector
from pyopt.ir import LinearForm, Op, Value
from pyopt.ir.traits import ParallelLoop
from pyopt.lowering.runtime_checks.checker import CheckBuilder, checks
from pyopt.lowering.runtime_checks.conditions import NEVER, Condition, Term, any_of, at_most, equal, unequal
from pyopt.rewrite.emit import all_of, compare, emit
from pyopt.transforms.linalg.forms.from_elementwise import convert_to_generic
from pyopt.transforms.linalg.forms.generalize import generalize

_SIGNED = "arith.divsi arith.ceildivsi arith.floordivsi index.divs index.ceildivs index.floordivs llvm.sdiv llvm.srem"
_OTHERS = """arith.divui arith.ceildivui arith.remsi arith.remui index.divu index.ceildivu index.rems index.remu
    llvm.udiv llvm.urem"""
_OVERFLOWING = frozenset(_SIGNED.split())
_DIVISIONS = _OVERFLOWING | frozenset(_OTHERS.split())
_POWER = "math.ipowi"


def expose_divisions(root: Op) -> None:
    """Gives each division that may fault a payload in which its check can stand."""
    bounds = ValueBounds()
    risky = [op for op in root.walk() if op.name in (*_DIVISIONS, _POWER) and not _is_safe(op, bounds)]
    convert_to_generic(root, [op for op in risky if isinstance(op.results[0].type, ir.TensorType)])
    for op in risky:
        if not op.erased and isinstance(op.parent_op, linalg.Structured):
            generalize(op.parent_op)


def _is_safe(op: Op, bounds: ValueBounds) -> bool:
    lhs, rhs = map(bounds.interval, op.operands)
    if op.name == _POWER:
        return rhs.low >= 0 or not lhs.holds(0)
    overflows = op.name in _OVERFLOWING and rhs.holds(-1) and lhs.holds(Interval.of_type(op.results[0].type).low)
    return not rhs.holds(0) and not overflows


def _never_both(*tests: tuple[Value, str, int]) -> Condition:
    """No lane passes all the tests, each of which compares a value with a number: `eq`, or `slt`."""
    type = tests[0][0].type
    if not isinstance(type, ir.VectorType):
        return any_of(unequal(value, n) if test == "eq" else at_most(n, value) for value, test, n in tests)
    lanes = all_of([compare(test, value, number) for value, test, number in tests])
    row = emit(vector.ShapeCast(lanes, ir.VectorType((type.size,), ir.I1)))
    return equal(emit(vector.Reduction("or", row)), 0)


@checks(*sorted(_DIVISIONS), _POWER)
def _division(op: Op, checker: CheckBuilder) -> None:
    (lhs, rhs), type = op.operands, op.results[0].type
    if isinstance(type, ir.TENSOR_TYPES) or _is_safe(op, checker.bounds):
        return
    if op.name == _POWER:
        checker.require(_never_both((lhs, "eq", 0), (rhs, "slt", 0)), "division by zero: 0 to a negative power")
        return
    checker.require(_never_both((rhs, "eq", 0)), "division by zero")
    if op.name in _OVERFLOWING:
        least, words = Interval.of_type(type).low, "signed division overflows: {} / -1 does not fit in {}"
        checker.require(_never_both((lhs, "eq", least), (rhs, "eq", -1)), words, least, ir.element_of(type))


def _require_divisor(checker: CheckBuilder, divisor: Term) -> None:
    checker.require(unequal(divisor, 0), "division by zero")
    checker.require(at_most(0, divisor), "an affine divisor must be positive, not {}", divisor)


def _applied_maps(op: Any) -> Iterator[affine.AppliedMap]:
    if isinstance(op, affine.MapOp):
        yield op.applied
    elif isinstance(op, affine.For):
        yield from (op.lower, op.upper)
    elif isinstance(op, affine.Parallel):
        yield from (*op.lower, *op.upper)
    else:
        points = op.condition
        yield affine.AppliedMap(ir.AffineMap(points.num_dims, points.num_symbols, points.constraints), op.inputs)


@checks(affine.MapOp, affine.For, affine.Parallel, affine.If, first=True)
def _affine_divisors(op: Op, checker: CheckBuilder) -> None:
    for map, operands in _applied_maps(op):
        parts = [part for result in map.results for part in reversed(list(result.walk()))]
        divisors = [part.rhs for part in parts if isinstance(part, ir.AffineBinary) and part.operator not in "+*"]
        for divisor in LinearForm.apply(map.replace(results=tuple(divisors)), operands):
            _require_divisor(checker, divisor)


@checks(affine.DelinearizeIndex)
def _delinearize(op: affine.DelinearizeIndex, checker: CheckBuilder) -> None:
    for size in reversed(op.basis[len(op.basis) - len(op.results) + 1 :]):
        _require_divisor(checker, size)


@checks(ir.LoopLike)
def _steps(op: ir.LoopLike, checker: CheckBuilder) -> None:
    """The step of an empty loop does not matter, unless it is parallel: counting its iterations divides by the step."""
    for _, lower, upper, step, unsigned in op.inductions():
        harmless = [unequal(step, 0) if unsigned else at_most(1, step)]
        if ParallelLoop not in op.traits:
            harmless += [(equal if unsigned else at_most)(high, low) for low in lower for high in upper]
        checker.require(any_of(harmless), "the step of a loop must be positive, not {}", step)


@checks(ub.Unreachable)
def _unreachable(_: Op, checker: CheckBuilder) -> None:
    checker.require(NEVER, "reached an op that is marked unreachable")
