"""Recognizes the payloads that add up products, and those that reduce by one kind."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import arith, linalg
from pyopt.ir import Op, Value
from pyopt.rewrite.emit.combining import is_ordered, kind_of
from pyopt.rewrite.emit.lanes import Vectors

_PRODUCTS: dict[ir.Type, tuple[type[Op], type[Op]]] = {
    **dict.fromkeys([ir.F32, ir.F64], (arith.AddF, arith.MulF)),
    **dict.fromkeys([ir.I32, ir.I64], (arith.AddI, arith.MulI)),
}


class Factor(NamedTuple):
    """An element of an operand, after some casts."""

    operand: int
    casts: Sequence[Op]

    def convert(self, builder: ir.Builder, element: Value) -> Value:
        for cast in self.casts:
            element = builder.emit(cast.clone({cast.operands[0]: element}))
        return element

    def convert_lanes(self, vectors: Vectors, elements: Value) -> Value:
        for cast in self.casts:
            elements = vectors.run([cast], {cast.operands[0]: elements})[cast.results[0]]
        return elements

    def copy(self, builder: ir.Builder, source: Value, target: Value) -> None:
        """Converts a whole memref, by a structured op that is left for the vectorizer."""
        rank = len(linalg.operand_shape(source.type))
        copy = builder.insert(
            linalg.Generic([source], [target], [ir.AffineMap.identity(rank)] * 2, ["parallel"] * rank)
        )
        inside = builder.at(copy.payload)
        inside.insert(linalg.Yield([self.convert(inside, copy.payload.arguments[0])]))


def factors_of(op: linalg.Structured) -> list[Factor] | None:
    """The two, if the payload adds their product to the only output."""
    total, old = op.yielded[0], op.payload.arguments[-1]
    if len(op.outputs) != 1 or total.type not in _PRODUCTS:
        return None
    add, multiply = _PRODUCTS[total.type]
    if not isinstance(total.op, add) or total.op.operands.count(old) != 1:
        return None
    (term,) = (operand for operand in total.op.operands if operand is not old)
    if not isinstance(term.op, multiply):
        return None
    factors = []
    for value in term.op.operands:
        casts: list[Op] = []
        while isinstance(value.op, arith.Cast):
            casts.insert(0, value.op)
            value = value.op.source
        if value not in op.payload.arguments[:-1] or not isinstance(op.operand_types[value.index], ir.MemRefType):
            return None
        factors.append(Factor(value.index, casts))
    return factors


class Combiner(NamedTuple):
    """The new element of an output is the old one combined with `term`, which depends on no output."""

    op: Op
    kind: str
    term: Value


def combiners_of(op: linalg.Structured, reassociate: bool) -> list[Combiner]:
    """One for each output, or none unless the terms of all may be combined in any order."""
    found = []
    for old, new in zip(op.payload.arguments[len(op.inputs) :], op.yielded, strict=True):
        if new.op is None or old.users != [new.op] or len(old.uses) != 1 or len(new.uses) != 1:
            return []
        kind = kind_of(new.op)
        if kind is None or (is_ordered(kind, new.type) and not (reassociate and new.type in (ir.F32, ir.F64))):
            return []
        found.append(Combiner(new.op, kind, next(operand for operand in new.op.operands if operand is not old)))
    return found
