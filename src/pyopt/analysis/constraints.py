"""Bounds linear forms over the integer points of a polyhedron, by Fourier-Motzkin elimination.

Equalities are solved exactly, which includes the GCD test. Then each variable is eliminated from the inequalities by
pairing its lower bounds with its upper ones, and each new inequality is tightened to the integers. This is the real
shadow of Pugh's Omega test: it may keep a point that is no solution, and never loses one.

    2i = 2j + 1                      no solution, since 2 does not divide 1
    i = j + 8, 0 <= j, i <= 7        j + 8 <= 7 and 0 <= j give 8 <= 7: no solution
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.ir import LinearForm
from pyopt.ir.linear import Atom

_MOST_INEQUALITIES = 200
"""Elimination may square their number. Any beyond this are dropped, which only loosens the answer."""


class Extent(NamedTuple):
    """The integers from `low` to `high`, both included. None is no limit."""

    low: int | None = None
    high: int | None = None


class _InfeasibleError(Exception):
    """The constraints contradict each other."""


def new_variable() -> ir.Value:
    """An atom that stands for no value of the program."""
    return ir.Value(ir.INDEX, None, 0)


def ranges_of(
    objectives: Sequence[LinearForm], zeros: Sequence[LinearForm], non_negatives: Sequence[LinearForm]
) -> list[Extent] | None:
    """The range of each objective where some forms are 0 and others at least 0. None if they cannot be."""
    try:
        forms = _solve(list(zeros), [*objectives, *non_negatives])
        inequalities = forms[len(objectives) :]
        _project(inequalities, onto=None)
        return [_range_of(objective, inequalities) for objective in forms[: len(objectives)]]
    except _InfeasibleError:
        return None


def _solve(zeros: list[LinearForm], forms: list[LinearForm]) -> list[LinearForm]:
    """Rewrite the forms in variables that are free of the equalities."""
    while zeros:
        zero = zeros[-1]
        divisor = math.gcd(*zero.coefficients.values())
        if zero.constant % divisor if divisor else zero.constant:
            raise _InfeasibleError
        if divisor == 0:
            zeros.pop()
            continue
        # A step of Euclid's algorithm: shifting one variable leaves the other terms with their remainders.
        atom, least = min(zero.coefficients.items(), key=lambda term: abs(term[1]))
        shift = LinearForm(zero.constant // least, {other: c // least for other, c in zero.coefficients.items()})
        if abs(least) != divisor:
            shift -= LinearForm.of(atom)
        zeros, forms = _shifted(zeros, atom, shift), _shifted(forms, atom, shift)
    return forms


def _shifted(forms: list[LinearForm], atom: Atom, shift: LinearForm) -> list[LinearForm]:
    """Put `atom - shift` in the place of `atom`."""
    return [form - shift * form.coefficients[atom] if atom in form.coefficients else form for form in forms]


def _range_of(objective: LinearForm, inequalities: list[LinearForm]) -> Extent:
    if objective.number is not None:
        return Extent(objective.number, objective.number)
    stride = math.gcd(*objective.coefficients.values())
    variable = new_variable()
    gap = objective - objective.constant - LinearForm.of(variable) * stride
    low = high = None
    for bound in _project([*inequalities, gap, -gap], onto=variable):
        if bound.coefficients[variable] > 0:
            low = objective.constant - bound.constant * stride
        else:
            high = objective.constant + bound.constant * stride
    if low is not None and high is not None and low > high:
        raise _InfeasibleError
    return Extent(low, high)


def _project(inequalities: list[LinearForm], onto: Atom | None) -> list[LinearForm]:
    """Eliminate every other variable, the cheapest first."""
    while True:
        inequalities = _tightened(inequalities)
        sides: dict[Atom, tuple[list[LinearForm], list[LinearForm]]] = {}
        for form in inequalities:
            for atom, coefficient in form.coefficients.items():
                if atom is not onto:
                    sides.setdefault(atom, ([], []))[coefficient < 0].append(form)
        if not sides:
            return inequalities
        atom, (lower, upper) = min(sides.items(), key=lambda item: len(item[1][0]) * len(item[1][1]))
        inequalities = [form for form in inequalities if atom not in form.coefficients]
        inequalities += [a * -b.coefficients[atom] + b * a.coefficients[atom] for a in lower for b in upper]


def _tightened(inequalities: Iterable[LinearForm]) -> list[LinearForm]:
    """Round each to the integers, as `2i - 1 >= 0` to `i - 1 >= 0`, and keep the strongest of each slope."""
    strongest: dict[frozenset[tuple[Atom, int]], LinearForm] = {}
    for form in inequalities:
        divisor = math.gcd(*form.coefficients.values())
        if divisor == 0:
            if form.constant < 0:
                raise _InfeasibleError
            continue
        rounded = form // divisor if divisor > 1 else form
        slope = frozenset(rounded.coefficients.items())
        if slope not in strongest or rounded.constant < strongest[slope].constant:
            strongest[slope] = rounded
    return list(strongest.values())[:_MOST_INEQUALITIES]
