"""Checks of the ops that read and write one element."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects import affine, memref, tensor
from pyopt.ir import Op, Value
from pyopt.lowering.runtime_checks.checker import CheckBuilder, checks
from pyopt.lowering.runtime_checks.conditions import Condition, Term, any_of, in_range
from pyopt.lowering.runtime_checks.shapes import shape_of


def require_index(checker: CheckBuilder, base: Value, dim: int, index: Term, unless: Iterable[Condition] = ()) -> None:
    shape, words = shape_of(base), "out of bounds: index {} in dimension {} of the shape {}"
    checker.require(any_of([in_range(index, shape[dim]), *unless]), words, index, dim, shape)


def address_of(op: Any) -> tuple[Value, Sequence[Term]]:
    if isinstance(op, affine.Access):
        return op.memref, op.applied.forms
    base = next(operand for operand in op.operands if isinstance(operand.type, ir.TensorType | ir.MemRefType))
    return base, op.indices


SCALAR_ACCESSES = (memref.Load, memref.Store, memref.AtomicRMW, memref.GenericAtomicRMW, affine.Load, affine.Store)


@checks(tensor.Extract, tensor.Insert, *SCALAR_ACCESSES)
def _element(op: Op, checker: CheckBuilder) -> None:
    base, indices = address_of(op)
    for dim, index in enumerate(indices):
        require_index(checker, base, dim, index)
