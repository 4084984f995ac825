"""Conditions on integers, as the rules state them: comparisons of linear forms, joined by `and` and `or`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from pyopt.analysis import ValueBounds
from pyopt.ir import LinearForm, Value

Term: TypeAlias = LinearForm | Value | int


class Comparison(NamedTuple):
    """As `arith.cmpi`, on numbers that do not wrap. The right side of `ult` is never negative."""

    predicate: Literal["eq", "ne", "sle", "ult"]
    lhs: LinearForm
    rhs: LinearForm


class Junction(NamedTuple):
    operator: Literal["and", "or"]
    parts: tuple[Condition, ...]


Condition: TypeAlias = Comparison | Junction

ALWAYS, NEVER = Junction("and", ()), Junction("or", ())


def equal(lhs: Term, rhs: Term) -> Comparison:
    return Comparison("eq", LinearForm.of(lhs), LinearForm.of(rhs))


def unequal(lhs: Term, rhs: Term) -> Comparison:
    return Comparison("ne", LinearForm.of(lhs), LinearForm.of(rhs))


def at_most(lhs: Term, rhs: Term) -> Comparison:
    return Comparison("sle", LinearForm.of(lhs), LinearForm.of(rhs))


def in_range(index: Term, size: Term) -> Comparison:
    """`0 <= index < size`, for a size that is not negative."""
    return Comparison("ult", LinearForm.of(index), LinearForm.of(size))


def all_of(parts: Iterable[Condition]) -> Junction:
    return Junction("and", tuple(parts))


def any_of(parts: Iterable[Condition]) -> Junction:
    return Junction("or", tuple(parts))


def all_equal(lhs: Sequence[Term], rhs: Sequence[Term]) -> Junction:
    return all_of(map(equal, lhs, rhs))


def any_zero(sizes: Iterable[Term]) -> Junction:
    return any_of(equal(size, 0) for size in sizes)


def comparisons(condition: Condition) -> Iterator[Comparison]:
    if isinstance(condition, Comparison):
        yield condition
    else:
        for part in condition.parts:
            yield from comparisons(part)


def simplified(condition: Condition, decide: Callable[[Comparison], Condition]) -> Condition:
    """The condition with each comparison replaced, and without the parts that then no longer matter."""
    if isinstance(condition, Comparison):
        return decide(condition)
    neutral, absorbing = (ALWAYS, NEVER) if condition.operator == "and" else (NEVER, ALWAYS)
    parts: dict[Condition, None] = {}
    for part in condition.parts:
        if (part := simplified(part, decide)) == absorbing:
            return absorbing
        if part != neutral:
            parts[part] = None
    return next(iter(parts)) if len(parts) == 1 else Junction(condition.operator, tuple(parts))


def decided(comparison: Comparison, bounds: ValueBounds) -> Condition:
    """`ALWAYS` or `NEVER` if the bounds settle the comparison, or else the comparison."""
    predicate, lhs, rhs = comparison
    holds = bounds.is_non_negative
    difference = bounds.form(rhs - lhs)
    if predicate == "sle":
        true, false = holds(difference), holds(-difference - 1)
    elif predicate == "ult":
        true, false = holds(lhs) and holds(difference - 1), False
    else:
        true, false = difference.number == 0, holds(difference - 1) or holds(-difference - 1)
        if predicate == "ne":
            true, false = false, true
    return ALWAYS if true else NEVER if false else comparison
