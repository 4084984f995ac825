"""Builds nests of `scf.for` with loop-carried values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from pyopt.dialects import scf
from pyopt.ir import Builder, MixedIndex, Value
from pyopt.rewrite.emit.arithmetic import as_values

_B = TypeVar("_B", bound=Builder)

BodyBuilder: TypeAlias = Callable[[_B, Sequence[Value], Sequence[Value]], Sequence[Value]]
"""Fills the innermost loop, given the induction variables and the carried values. It returns their next values."""


class Range(NamedTuple):
    lower: MixedIndex
    upper: MixedIndex
    step: MixedIndex = 1


def for_nest(emitter: _B, ranges: Sequence[Range], inits: Sequence[Value], body: BodyBuilder[_B]) -> Sequence[Value]:
    """One `scf.for` for each range, outermost first. Gives the carried values at the end."""
    loops: list[scf.For] = []
    for bounds in ranges:
        with emitter:
            lower, upper, step = as_values(bounds)
        loops.append(loop := emitter.insert(scf.For.build(lower, upper, step, inits)))
        emitter, inits = emitter.at(loop.body_block), loop.iter_args
    with emitter:
        carried = body(emitter, [loop.induction_variable for loop in loops], inits)
    for loop in reversed(loops):
        emitter.at(loop.body_block).insert(scf.Yield(carried))
        carried = loop.results
    return carried


def runs_once(bounds: Range) -> bool:
    lower, upper, step = bounds
    return isinstance(lower, int) and isinstance(upper, int) and isinstance(step, int) and 0 < upper - lower <= step
