"""Recognizes the payloads that reduce each output by one kind, such as a sum or a maximum."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import Op, Value
from pyopt.rewrite.emit.combining import is_ordered, kind_of


class Combiner(NamedTuple):
    """The new element of an output is the old one combined with `term`, which depends on no output."""

    op: Op
    kind: str
    term: Value


def combiners_of(op: linalg.Structured, reassociate: bool, skipped: Container[int] = ()) -> list[Combiner]:
    """Finds one for each output but the `skipped`, or none unless the terms of all may be combined in any order."""
    found = []
    for old, new in zip(op.payload.arguments[len(op.inputs) :], op.yielded, strict=True):
        if old.index in skipped:
            continue
        if new.op is None or old.users != [new.op] or len(old.uses) != 1 or len(new.uses) != 1:
            return []
        kind = kind_of(new.op)
        if kind is None or (is_ordered(kind, new.type) and not (reassociate and new.type in (ir.F32, ir.F64))):
            return []
        found.append(Combiner(new.op, kind, next(operand for operand in new.op.operands if operand is not old)))
    return found
