"""The actions of `affine.lark`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from pyopt import ir
from pyopt.ir.limits import MAX_AFFINE_DEPTH
from pyopt.syntax.parsing.lalr.automaton import action
from pyopt.syntax.parsing.lexemes import Name
from pyopt.syntax.parsing.reader import Reader

_Inputs = tuple[list[Name], list[Name] | None]


class Subscripts(NamedTuple):
    """Affine expressions over values: a map, and the names of its dimensions and then of its symbols."""

    map: ir.AffineMap
    operands: list[Name]


class _Term(NamedTuple):
    """Each side is a term, an int, a Name or a `_SymbolValue`."""

    operator: Any
    lhs: Any
    rhs: Any
    depth: int


class _SymbolValue(NamedTuple):
    name: Name


@action
def _affine_term(reader: Reader, lhs: object, operator: str, rhs: object) -> _Term:
    depth = 1 + max(side.depth if isinstance(side, _Term) else 0 for side in (lhs, rhs))
    if depth > MAX_AFFINE_DEPTH:
        raise reader.error(f"an affine expression may nest only {MAX_AFFINE_DEPTH} deep")
    return _Term(operator, lhs, rhs, depth)


@action
def _affine_negation(reader: Reader, operand: object) -> _Term | int:
    return -operand if isinstance(operand, int) else _affine_term(reader, operand, "*", -1)


@action
def _affine_symbol_value(reader: Reader, name: Name) -> _SymbolValue:
    return _SymbolValue(name)


@action
def _affine_map(reader: Reader, inputs: _Inputs, results: list[object]) -> ir.AffineMap:
    leaf = _declare(reader, inputs)
    return ir.AffineMap(len(inputs[0]), len(inputs[1] or ()), tuple(_build(result, leaf) for result in results))


@action
def _affine_set(reader: Reader, inputs: _Inputs, constraints: list[tuple[object, str, object]]) -> ir.AffineSet:
    leaf = _declare(reader, inputs)
    constraints = constraints or [(0, "=", 0)]
    sides = [(_build(lhs, leaf), relation, _build(rhs, leaf)) for lhs, relation, rhs in constraints]
    differences = tuple(rhs - lhs if relation == "<" else lhs - rhs for lhs, relation, rhs in sides)
    return ir.AffineSet(len(inputs[0]), len(inputs[1] or ()), differences, tuple(side[1] == "=" for side in sides))


@action
def _subscripts(reader: Reader, results: list[object]) -> Subscripts:
    known: dict[str, ir.AffineExpr] = {}
    dims: list[Name] = []
    symbols: list[Name] = []

    def leaf(value: Name | _SymbolValue) -> ir.AffineExpr:
        name = value if isinstance(value, Name) else value.name
        if name.text not in known:
            known[name.text] = ir.AffineDim(len(dims)) if name is value else ir.AffineSymbol(len(symbols))
            (dims if name is value else symbols).append(name)
        return known[name.text]

    expressions = tuple(_build(result, leaf) for result in results)
    return Subscripts(ir.AffineMap(len(dims), len(symbols), expressions), dims + symbols)


def _declare(reader: Reader, inputs: _Inputs) -> Callable[[Name], ir.AffineExpr]:
    known: dict[str, ir.AffineExpr] = {}
    for names, kind in zip(inputs, (ir.AffineDim, ir.AffineSymbol), strict=True):
        for position, name in enumerate(names or ()):
            if name.text in known:
                raise reader.error(f"'{name.text}' is declared twice", name.offset)
            known[name.text] = kind(position)

    def leaf(name: Name) -> ir.AffineExpr:
        if name.text not in known:
            raise reader.error(f"'{name.text}' is neither a dimension nor a symbol here", name.offset)
        return known[name.text]

    return leaf


def _build(term: object, leaf: Callable[[Any], ir.AffineExpr]) -> ir.AffineExpr:
    if isinstance(term, int):
        if abs(term) >> 63:
            raise ir.Error(f"{term} does not fit in an affine expression, whose constants have 64 bits")
        return ir.AffineConstant(term)
    if not isinstance(term, _Term):
        return leaf(term)
    lhs, rhs = _build(term.lhs, leaf), _build(term.rhs, leaf)
    if term.operator == "-":
        return lhs - rhs
    if term.operator != "+" and rhs.dims and (lhs.dims or term.operator != "*"):
        side = "one side" if term.operator == "*" else "the right side"
        raise ir.Error(f"this is not affine: {side} of '{term.operator}' must be made of constants and symbols")
    return ir.affine_binary(term.operator, lhs, rhs)
