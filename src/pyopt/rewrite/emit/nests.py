"""Builds loops and branches of `scf`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from pyopt.dialects import scf
from pyopt.ir import Block, MixedIndex, Op, Value
from pyopt.rewrite.emit.emitter import Emitter

BodyBuilder: TypeAlias = Callable[[Emitter, Sequence[Value], Sequence[Value]], Sequence[Value]]
"""Fills the innermost loop, given the counters and the carried values. It returns the values to carry on."""


class Range(NamedTuple):
    lower: MixedIndex
    upper: MixedIndex
    step: MixedIndex = 1


def for_nest(emitter: Emitter, ranges: Sequence[Range], inits: Sequence[Value], body: BodyBuilder) -> Sequence[Value]:
    """One `scf.for` for each range, outermost first. Gives the carried values at the end."""
    loops: list[scf.For] = []
    for bounds in ranges:
        lower, upper, step = emitter.values(bounds)
        loops.append(loop := emitter.insert(scf.For.build(lower, upper, step, inits)))
        emitter, inits = emitter.at(loop.body_block), loop.iter_args
    with emitter:
        carried = body(emitter, [loop.induction_variable for loop in loops], inits)
    for loop in reversed(loops):
        emitter.at(loop.body_block).insert(scf.Yield(carried))
        carried = loop.results
    return carried


def parallel_loop(emitter: Emitter, ranges: Sequence[Range], inits: Sequence[Value] = ()) -> scf.Parallel:
    """An `scf.parallel` over at least one range, with an empty body."""
    lower, upper, step = map(emitter.values, zip(*ranges, strict=True))
    return emitter.insert(scf.Parallel.build(lower, upper, step, inits))


def runs_once(bounds: Range) -> bool:
    lower, upper, step = bounds
    return isinstance(lower, int) and isinstance(upper, int) and isinstance(step, int) and 0 < upper - lower <= step


def enter_loops(emitter: Emitter, ranges: Sequence[Range]) -> tuple[Emitter, list[MixedIndex]]:
    """An emitter within a new nest of `scf.for`, and the counters. A range of one iteration gets no loop."""
    counters: list[MixedIndex] = []
    for bounds in ranges:
        if runs_once(bounds):
            counters.append(bounds.lower)
            continue
        lower, upper, step = emitter.values(bounds)
        loop = emitter.insert(scf.For.build(lower, upper, step))
        counters.append(loop.induction_variable)
        emitter = _within(emitter, loop.body_block, scf.Yield())
    return emitter, counters


def enter_parallel(emitter: Emitter, ranges: Sequence[Range]) -> tuple[Emitter, list[MixedIndex]]:
    """As `enter_loops`, with one `scf.parallel`."""
    if all(map(runs_once, ranges)):
        return emitter, [bounds.lower for bounds in ranges]
    loop = parallel_loop(emitter, [bounds for bounds in ranges if not runs_once(bounds)])
    made = iter(loop.induction_variables)
    counters = [bounds.lower if runs_once(bounds) else next(made) for bounds in ranges]
    return enter_body(emitter, loop), counters


def enter_branches(emitter: Emitter, condition: Value) -> tuple[Emitter, Emitter]:
    """Emitters within both branches of a new `scf.if`."""
    first, second = Block(), Block()
    emitter.insert(scf.If(condition, (), first, second))
    return _within(emitter, first, scf.Yield()), _within(emitter, second, scf.Yield())


def enter_body(emitter: Emitter, loop: scf.Parallel) -> Emitter:
    """An emitter within a loop that `parallel_loop` has just made."""
    return _within(emitter, loop.body_block, scf.Reduce.build())


def _within(emitter: Emitter, block: Block, terminator: Op) -> Emitter:
    return emitter.at(block, emitter.at(block).insert(terminator))
