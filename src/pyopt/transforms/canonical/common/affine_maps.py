"""Simplifies affine expressions together with the values that they are applied to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import islice

from pyopt import ir
from pyopt.dialects import affine
from pyopt.dialects.arith import constant_integer
from pyopt.ir import AffineBinary, AffineConstant, AffineDim, AffineExpr, AffineMap, AffineSymbol, Value

_LARGEST_EXPRESSION = 100
"""Composition stops here: a chain of maps that each use their operand twice would double at every step."""

_ONE = AffineConstant(1)


def simplify_applied(applied: affine.AppliedMap) -> affine.AppliedMap:
    """With constants and `affine.apply` ops taken into the map, and no operand that is unused or repeated."""
    for compose in (True, False):
        inputs = _Inputs(applied.operands[applied.map.num_dims :])
        results = inputs.substitute(*applied, as_symbols=False, compose=compose)
        if all(map(_is_manageable, results)):
            return inputs.bind([_simplify(result) for result in results])
    return applied


class _Inputs:
    """Numbers values as dimensions and symbols."""

    def __init__(self, symbols: Sequence[Value]) -> None:
        self._symbols = symbols
        self._leaves: dict[tuple[Value, bool], AffineExpr] = {}

    def substitute(
        self, map: AffineMap, operands: Sequence[Value], as_symbols: bool, compose: bool
    ) -> list[AffineExpr]:
        leaves = [self.leaf(value, as_symbols or at >= map.num_dims, compose) for at, value in enumerate(operands)]
        return [result.substitute(leaves[: map.num_dims], leaves[map.num_dims :]) for result in map.results]

    def bind(self, results: Sequence[AffineExpr]) -> affine.AppliedMap:
        """The map of `results`, over only the values that they use."""
        used = {part for result in results for part in result.walk()}
        dims: list[Value] = []
        symbols: list[Value] = []
        renamed: list[AffineExpr] = []
        for (value, is_symbol), leaf in self._leaves.items():
            values, kind = (symbols, AffineSymbol) if is_symbol else (dims, AffineDim)
            renamed.append(kind(len(values)))
            if leaf in used:
                values.append(value)
        final = tuple(result.substitute(renamed, renamed) for result in results)
        return affine.AppliedMap(AffineMap(len(dims), len(symbols), final), (*dims, *symbols))

    def leaf(self, value: Value, is_symbol: bool, compose: bool) -> AffineExpr:
        if (number := constant_integer(value)) is not None and _fits(number):
            return AffineConstant(number)
        is_symbol |= value in self._symbols  # so that one value is not both
        if compose and isinstance(value.op, affine.Apply):
            return self.substitute(*value.op.applied, as_symbols=is_symbol, compose=False)[0]
        return self._leaves.setdefault(
            (value, is_symbol), (AffineSymbol if is_symbol else AffineDim)(len(self._leaves))
        )


def _fits(number: int) -> bool:
    return abs(number) < 1 << 63


def _size(expr: AffineExpr) -> int:
    return sum(1 for _ in islice(expr.walk(), _LARGEST_EXPRESSION + 1))


def _is_manageable(expr: AffineExpr) -> bool:
    """Small, affine, and with no constant that overflows or divisor that lowering would refuse."""
    if _size(expr) > _LARGEST_EXPRESSION:
        return False
    for part in expr.walk():
        match part:
            case AffineConstant(number) if not _fits(number):
                return False
            case AffineBinary("mod" | "floordiv" | "ceildiv", _, AffineConstant(divisor)) if divisor <= 0:
                return False
    return expr.is_affine


@cache
def _simplify(expr: AffineExpr) -> AffineExpr:
    """Collect like terms, if that makes the expression smaller."""
    terms: Counter[AffineExpr] = Counter()
    pending = [(expr, 1)]
    while pending:
        part, factor = pending.pop()
        match part:
            case AffineConstant(number):
                terms[_ONE] += factor * number
            case AffineBinary("+", lhs, rhs):
                pending += (rhs, factor), (lhs, factor)
            case AffineBinary("*", lhs, AffineConstant(number)):
                pending.append((lhs, factor * number))
            case AffineBinary(kind, lhs, rhs):
                terms[ir.affine_binary(kind, _simplify(lhs), _simplify(rhs))] += factor
            case _:
                terms[part] += factor
    if not all(map(_fits, terms.values())):
        return expr
    total: AffineExpr = AffineConstant(0)
    for term, factor in terms.items():
        total += term * factor
    return total if _size(total) < _size(expr) and _is_manageable(total) else expr
