"""Terms as formulas of z3: a value, and a condition under which it is poison.

A float is a number of the theory of floats, which has one NaN. Its bits are kept apart: ops that only move or sign a
NaN keep them, and any other gives some NaN. The functions of `math` that are not correctly rounded are uninterpreted.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import z3

from pyopt import ir
from pyopt.checking.proving.outcomes import UnknownError
from pyopt.checking.proving.terms import SMTTerm, Sort

_Formula = Any


class Encoder:
    def __init__(self, is_opaque: Callable[[SMTTerm], bool] = lambda _: False) -> None:
        """An opaque term stands for any value of its sort, so what holds then holds of the term."""
        self._is_opaque = is_opaque
        self._values: dict[SMTTerm, _Formula] = {}
        self._poison: dict[SMTTerm, _Formula] = {}
        self._bits: dict[SMTTerm, _Formula] = {}
        self._truths: dict[SMTTerm, _Formula] = {}

    def value(self, term: SMTTerm) -> _Formula:
        if term not in self._values:
            for inner in sorted(within([term], self._is_leaf), key=lambda each: each.serial):
                if inner not in self._values:
                    self._encode(inner)
        return self._values[term]

    def holds(self, condition: SMTTerm) -> _Formula:
        if condition not in self._truths:
            self._truths[condition] = self.value(condition) == 1
        return self._truths[condition]

    def refines(self, source: SMTTerm, target: SMTTerm) -> _Formula:
        """Anything may stand for poison, and any NaN for another."""
        same = self.value(source) == self.value(target)
        return z3.Or(self._poison[source], z3.And(z3.Not(self._poison[target]), same))

    def bits(self, term: SMTTerm) -> _Formula:
        value = self.value(term)
        if not isinstance(term.sort, ir.FloatType):
            return value
        if term not in self._bits:
            quiet_nan = ((1 << term.sort.format.exponent_bits + 1) - 1) << term.sort.format.fraction_bits - 1
            some_nan = z3.BitVec(f"nan{term.serial}", term.sort.width) | quiet_nan
            self._bits[term] = z3.If(z3.fpIsNaN(value), some_nan, z3.fpToIEEEBV(value))
        return self._bits[term]

    def _is_leaf(self, term: SMTTerm) -> bool:
        return term in self._values or self._is_opaque(term)

    def _encode(self, term: SMTTerm) -> None:
        name, *flags = term.op.split()
        poison = []
        if term.bits is not None:
            value = self._from_bits(term, z3.BitVecVal(term.bits, term.sort.width))
        elif not term.args or self._is_opaque(term):
            value = self._from_bits(term, z3.BitVec(f"t{term.serial}", term.sort.width))
            if term.may_be_poison:
                poison = [z3.Bool(f"p{term.serial}") if term.args else z3.BoolVal(True)]
        elif name == "defined":
            value = _bit(z3.Not(self._poison[term.args[0]]))
        elif name in ("select", "pick"):
            choice, *options = term.args
            cases = [self._values[choice] == (1 if name == "select" else at) for at in range(len(options) - 1)]
            value = _chosen(cases, map(self._values.get, options))
            poison = (
                [self._poison[choice], _chosen(cases, map(self._poison.get, options))] if term.may_be_poison else []
            )
            if isinstance(term.sort, ir.FloatType):
                self._bits[term] = _chosen(cases, map(self.bits, options))
        else:
            operands = [self._values[arg] for arg in term.args]
            value = self._computed(term, name, operands)
            poison = [self._poison[arg] for arg in term.args if arg.may_be_poison]
            poison += [_POISON[each](name, term.sort, value, *operands) for each in (name, *flags) if each in _POISON]
        self._values[term], self._poison[term] = value, z3.Or(poison) if poison else z3.BoolVal(False)

    def _from_bits(self, term: SMTTerm, bits: _Formula) -> _Formula:
        if not isinstance(term.sort, ir.FloatType):
            return bits
        self._bits[term] = bits
        return z3.fpBVToFP(bits, _float_sort(term.sort))

    def _computed(self, term: SMTTerm, op: str, operands: list[_Formula]) -> _Formula:
        name, _, variant = op.partition(".")
        if name in _ON_BITS:
            return self._from_bits(term, _ON_BITS[name](1 << term.sort.width - 1, *map(self.bits, term.args)))
        if name in ("cmpi", "cmpf"):
            return _bit((_INTEGER_TESTS if name == "cmpi" else _FLOAT_TESTS)[variant](*operands))
        if name == "truncf":
            return z3.fpFPToFP(_ROUNDINGS[variant], operands[0], _float_sort(term.sort))
        if name in _CONVERSIONS:
            return _CONVERSIONS[name](operands[0], term.sort)
        if name in _EXACT:
            return _EXACT[name](*operands)
        sorts = [*(operand.sort() for operand in operands), operands[0].sort()]
        return z3.Function(" ".join(map(str, [name, *sorts])), *sorts)(*operands)


def within(roots: Iterable[SMTTerm], is_leaf: Callable[[SMTTerm], bool] = lambda _: False) -> set[SMTTerm]:
    found, pending = set(roots), list(roots)
    while pending:
        term = pending.pop()
        if not is_leaf(term):
            pending += (new := set(term.args) - found)
            found |= new
    return found


def _float_sort(sort: Sort) -> _Formula:
    if not isinstance(sort, ir.FloatType) or sort.format.specials != "ieee" or sort.width not in (8, 16, 32, 64):
        raise UnknownError(f"the solver has no model of {sort}")
    return z3.FPSort(sort.format.exponent_bits, sort.format.fraction_bits + 1)


def _bit(condition: _Formula) -> _Formula:
    return z3.If(condition, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))


def _chosen(cases: list[_Formula], options: Iterable[_Formula]) -> _Formula:
    *earlier, last = options
    return reduce(lambda rest, pair: z3.If(*pair, rest), reversed(list(zip(cases, earlier, strict=True))), last)


def _rounded_quotient(a: _Formula, b: _Formula, step: int) -> _Formula:
    """Rounds up for a step of 1, and down for -1."""
    is_positive = (a < 0) == (b < 0)
    return z3.If(z3.And(z3.SRem(a, b) != 0, is_positive if step > 0 else z3.Not(is_positive)), a / b + step, a / b)


def _high_half(extend: Callable[..., _Formula], combine: Callable[..., _Formula], a: _Formula, b: _Formula) -> _Formula:
    width = a.size()
    return z3.Extract(2 * width - 1, width, combine(extend(width, a), extend(width, b)))


def _zeros_before(a: _Formula, positions: Iterable[int]) -> _Formula:
    cases = [z3.Extract(at, at, a) == 1 for at in positions]
    return _chosen(cases, (z3.BitVecVal(count, a.size()) for count in range(a.size() + 1)))


def _extremum(is_greater: bool, keeps_nan: bool) -> Callable[..., _Formula]:
    def choose(a: _Formula, b: _Formula) -> _Formula:
        sign = z3.fpIsPositive(a) if is_greater else z3.fpIsNegative(a)
        takes_first = z3.Or(
            a > b if is_greater else a < b, z3.And(z3.fpEQ(a, b), sign), z3.fpIsNaN(a if keeps_nan else b)
        )
        return z3.If(takes_first, a, b)

    return choose


def _whole(mode: str) -> Callable[..., _Formula]:
    return lambda x: z3.fpRoundToIntegral(_ROUNDINGS[mode], x)


def _outside(name: str, sort: Sort, _: _Formula, x: _Formula) -> _Formula:
    """Whether a float does not fit the integer. The bounds are powers of two, or too large for the float."""
    is_signed, whole = name == "fptosi", _whole("toward_zero")(x)
    limit = z3.fpRealToFP(_NEAREST, z3.RealVal(1 << sort.width - is_signed), x.sort())
    fits = z3.And(whole >= (-limit if is_signed else z3.FPVal(0, x.sort())), whole < limit, z3.Not(z3.fpIsInf(x)))
    return z3.Not(fits)


def _wraps(extend: Callable[..., _Formula], shift_back: Callable[..., _Formula]) -> Callable[..., _Formula]:
    def test(name: str, sort: Sort, result: _Formula, a: _Formula, b: _Formula = None) -> _Formula:
        if name == "trunci":
            return extend(a.size() - sort.width, result) != a
        if name == "shli":
            return shift_back(result, b) != a
        return _EXACT[name](extend(sort.width, a), extend(sort.width, b)) != extend(sort.width, result)

    return test


def _overshifts(_: str, sort: Sort, __: _Formula, ___: _Formula, amount: _Formula) -> _Formula:
    return z3.UGT(amount, sort.width - 1)


def _inexact(name: str, _: Sort, result: _Formula, a: _Formula, b: _Formula) -> _Formula:
    return (result << b if name.startswith("sh") else result * b) != a


_NEAREST = z3.RNE()
_ROUNDINGS = {
    "": _NEAREST, "to_nearest_even": _NEAREST, "to_nearest_away": z3.RNA(),
    "downward": z3.RTN(), "upward": z3.RTP(), "toward_zero": z3.RTZ(),
}  # fmt: skip

_EXACT: dict[str, Callable[..., _Formula]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shli": operator.lshift,
    "shrsi": operator.rshift,
    "shrui": z3.LShR,
    "maxsi": lambda a, b: z3.If(a > b, a, b),
    "minsi": lambda a, b: z3.If(a < b, a, b),
    "maxui": lambda a, b: z3.If(z3.UGT(a, b), a, b),
    "minui": lambda a, b: z3.If(z3.ULT(a, b), a, b),
    "divsi": operator.truediv,
    "divui": z3.UDiv,
    "remsi": z3.SRem,
    "remui": z3.URem,
    "ceildivsi": lambda a, b: _rounded_quotient(a, b, 1),
    "floordivsi": lambda a, b: _rounded_quotient(a, b, -1),
    "ceildivui": lambda a, b: z3.If(z3.URem(a, b) == 0, z3.UDiv(a, b), z3.UDiv(a, b) + 1),
    "carry": lambda a, b: _bit(z3.ULT(a + b, a)),
    "mulhsi": lambda a, b: _high_half(z3.SignExt, operator.mul, a, b),
    "mulhui": lambda a, b: _high_half(z3.ZeroExt, operator.mul, a, b),
    "absi": lambda a: z3.If(a < 0, -a, a),
    "ctlz": lambda a: _zeros_before(a, reversed(range(a.size()))),
    "cttz": lambda a: _zeros_before(a, range(a.size())),
    "ctpop": lambda a: reduce(operator.add, (z3.LShR(a, at) & 1 for at in range(a.size()))),
    "addf": lambda a, b: z3.fpAdd(_NEAREST, a, b),
    "subf": lambda a, b: z3.fpSub(_NEAREST, a, b),
    "mulf": lambda a, b: z3.fpMul(_NEAREST, a, b),
    "divf": lambda a, b: z3.fpDiv(_NEAREST, a, b),
    "fma": lambda a, b, c: z3.fpFMA(_NEAREST, a, b, c),
    "sqrt": lambda x: z3.fpSqrt(_NEAREST, x),
    "maximumf": _extremum(is_greater=True, keeps_nan=True),
    "minimumf": _extremum(is_greater=False, keeps_nan=True),
    "maxnumf": _extremum(is_greater=True, keeps_nan=False),
    "minnumf": _extremum(is_greater=False, keeps_nan=False),
    "ceil": _whole("upward"),
    "floor": _whole("downward"),
    "trunc": _whole("toward_zero"),
    "round": _whole("to_nearest_away"),
    "roundeven": _whole("to_nearest_even"),
    "isnan": lambda x: _bit(z3.fpIsNaN(x)),
    "isinf": lambda x: _bit(z3.fpIsInf(x)),
    "isfinite": lambda x: _bit(z3.Not(z3.Or(z3.fpIsNaN(x), z3.fpIsInf(x)))),
    "isnormal": lambda x: _bit(z3.fpIsNormal(x)),
}

_ON_BITS: dict[str, Callable[..., _Formula]] = {
    "bitcast": lambda _, x: x,
    "negf": lambda sign, x: x ^ sign,
    "absf": lambda sign, x: x & sign - 1,
    "copysign": lambda sign, x, y: x & sign - 1 | y & sign,
}

_CONVERSIONS: dict[str, Callable[[_Formula, Sort], _Formula]] = {
    "extsi": lambda a, sort: z3.SignExt(sort.width - a.size(), a),
    "extui": lambda a, sort: z3.ZeroExt(sort.width - a.size(), a),
    "trunci": lambda a, sort: z3.Extract(sort.width - 1, 0, a),
    "extf": lambda x, sort: z3.fpFPToFP(_NEAREST, x, _float_sort(sort)),
    "sitofp": lambda a, sort: z3.fpSignedToFP(_NEAREST, z3.SignExt(1, a), _float_sort(sort)),
    "uitofp": lambda a, sort: z3.fpUnsignedToFP(_NEAREST, z3.ZeroExt(1, a), _float_sort(sort)),
    "fptosi": lambda x, sort: z3.fpToSBV(z3.RTZ(), x, z3.BitVecSort(sort.width)),
    "fptoui": lambda x, sort: z3.fpToUBV(z3.RTZ(), x, z3.BitVecSort(sort.width)),
}

_POISON: dict[str, Callable[..., _Formula]] = {
    "shli": _overshifts,
    "shrsi": _overshifts,
    "shrui": _overshifts,
    "fptosi": _outside,
    "fptoui": _outside,
    "nsw": _wraps(z3.SignExt, operator.rshift),
    "nuw": _wraps(z3.ZeroExt, z3.LShR),
    "exact": _inexact,
}
"""By op or flag. Each takes the name of the op, its sort, its value and its operands."""

_INTEGER_TESTS: dict[str, Callable[..., _Formula]] = {
    "eq": operator.eq, "ne": operator.ne,
    "slt": operator.lt, "sle": operator.le, "sgt": operator.gt, "sge": operator.ge,
    "ult": z3.ULT, "ule": z3.ULE, "ugt": z3.UGT, "uge": z3.UGE,
}  # fmt: skip

_ORDERED: dict[str, Callable[..., _Formula]] = {
    "eq": z3.fpEQ, "gt": z3.fpGT, "ge": z3.fpGEQ, "lt": z3.fpLT, "le": z3.fpLEQ, "ne": lambda a, b: z3.Or(a < b, a > b),
}  # fmt: skip


def _or_unordered(test: Callable[..., _Formula]) -> Callable[..., _Formula]:
    return lambda a, b: z3.Or(z3.fpIsNaN(a), z3.fpIsNaN(b), test(a, b))


_FLOAT_TESTS: dict[str, Callable[..., _Formula]] = {
    **{f"o{name}": test for name, test in _ORDERED.items()},
    **{f"u{name}": _or_unordered(test) for name, test in _ORDERED.items()},
    "false": lambda a, b: z3.BoolVal(False),
    "true": lambda a, b: z3.BoolVal(True),
    "uno": _or_unordered(lambda a, b: False),
    "ord": lambda a, b: z3.Or(a < b, a >= b),
}
