"""Scalars as hash-consed terms, so that two computations are the same if they are the same object.

An op is named as the interpreter's rule for it, with its flags after spaces: `addi nsw`, `cmpf.olt`. Integers have only
a width, and an index is an `i64`. Memory that has not been written holds poison.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from pyopt import ir
from pyopt.checking.proving.outcomes import UnknownError
from pyopt.interpreter.rules import RULES
from pyopt.interpreter.rules.floats import FLOAT_COMPARISONS, truncation
from pyopt.interpreter.rules.integers import INTEGER_COMPARISONS
from pyopt.interpreter.rules.kernels import ScalarRule, kernel_of
from pyopt.interpreter.values.poison import Partial
from pyopt.runtime.numbers import OBJECT, Array, from_bits, to_bits

Sort: TypeAlias = ir.IntegerType | ir.FloatType

COMMUTATIVE = {
    "addi",
    "muli",
    "andi",
    "ori",
    "xori",
    "maxsi",
    "minsi",
    "maxui",
    "minui",
    "addf",
    "mulf",
    "cmpi.eq",
    "cmpi.ne",
}
_MAKES_POISON = {"shli", "shrsi", "shrui", "fptosi", "fptoui"}
_IDENTITIES = {"addi": 0, "muli": 1, "ori": 0, "xori": 0}
_QUICK: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add, "subi": operator.sub, "muli": operator.mul, "minsi": min, "maxsi": max,
    "cmpi.eq": operator.eq, "cmpi.ne": operator.ne, "cmpi.slt": operator.lt, "cmpi.sle": operator.le,
}  # fmt: skip
"""The folds that indices need all the time."""


class SMTTerm:
    __slots__ = ("args", "bits", "may_be_poison", "op", "serial", "sort")

    def __init__(self, op: str, sort: Sort, args: tuple[SMTTerm, ...], serial: int, may_be_poison: bool) -> None:
        self.op, self.sort, self.args, self.may_be_poison = op, sort, args, may_be_poison
        self.serial = serial
        """Larger than that of any term within it."""
        self.bits: int | None = None
        """Those of a constant."""

    @property
    def number(self) -> int | None:
        """An integer constant, read as signed."""
        return self.bits and self.bits - (self.bits >> self.sort.width - 1 << self.sort.width)


@cache
def sort_of(type: ir.Type) -> Sort:
    """The sort of a scalar, or of the elements of a container."""
    scalar = ir.element_of(type)
    if isinstance(scalar, ir.IntegerType | ir.IndexType) and scalar.width:
        return ir.IntegerType(scalar.width)
    if isinstance(scalar, ir.FloatType):
        return scalar
    raise UnknownError(f"a proof has no model of the type {type}")


class Terms:
    """Makes each term once, and folds constants."""

    def __init__(self) -> None:
        self._made: dict[Hashable, SMTTerm] = {}
        self._wholes: dict[Hashable, SMTTerm] = {}
        self.true, self.false = self.constant(1, ir.I1), self.constant(0, ir.I1)

    def _leaf(self, op: str, sort: Sort, key: Hashable) -> SMTTerm:
        if (term := self._made.get((op, sort, key))) is None:
            term = self._made[op, sort, key] = SMTTerm(op, sort, (), len(self._made), op == "poison")
        return term

    def constant(self, bits: int, sort: Sort = ir.I64) -> SMTTerm:
        term = self._leaf("constant", sort, bits := bits & (1 << sort.width) - 1)
        term.bits = bits
        return term

    def poison(self, sort: Sort) -> SMTTerm:
        return self._leaf("poison", sort, None)

    def symbols(self, name: Hashable, shape: Sequence[int], sort: Sort) -> Array:
        return array_of([self._leaf("symbol", sort, (name, index)) for index in np.ndindex(*shape)], shape)

    def constants(self, numbers: Array, sort: Sort) -> Array:
        return array_of([self.constant(int(bits), sort) for bits in to_bits(np.ravel(numbers), sort)], numbers.shape)

    def apply(self, op: str, sort: Sort, *args: SMTTerm) -> SMTTerm:
        if (term := self._made.get((op, sort, args))) is None:
            term = self._made[op, sort, args] = self._simplified(op, sort, args)
        return term

    def _simplified(self, op: str, sort: Sort, args: tuple[SMTTerm, ...]) -> SMTTerm:
        name, _, flags = op.partition(" ")
        if name in COMMUTATIVE and args[0].serial > args[1].serial:
            return self.apply(op, sort, args[1], args[0])
        may_be_poison = False
        for arg in args:
            may_be_poison |= arg.may_be_poison
        if name in ("select", "pick"):
            if (choice := args[0].bits) is not None:
                return args[2 - choice] if name == "select" else args[1 + min(choice, len(args) - 2)]
            if not args[0].may_be_poison and len(set(args[1:])) == 1:
                return args[1]
        elif name == "defined":
            if not may_be_poison or args[0].op == "poison":
                return self.false if may_be_poison else self.true
            may_be_poison = False
        elif may_be_poison and any(arg.op == "poison" for arg in args):
            return self.poison(sort)
        elif args[0].bits is not None or args[-1].bits is not None:
            if all(arg.bits is not None for arg in args) and not name.startswith("softmax"):
                return self._folded(op, sort, args)
            if name in _IDENTITIES and not flags and _IDENTITIES[name] in (args[0].bits, args[1].bits):
                return args[args[0].bits is not None]
        return SMTTerm(op, sort, args, len(self._made), may_be_poison or bool(flags) or name in _MAKES_POISON)

    def _folded(self, op: str, sort: Sort, args: tuple[SMTTerm, ...]) -> SMTTerm:
        if op in _QUICK:
            return self.constant(_QUICK[op](args[0].number or 0, args[1].number or 0), sort)
        arrays = [
            from_bits(np.array([arg.bits], OBJECT if arg.sort.width > 64 else np.uint64), arg.sort) for arg in args
        ]
        try:
            with np.errstate(all="ignore"):
                result = kernel_of(_rule(op), tuple(arg.sort for arg in args), sort)(_NOWHERE, *arrays)
        except ir.Error:  # a division that the path has already refused
            return self.poison(sort)
        return self.poison(sort) if isinstance(result, Partial) else self.constant(int(to_bits(result, sort)[0]), sort)

    # Shorthands.

    def binary(self, op: str, a: SMTTerm, b: SMTTerm | int) -> SMTTerm:
        b = self.constant(b, a.sort) if isinstance(b, int) else b
        return self.apply(op, ir.I1 if op.startswith("cmp") else a.sort, a, b)

    def select(self, condition: SMTTerm, chosen: SMTTerm, other: SMTTerm) -> SMTTerm:
        return self.apply("select", chosen.sort, condition, chosen, other)

    def negated(self, condition: SMTTerm) -> SMTTerm:
        return self.binary("xori", condition, 1)

    def resized(self, number: SMTTerm, sort: Sort, signed: bool = True) -> SMTTerm:
        if number.sort is sort:
            return number
        return self.apply("trunci" if sort.width < number.sort.width else "extsi" if signed else "extui", sort, number)

    def cast(self, term: SMTTerm, sort: Sort) -> SMTTerm:
        """The same bits in another sort."""
        if term.op == "bitcast":
            term = term.args[0]
        return term if term.sort is sort else self.apply("bitcast", sort, term)

    def split(self, whole: SMTTerm, sort: Sort) -> list[SMTTerm]:
        """The parts of a scalar, the lowest bits first."""
        bits, narrow = self.cast(whole, ir.IntegerType(whole.sort.width)), ir.IntegerType(sort.width)
        shifted = (self.binary("shrui", bits, at) if at else bits for at in range(0, whole.sort.width, sort.width))
        parts = [self.cast(self.resized(each, narrow), sort) for each in shifted]
        self._wholes[whole.sort, *parts] = whole
        return parts

    def joined(self, parts: Sequence[SMTTerm], sort: Sort) -> SMTTerm:
        if (whole := self._wholes.get((sort, *parts))) is None:
            whole, narrow = self.constant(0, ir.IntegerType(sort.width)), ir.IntegerType(parts[0].sort.width)
            for position, part in enumerate(parts):
                wide = self.resized(self.cast(part, narrow), whole.sort, signed=False)
                whole = self.binary("ori", whole, self.binary("muli", wide, 1 << position * narrow.width))
        return self.cast(whole, sort)


_NOWHERE: Any = None
"""The op that a kernel would blame for poison."""


@cache
def _rule(op: str) -> ScalarRule:
    (name, _, variant), *flags = op.split()[0].partition("."), *op.split()[1:]
    families = {"cmpi": INTEGER_COMPARISONS, "cmpf": FLOAT_COMPARISONS}
    rule = families[name][variant] if name in families else truncation(variant) if variant else RULES[name]
    return rule._replace(flags=frozenset(flags))


def array_of(terms: Sequence[SMTTerm], shape: Sequence[int]) -> Array:
    return np.fromiter(terms, OBJECT, len(terms)).reshape(shape)


def filled(shape: Sequence[int], term: SMTTerm) -> Array:
    return np.full(shape, term, OBJECT)


def each(function: Callable[..., SMTTerm], *operands: Any) -> Any:
    """Applies a function to terms, or to the elements of arrays of them, which broadcast together."""
    if not any(isinstance(operand, np.ndarray) for operand in operands):
        return function(*operands)
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), OBJECT)
