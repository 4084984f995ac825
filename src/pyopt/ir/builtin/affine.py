"""Affine expressions, maps and sets.

The operators simplify locally, exactly as far as MLIR's do: its parser builds through them, so this decides how a
map prints.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, Literal, TypeAlias

from pyopt.ir.builtin.base import Attribute
from pyopt.ir.builtin.interning import Interned
from pyopt.ir.late import resolve

AffineOperator: TypeAlias = Literal["+", "*", "mod", "floordiv", "ceildiv"]


class AffineExpr(Interned):
    """Build with `+`, `-`, `*`, `%`, `//` and `ceildiv`; an int stands for a constant."""

    def __add__(self, other: AffineExpr | int) -> AffineExpr:
        return affine_binary("+", self, other)

    def __mul__(self, other: AffineExpr | int) -> AffineExpr:
        return affine_binary("*", self, other)

    def __mod__(self, other: AffineExpr | int) -> AffineExpr:
        return affine_binary("mod", self, other)

    def __floordiv__(self, other: AffineExpr | int) -> AffineExpr:
        return affine_binary("floordiv", self, other)

    def ceildiv(self, other: AffineExpr | int) -> AffineExpr:
        return affine_binary("ceildiv", self, other)

    def __neg__(self) -> AffineExpr:
        return self * -1

    def __sub__(self, other: AffineExpr | int) -> AffineExpr:
        return self + -other

    def __rsub__(self, other: int) -> AffineExpr:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__

    def walk(self) -> Iterator[AffineExpr]:
        """This expression and all within it."""
        pending = [self]
        while pending:
            yield (expr := pending.pop())
            if isinstance(expr, AffineBinary):
                pending += expr.rhs, expr.lhs

    @cached_property
    def dims(self) -> frozenset[int]:
        """The positions of the dimensions that occur."""
        if isinstance(self, AffineBinary):
            return self.lhs.dims | self.rhs.dims
        return frozenset([self.position] if isinstance(self, AffineDim) else [])

    @cached_property
    def is_affine(self) -> bool:
        """Whether no divisor, and at most one side of each product, has a dimension in it."""
        if not isinstance(self, AffineBinary):
            return True
        nonlinear = self.operator != "+" and self.rhs.dims and (self.lhs.dims or self.operator != "*")
        return not nonlinear and self.lhs.is_affine and self.rhs.is_affine

    @cached_property
    def known_divisor(self) -> int:
        """A number that divides every value of the expression."""
        match self:
            case AffineConstant(value):
                return abs(value)
            case AffineBinary("*", lhs, rhs):
                return lhs.known_divisor * rhs.known_divisor
            case AffineBinary("+" | "mod", lhs, rhs):
                return math.gcd(lhs.known_divisor, rhs.known_divisor)
            case AffineBinary(_, lhs, AffineConstant(value)) if value and lhs.known_divisor % value == 0:
                return abs(lhs.known_divisor // value)
        return 1

    def evaluate(self, dims: Sequence[Any], symbols: Sequence[Any] = ()) -> Any:
        """The value, given anything with Python's arithmetic operators: ints or numpy arrays."""
        if isinstance(self, AffineBinary):
            return _ARITHMETIC[self.operator](self.lhs.evaluate(dims, symbols), self.rhs.evaluate(dims, symbols))
        if isinstance(self, AffineDim | AffineSymbol):
            return (dims if isinstance(self, AffineDim) else symbols)[self.position]
        assert isinstance(self, AffineConstant)
        return self.value

    def substitute(self, dims: Sequence[AffineExpr], symbols: Sequence[AffineExpr] = ()) -> AffineExpr:
        """Replace dimensions and symbols by position; those past the end of the lists stay."""
        match self:
            case AffineBinary(kind, lhs, rhs):
                return affine_binary(kind, lhs.substitute(dims, symbols), rhs.substitute(dims, symbols))
            case AffineDim(position) if position < len(dims):
                return dims[position]
            case AffineSymbol(position) if position < len(symbols):
                return symbols[position]
        return self

    def __repr__(self) -> str:
        return resolve("pyopt.syntax.printing.affine:spell_affine")(self)  # type: ignore[no-any-return]


class AffineConstant(AffineExpr):
    value: int


class AffineDim(AffineExpr):
    position: int


class AffineSymbol(AffineExpr):
    position: int


class AffineBinary(AffineExpr):
    operator: AffineOperator
    lhs: AffineExpr
    rhs: AffineExpr


def affine_binary(kind: AffineOperator, lhs: AffineExpr | int, rhs: AffineExpr | int) -> AffineExpr:
    """`lhs kind rhs`, simplified."""
    a = AffineConstant(lhs) if isinstance(lhs, int) else lhs
    b = AffineConstant(rhs) if isinstance(rhs, int) else rhs
    if kind in ("+", "*"):
        if isinstance(a, AffineConstant) and isinstance(b, AffineConstant):
            return _folded(kind, a, b)
        if isinstance(a, AffineConstant) or (b.dims and not a.dims) or _out_of_order(a, b):
            a, b = b, a
        return (_simplify_sum if kind == "+" else _simplify_product)(a, b) or AffineBinary(kind, a, b)
    if not isinstance(b, AffineConstant) or b.value == 0 or (kind == "mod" and b.value < 0):
        return AffineBinary(kind, a, b)
    if isinstance(a, AffineConstant):
        return _folded(kind, a, b)
    simpler = _simplify_mod(a, b.value) if kind == "mod" else _simplify_quotient(kind, a, b.value)
    return simpler or AffineBinary(kind, a, b)


_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "*": operator.mul,
    "mod": operator.mod,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: a // b + (a % b != 0),
}


def _folded(kind: AffineOperator, a: AffineConstant, b: AffineConstant) -> AffineExpr:
    value = _ARITHMETIC[kind](a.value, b.value)
    return AffineConstant(value) if -(1 << 63) <= value < 1 << 63 else AffineBinary(kind, a, b)


def _out_of_order(a: AffineExpr, b: AffineExpr) -> bool:
    return isinstance(a, AffineDim | AffineSymbol) and isinstance(b, type(a)) and a.position > b.position


def _scaled(expr: AffineExpr) -> tuple[AffineExpr, int]:
    match expr:
        case AffineBinary("*", term, AffineConstant(factor)):
            return term, factor
    return expr, 1


def _simplify_sum(a: AffineExpr, b: AffineExpr) -> AffineExpr | None:
    (term, factor), (other, other_factor) = _scaled(a), _scaled(b)
    match a, b:
        case _, AffineConstant(0):
            return a
        case AffineBinary("+", rest, AffineConstant() as first), AffineConstant():
            total = first + b
            return rest + total if isinstance(total, AffineConstant) else None
        case _ if term is other:
            return term * (factor + other_factor)
        case AffineBinary("+", rest, AffineConstant() as first), _:
            return rest + b + first
    match other:  # a - (a floordiv q) * q is a mod q
        case AffineBinary("*", AffineBinary("floordiv", x, q), r) if x is a and q is r and other_factor == -1:
            return a % q
        case AffineBinary("floordiv", x, AffineConstant(n)) if x is a and n == -other_factor > 0:
            return a % n
    match a, b:  # the same with the last term of a sum, which MLIR tries only before a scaled quotient
        case AffineBinary("+", rest, last), AffineBinary("*", AffineBinary("floordiv"), _):
            simpler = b + last if b.dims and not last.dims else _simplify_sum(last, b)
            return simpler and rest + simpler
    return None


def _simplify_product(a: AffineExpr, b: AffineExpr) -> AffineExpr | None:
    match a, b:
        case _, AffineConstant(1):
            return a
        case _, AffineConstant(0):
            return b
        case AffineBinary("*", rest, AffineConstant() as first), AffineConstant():
            total = first * b
            return rest * total if isinstance(total, AffineConstant) else None
        case AffineBinary("*", rest, AffineConstant() as first), _ if not b.dims:
            return rest * b * first
    return None


def _simplify_quotient(kind: AffineOperator, a: AffineExpr, divisor: int) -> AffineExpr | None:
    match a:
        case _ if divisor == 1:
            return a
        case AffineBinary("*", term, AffineConstant(factor)) if factor % divisor == 0:
            return term * (factor // divisor)
        case AffineBinary("+", x, y) if kind == "floordiv" and 0 in (
            x.known_divisor % divisor,
            y.known_divisor % divisor,
        ):
            return x // divisor + y // divisor
    return None


def _simplify_mod(a: AffineExpr, modulus: int) -> AffineExpr | None:
    match a:
        case _ if a.known_divisor % modulus == 0:
            return AffineConstant(0)
        case AffineBinary("+", x, y) if x.known_divisor % modulus == 0:
            return y % modulus
        case AffineBinary("+", x, y) if y.known_divisor % modulus == 0:
            return x % modulus
        case AffineBinary("mod", x, AffineConstant(inner)) if inner > 0 and inner % modulus == 0:
            return x % modulus
    return None


class AffineMap(Attribute):
    """`affine_map<(dims)[symbols] -> (results)>`."""

    num_dims: int
    num_symbols: int
    results: tuple[AffineExpr, ...]

    @staticmethod
    def projection(num_dims: int, positions: Iterable[int]) -> AffineMap:
        """The map whose results are the dimensions at `positions`."""
        return AffineMap(num_dims, 0, tuple(map(AffineDim, positions)))

    @staticmethod
    @cache
    def identity(rank: int) -> AffineMap:
        return AffineMap.projection(rank, range(rank))

    @property
    def num_inputs(self) -> int:
        return self.num_dims + self.num_symbols

    @cached_property
    def positions(self) -> tuple[int | None, ...]:
        """For each result, the dimension that it is, or None for any other expression."""
        return tuple(result.position if isinstance(result, AffineDim) else None for result in self.results)

    @cached_property
    def is_identity(self) -> bool:
        return self.positions == tuple(range(self.num_dims))

    @cached_property
    def is_projected_permutation(self) -> bool:
        """Every result is a dimension, and none occurs twice."""
        return not self.num_symbols and None not in self.positions and len(set(self.results)) == len(self.results)

    @property
    def is_permutation(self) -> bool:
        return self.is_projected_permutation and len(self.results) == self.num_dims

    def evaluate(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        """The results for the dimensions followed by the symbols."""
        return tuple(result.evaluate(inputs, inputs[self.num_dims :]) for result in self.results)

    def compose(self, inner: AffineMap) -> AffineMap:
        """This map applied to the results of `inner`, whose symbols come after this map's."""
        shifted = [AffineSymbol(self.num_symbols + i) for i in range(inner.num_symbols)]
        dims = [result.substitute((), shifted) for result in inner.results]
        results = tuple(result.substitute(dims) for result in self.results)
        return AffineMap(inner.num_dims, self.num_symbols + inner.num_symbols, results)


class AffineSet(Attribute):
    """The points at which each constraint is zero (where `equalities` says so) or at least zero."""

    num_dims: int
    num_symbols: int
    constraints: tuple[AffineExpr, ...]
    equalities: tuple[bool, ...]
