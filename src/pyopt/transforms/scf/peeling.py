"""Splits one iteration off an `scf.for`: the last, if it is a partial step, or the first."""

from __future__ import annotations

from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import affine, arith, scf
from pyopt.ir import Builder, LinearForm, Op, Value
from pyopt.manager import Pass, option
from pyopt.rewrite.emit import known
from pyopt.transforms import emit_folded
from pyopt.transforms.base import TransformError
from pyopt.transforms.scf.unrolling import distance_of, end_of_whole_steps


class SCFForLoopPeeling(Pass, name="scf-for-loop-peeling"):
    """Move the last, partial step of each `scf.for` to a loop of its own, so that all other tiles are whole."""

    peel_front: bool = option(default=False, help="Move the first iteration instead.")
    skip_partial: bool = option(default=True, help="Do not peel the loops within an iteration that was moved.")

    def run(self, op: Op) -> None:
        waiting = list(op.walk(scf.For))
        for loop in waiting:
            peeled = peel(loop, front=self.peel_front).peeled
            if peeled is not None and not self.skip_partial:
                waiting += [inner for inner in peeled.walk(scf.For) if inner is not peeled]


class Peeled(NamedTuple):
    main: scf.For
    peeled: scf.For | None
    """The loop of at most one iteration; None if the step divides the range."""


def peel(loop: Op, *, front: bool = False) -> Peeled:
    """Move the last, partial step of an `scf.for` to a loop of its own, or with `front` the first iteration."""
    if not isinstance(loop, scf.For):
        raise TransformError(loop, "which is not an 'scf.for'")
    return Peeled(loop, _peel_first(loop) if front else _peel_last(loop))


def _peel_first(loop: scf.For) -> scf.For:
    builder = Builder.before(loop)
    length = emit_folded(builder, arith.MinUI(distance_of(loop), loop.step))
    first = builder.insert(loop.clone())
    first.upper = loop.lower = emit_folded(Builder.before(first), arith.AddI(loop.lower, length))
    loop.inits = first.results
    return first


def _peel_last(loop: scf.For) -> scf.For | None:
    """Gives the loop for the partial step, if one is needed. Every tile of the old loop is then whole."""
    tile_sizes, last = [op for op in loop.body.walk() if _is_tile_size(op, loop)], None
    if not _has_whole_steps(loop):
        last = Builder.after(loop).insert(loop.clone())
        last.lower = loop.upper = end_of_whole_steps(loop, loop.step)
        for old, new in zip(loop.results, last.results, strict=True):
            old.replace_uses(new)
        last.inits = loop.results
    for op in tile_sizes:
        op.replace_with([loop.step])
    return last


def _has_whole_steps(loop: scf.For) -> bool:
    match [known(value) for value in (loop.lower, loop.upper, loop.step)]:
        case int(lower), int(upper), int(step) if min(lower, upper, step - 1) >= 0:
            return upper <= lower or (upper - lower) % step == 0
    return known(loop.step) == 1


def _is_tile_size(op: Op, loop: scf.For) -> bool:
    """Whether it is the lesser of the loop's step and what is left to its upper bound."""
    if loop.unsigned or loop.step.type is not ir.INDEX:
        return False
    if isinstance(op, affine.Min):
        choices = LinearForm.apply(op.map, list(map(known, op.map_operands)))
    elif isinstance(op, arith.MinSI) and isinstance(lower := known(loop.lower), int) and lower >= 0:
        # With a negative induction variable, the difference might wrap.
        choices = [_form(operand, loop) for operand in op.operands] if op.result.type is ir.INDEX else []
    else:
        return False
    step, upper = (LinearForm.of(known(value)) for value in (loop.step, loop.upper))
    return set(choices) == {step, upper - LinearForm.of(loop.induction_variable)}


def _form(value: Value, loop: scf.For) -> LinearForm:
    if isinstance(value.op, arith.SubI) and value.op.rhs is loop.induction_variable:
        return LinearForm.of(known(value.op.lhs)) - LinearForm.of(value.op.rhs)
    return LinearForm.of(known(value))
