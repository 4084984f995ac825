"""Affine expressions, maps and sets as text."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.ir import AffineBinary, AffineConstant, AffineDim, AffineExpr, AffineMap, AffineSet, AffineSymbol


def _plain(leaf: AffineDim | AffineSymbol) -> str:
    return f"{'d' if isinstance(leaf, AffineDim) else 's'}{leaf.position}"


def spell_affine(expr: AffineExpr, name: Callable[[AffineDim | AffineSymbol], str] = _plain) -> str:
    def tight(inner: AffineExpr) -> str:
        return f"({loose(inner)})" if isinstance(inner, AffineBinary) else loose(inner)

    def loose(inner: AffineExpr) -> str:
        match inner:
            case AffineBinary("*", term, AffineConstant(-1)):
                return f"-{tight(term)}"
            case AffineBinary("+", lhs, AffineBinary("*", term, AffineConstant(-1))):
                is_sum = isinstance(term, AffineBinary) and term.operator == "+"
                return f"{loose(lhs)} - {tight(term) if is_sum else loose(term)}"
            case AffineBinary("+", lhs, AffineBinary("*", term, AffineConstant(factor))) if factor < 0:
                return f"{loose(lhs)} - {tight(term)} * {-factor}"
            case AffineBinary("+", lhs, AffineConstant(value)) if value < 0:
                return f"{loose(lhs)} - {-value}"
            case AffineBinary("+", lhs, rhs):
                return f"{loose(lhs)} + {loose(rhs)}"
            case AffineBinary(operator, lhs, rhs):
                return f"{tight(lhs)} {operator} {tight(rhs)}"
            case AffineConstant(value):
                return str(value)
        assert isinstance(inner, AffineDim | AffineSymbol)
        return name(inner)

    return loose(expr)


def spell_subscripts(map: AffineMap, operands: Sequence[str]) -> str:
    """The results of a map, written over the names of its operands."""

    def name(leaf: AffineDim | AffineSymbol) -> str:
        if isinstance(leaf, AffineDim):
            return operands[leaf.position]
        return f"symbol({operands[map.num_dims + leaf.position]})"

    return ", ".join(spell_affine(result, name) for result in map.results)


def spell_map(map: AffineMap) -> str:
    return f"affine_map<{_inputs(map)} -> ({', '.join(spell_affine(result) for result in map.results)})>"


def spell_set(set: AffineSet) -> str:
    pairs = zip(set.constraints, set.equalities, strict=True)
    constraints = ", ".join(f"{spell_affine(expr)} {'==' if equal else '>='} 0" for expr, equal in pairs)
    return f"affine_set<{_inputs(set)} : ({constraints})>"


def _inputs(owner: AffineMap | AffineSet) -> str:
    dims = ", ".join(f"d{i}" for i in range(owner.num_dims))
    symbols = ", ".join(f"s{i}" for i in range(owner.num_symbols))
    return f"({dims})[{symbols}]" if symbols else f"({dims})"
