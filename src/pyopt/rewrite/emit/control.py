"""Loops and branches of `scf`, as `with` statements that move the insertion point into them.

with loops([Range(0, rows), Range(0, columns, 4)]) as (i, j), if_then(compare("ult", i, j)):
    insert(memref.Store(x, buffer, as_values([i, j + 1])))
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from pyopt.dialects import memref, scf
from pyopt.ir import Block, Builder, MixedIndex, Op, Type, Value
from pyopt.ir.graph.operators import current_builder
from pyopt.rewrite import Rewriter
from pyopt.rewrite.emit.arithmetic import (
    as_value,
    as_values,
    ceil_quotient,
    insert,
    known,
    maximum,
    typed,
    typed_like,
    unpacked,
    values_in,
)
from pyopt.rewrite.emit.nests import Range, for_nest, runs_once


def within(block: Block, terminator: Op | None = None) -> Builder:
    """A builder like the current one, in a new block. `terminator` is put at its end."""
    builder = current_builder().at(block)
    return builder if terminator is None else builder.at(block, builder.insert(terminator))


@contextmanager
def loops(ranges: Sequence[Range]) -> Iterator[list[MixedIndex]]:
    """A nest of `scf.for`, which gives its induction variables. A range of one iteration gets no loop."""
    with ExitStack() as nest:
        indices: list[MixedIndex] = []
        for bounds in ranges:
            if runs_once(bounds):
                indices.append(bounds.lower)
                continue
            lower, upper, step = as_values(bounds)
            loop = insert(scf.For.build(lower, upper, step))
            indices.append(loop.induction_variable)
            nest.enter_context(within(loop.body_block, scf.Yield()))
        yield indices


def loops_carrying(
    ranges: Sequence[Range], inits: Sequence[Value], body: Callable[[Sequence[Value], Sequence[Value]], Sequence[Value]]
) -> Sequence[Value]:
    """A nest of `scf.for` with loop-carried values. `body(induction_variables, carried)` gives their next values."""
    return for_nest(current_builder(), ranges, inits, lambda _, indices, carried: body(indices, carried))


def for_loop(bounds: Range | range | MixedIndex, body: Callable[..., Any], *inits: Any) -> Any:
    """An `scf.for` over a range, or up to a size. `body(i, *carried)` returns the next values of those carried."""
    if isinstance(bounds, range):
        bounds = Range(bounds.start, bounds.stop, bounds.step)
    elif not isinstance(bounds, Range):
        bounds = Range(0, bounds)
    if isinstance(bounds.step, int) and bounds.step < 1:
        raise ValueError(f"the step of a loop must be positive, not {bounds.step}")

    def step(indices: Sequence[Value], carried: Sequence[Value]) -> Sequence[Value]:
        return typed_like(body(*indices, *carried), [value.type for value in carried], "the body of this loop")

    return unpacked(loops_carrying([bounds], list(map(typed, inits)), step))


@contextmanager
def parallel_loops(ranges: Sequence[Range]) -> Iterator[list[MixedIndex]]:
    """As `loops`, with one `scf.parallel`."""
    if all(map(runs_once, ranges)):
        yield [bounds.lower for bounds in ranges]
        return
    loop = new_parallel_loop([bounds for bounds in ranges if not runs_once(bounds)])
    made = iter(loop.induction_variables)
    with within(loop.body_block, scf.Reduce.build()):
        yield [bounds.lower if runs_once(bounds) else next(made) for bounds in ranges]


def new_parallel_loop(ranges: Sequence[Range], inits: Sequence[Value] = ()) -> scf.Parallel:
    """An `scf.parallel` over at least one range, with an empty body."""
    lower, upper, step = map(as_values, zip(*ranges, strict=True))
    return insert(scf.Parallel.build(lower, upper, step, inits))


def ranges_of(loop: scf.Parallel) -> list[Range]:
    return [Range(*map(known, bounds)) for bounds in zip(loop.lower, loop.upper, loop.step, strict=True)]


def trip_count(bounds: Range) -> MixedIndex:
    return ceil_quotient(maximum(bounds.upper - bounds.lower, 0), bounds.step)


def induction_value(bounds: Range, iteration: MixedIndex) -> Value:
    """The value of the induction variable in the iteration with that number."""
    return as_value(bounds.lower + iteration * bounds.step)


def current_rewriter() -> Rewriter:
    """The rewriter at the insertion point, with which to move ops there."""
    rewriter = current_builder()
    assert isinstance(rewriter, Rewriter)
    return rewriter


def if_then(condition: Value) -> Builder:
    """A builder within a new `scf.if` that has no `else`."""
    return within(insert(scf.If.build(condition)).then_block, scf.Yield())


def if_else(condition: Value) -> tuple[Builder, Builder]:
    """Builders within both branches of a new `scf.if`."""
    first, second = Block(), Block()
    insert(scf.If(condition, (), first, second))
    return within(first, scf.Yield()), within(second, scf.Yield())


def choose(
    condition: Value, chosen: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
) -> Sequence[Value]:
    """An `scf.if` that gives what one of the functions builds."""
    first, second = (yielding([], build) for build in (chosen, otherwise))
    return insert(scf.If(condition, first.terminator.operand_types, first, second)).results


def while_loop(
    inits: Sequence[Value], condition: Callable[..., Value], body: Callable[..., Sequence[Value]]
) -> Sequence[Value]:
    """An `scf.while`. Both functions take the carried values, and `body` gives their next values."""
    types = [init.type for init in inits]
    with within(before := Block(types)):
        insert(scf.Condition(condition(*before.arguments), before.arguments))
    return insert(scf.While(inits, types, before, yielding(types, body))).results


def yielding(
    types: Sequence[Type], build: Callable[..., Value | Sequence[Value]], terminator: Callable[..., Op] = scf.Yield
) -> Block:
    """A block that takes these types, and yields what `build` makes of its arguments."""
    with within(block := Block(types)):
        insert(terminator(list(map(typed, values_in(build(*block.arguments))))))
    return block


def alloca_scope() -> Builder:
    """A builder within a new `memref.alloca_scope`."""
    block = Block()
    insert(memref.AllocaScope((), block))
    return within(block, memref.AllocaScopeReturn())
