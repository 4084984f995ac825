"""Arithmetic on sizes and positions, which are never negative, and loops over them. What is known stays an int."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from pyopt.dialects import arith, memref, scf
from pyopt.ir import Block, MixedIndex, Op, Value
from pyopt.lowering.emitter import Emitter
from pyopt.lowering.nests import Range, parallel_loop

_Binary = Callable[[Emitter, MixedIndex, MixedIndex], MixedIndex]


def _binary(kind: type[Op], fold: Callable[[int, int], int], neutral: int | None = None) -> _Binary:
    def compute(emitter: Emitter, a: MixedIndex, b: MixedIndex) -> MixedIndex:
        if isinstance(a, int) and isinstance(b, int):
            return fold(a, b)
        return a if b == neutral else emitter.emit(kind(emitter.value(a), emitter.value(b)))

    return compute


subtract = _binary(arith.SubI, operator.sub, neutral=0)
quotient = _binary(arith.DivUI, operator.floordiv, neutral=1)
remainder = _binary(arith.RemUI, operator.mod)
minimum = _binary(arith.MinSI, min)
maximum = _binary(arith.MaxSI, max)


def product(emitter: Emitter, factors: Sequence[MixedIndex]) -> MixedIndex:
    one: MixedIndex = 1
    return reduce(emitter.multiply, factors, one)


def divides(step: int, size: MixedIndex) -> bool:
    return step == 1 or (isinstance(size, int) and size % step == 0)


def tile_size(emitter: Emitter, size: MixedIndex, start: MixedIndex, step: int) -> MixedIndex:
    """That of the tile at `start`, which is less than `step` if it is the last."""
    return step if divides(step, size) else minimum(emitter, subtract(emitter, size, start), step)


def delinearize(emitter: Emitter, number: MixedIndex, sizes: Sequence[MixedIndex]) -> list[MixedIndex]:
    """The counters of the iteration with that number, in loops of those sizes."""
    counters = []
    for size in reversed(sizes[1:]):
        counters.append(remainder(emitter, number, size))
        number = quotient(emitter, number, size)
    return [number, *reversed(counters)] if sizes else []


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
    return _within(emitter, loop.body_block, scf.Reduce.build()), counters


def enter_scope(emitter: Emitter) -> Emitter:
    """An emitter within a new `memref.alloca_scope`."""
    block = Block()
    emitter.insert(memref.AllocaScope((), block))
    return _within(emitter, block, memref.AllocaScopeReturn())


def enter_branches(emitter: Emitter, condition: Value) -> tuple[Emitter, Emitter]:
    """Emitters within both branches of a new `scf.if`."""
    first, second = Block(), Block()
    emitter.insert(scf.If(condition, (), first, second))
    return _within(emitter, first, scf.Yield()), _within(emitter, second, scf.Yield())


def _within(emitter: Emitter, block: Block, terminator: Op) -> Emitter:
    return emitter.at(block, emitter.at(block).insert(terminator))
