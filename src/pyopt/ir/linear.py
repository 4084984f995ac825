"""Linear forms: how ops state sizes and loop bounds, and what analyses of indices compute with."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from pyopt.ir.builtin.affine import AffineBinary, AffineConstant, AffineDim, AffineExpr, AffineMap, AffineSymbol
from pyopt.ir.builtin.types import ShapedType
from pyopt.ir.graph.values import Value


class DimSize(NamedTuple):
    """The size of a tensor or memref in one dimension."""

    shaped: Value
    dim: int


class Nonlinear(NamedTuple):
    """A product, or a division by a positive number that rounds down. It counts as one variable."""

    operator: Literal["*", "floordiv", "mod"]
    lhs: LinearForm
    rhs: LinearForm


Atom: TypeAlias = Value | DimSize | Nonlinear
"""A variable of a linear form. An integer value is read as signed."""


class LinearForm:
    """A constant plus a multiple of each of some atoms, over the integers: nothing wraps.

    Build one with `of` or `size`, and combine with `+`, `-`, `*`, `//`, `%` and `ceildiv`.
    """

    __slots__ = ("coefficients", "constant")

    def __init__(self, constant: int = 0, coefficients: Mapping[Atom, int] | None = None) -> None:
        self.constant = constant
        self.coefficients: Mapping[Atom, int] = {atom: c for atom, c in (coefficients or {}).items() if c}

    @staticmethod
    def of(term: LinearForm | Atom | int) -> LinearForm:
        if isinstance(term, LinearForm):
            return term
        return LinearForm(term) if isinstance(term, int) else LinearForm(0, {term: 1})

    @staticmethod
    def size(shaped: Value, dim: int) -> LinearForm:
        """The size of a dimension, which is a constant if the type states it."""
        static = shaped.type.shape[dim] if isinstance(shaped.type, ShapedType) else None
        return LinearForm.of(DimSize(shaped, dim) if static is None else static)

    @staticmethod
    def shape(shaped: Value) -> list[LinearForm]:
        """The size of each dimension of a ranked value."""
        assert isinstance(shaped.type, ShapedType)
        return [LinearForm.size(shaped, dim) for dim in range(shaped.type.rank)]

    @staticmethod
    def apply(map: AffineMap, inputs: Sequence[LinearForm | Atom | int]) -> list[LinearForm]:
        """The results of an affine map, given its dimensions and then its symbols."""
        forms = [LinearForm.of(each) for each in inputs]
        return [_evaluate(result, forms, forms[map.num_dims :]) for result in map.results]

    @property
    def number(self) -> int | None:
        """The constant, if there is no atom."""
        return None if self.coefficients else self.constant

    @property
    def leaf(self) -> Value | DimSize | None:
        """The value or size, if the form is that alone."""
        if self.constant or list(self.coefficients.values()) != [1]:
            return None
        (atom,) = self.coefficients
        return None if isinstance(atom, Nonlinear) else atom

    def substitute(self, replacement: Callable[[Value | DimSize], LinearForm]) -> LinearForm:
        """Replace every value and size, within nonlinear atoms too."""
        total = LinearForm(self.constant)
        for atom, coefficient in self.coefficients.items():
            if isinstance(atom, Nonlinear):
                lhs, rhs = atom.lhs.substitute(replacement), atom.rhs.substitute(replacement)
                total += _OPERATORS[atom.operator](lhs, rhs) * coefficient
            else:
                total += replacement(atom) * coefficient
        return total

    def leaves(self) -> list[Value | DimSize]:
        """Each occurrence of a value or a size, within nonlinear atoms too."""
        found: list[Value | DimSize] = []
        for atom in self.coefficients:
            found += atom.lhs.leaves() + atom.rhs.leaves() if isinstance(atom, Nonlinear) else [atom]
        return found

    def __add__(self, other: LinearForm | int) -> LinearForm:
        other, coefficients = LinearForm.of(other), dict(self.coefficients)
        for atom, coefficient in other.coefficients.items():
            coefficients[atom] = coefficients.get(atom, 0) + coefficient
        return LinearForm(self.constant + other.constant, coefficients)

    def __mul__(self, other: LinearForm | int) -> LinearForm:
        other = LinearForm.of(other)
        if (factor := other.number) is not None:
            return LinearForm(self.constant * factor, {atom: c * factor for atom, c in self.coefficients.items()})
        return LinearForm.of(Nonlinear("*", self, other)) if self.number is None else other * self

    def __floordiv__(self, other: LinearForm | int) -> LinearForm:
        other = LinearForm.of(other)
        if (divisor := self._exact_divisor(other)) is None:
            return LinearForm.of(Nonlinear("floordiv", self, other))
        return LinearForm(self.constant // divisor, {atom: c // divisor for atom, c in self.coefficients.items()})

    def __mod__(self, other: LinearForm | int) -> LinearForm:
        other = LinearForm.of(other)
        divisor = self._exact_divisor(other)
        return LinearForm.of(Nonlinear("mod", self, other) if divisor is None else self.constant % divisor)

    def _exact_divisor(self, other: LinearForm) -> int | None:
        """The other form, if it is a positive number that divides every coefficient."""
        divisor = other.number or 0
        return divisor if divisor > 0 and not any(c % divisor for c in self.coefficients.values()) else None

    def ceildiv(self, other: LinearForm | int) -> LinearForm:
        return (self + other - 1) // other

    def __neg__(self) -> LinearForm:
        return self * -1

    def __sub__(self, other: LinearForm | int) -> LinearForm:
        return self + -other

    def __rsub__(self, other: int) -> LinearForm:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, LinearForm):
            return NotImplemented
        return self.constant == other.constant and self.coefficients == other.coefficients

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.coefficients.items())))

    def __repr__(self) -> str:
        return " + ".join([*(f"{c} * {atom}" for atom, c in self.coefficients.items()), str(self.constant)])


_OPERATORS: dict[str, Callable[[LinearForm, LinearForm], LinearForm]] = {
    "+": LinearForm.__add__,
    "*": LinearForm.__mul__,
    "floordiv": LinearForm.__floordiv__,
    "ceildiv": LinearForm.ceildiv,
    "mod": LinearForm.__mod__,
}


def _evaluate(expr: AffineExpr, dims: Sequence[LinearForm], symbols: Sequence[LinearForm]) -> LinearForm:
    match expr:
        case AffineDim(position):
            return dims[position]
        case AffineSymbol(position):
            return symbols[position]
        case AffineConstant(value):
            return LinearForm(value)
    assert isinstance(expr, AffineBinary)
    return _OPERATORS[expr.operator](_evaluate(expr.lhs, dims, symbols), _evaluate(expr.rhs, dims, symbols))
