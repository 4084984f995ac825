"""Splits one trip off an `scf.for`: the last, if it is a partial step, or the first."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import affine, arith, scf
from pyopt.ir import Builder, Op, Value
from pyopt.manager import Pass, option
from pyopt.rewrite.emit.counting import known
from pyopt.transforms import emit_folded
from pyopt.transforms.linalg.regular import linear_form
from pyopt.transforms.scf.unrolling import distance_of, end_of_whole_steps


class SCFForLoopPeeling(Pass, name="scf-for-loop-peeling"):
    """Move the last, partial step of each `scf.for` to a loop of its own, so that all other tiles are whole."""

    peel_front: bool = option(default=False, help="Move the first trip instead.")
    skip_partial: bool = option(default=True, help="Do not peel the loops within a trip that was moved.")

    def run(self, op: Op) -> None:
        peel_loops(op, front=self.peel_front, skip_partial=self.skip_partial)


def peel_loops(root: Op, *, front: bool, skip_partial: bool) -> None:
    waiting = list(root.walk(scf.For))
    for loop in waiting:
        if (peeled := _peel_first(loop) if front else _peel_last(loop)) is not None and not skip_partial:
            waiting += [inner for inner in peeled.walk(scf.For) if inner is not peeled]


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
    variables: dict[Value, ir.AffineExpr] = {}

    def variable(value: Value) -> ir.AffineExpr:
        if (number := arith.constant_integer(value)) is not None:
            return ir.AffineConstant(number)
        return variables.setdefault(value, ir.AffineDim(len(variables)))

    def term(value: Value) -> ir.AffineExpr:
        if isinstance(value.op, arith.SubI) and value.op.rhs is loop.induction_variable:
            return variable(value.op.lhs) - variable(value.op.rhs)
        return variable(value)

    choices: Sequence[ir.AffineExpr]
    if isinstance(op, affine.Min):
        inputs, dims = list(map(variable, op.map_operands)), op.map.num_dims
        choices = [result.substitute(inputs[:dims], inputs[dims:]) for result in op.map.results]
    elif isinstance(op, arith.MinSI) and isinstance(lower := known(loop.lower), int) and lower >= 0:
        # With a negative counter, the difference might wrap.
        choices = list(map(term, op.operands)) if op.result.type is ir.INDEX else []
    else:
        return False
    wanted = variable(loop.step), variable(loop.upper) - variable(loop.induction_variable)
    forms = [{linear_form(it, len(variables)) if it.is_affine else None for it in each} for each in (choices, wanted)]
    return forms[0] == forms[1]
