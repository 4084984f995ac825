"""Unrolls innermost `scf.for` loops."""

from __future__ import annotations

from contextlib import suppress

from pyopt import ir
from pyopt.dialects import arith, scf
from pyopt.ir import Builder, Op, Value
from pyopt.ir.traits import Loop
from pyopt.manager import Pass, option
from pyopt.transforms import emit_folded
from pyopt.transforms.base import TransformError


class SCFLoopUnroll(Pass, name="scf-loop-unroll"):
    """Unroll each innermost `scf.for` that has a constant step. A second loop does the remaining iterations."""

    unroll_factor: int = option(default=4, help="How many iterations become one.")

    def run(self, op: Op) -> None:
        factor = self.unroll_factor
        if factor < 1:
            raise ir.Error(f"unroll-factor must be positive, not {factor}")
        for loop in [loop for loop in op.walk(scf.For) if not any(Loop in each.traits for each in loop.body.walk())]:
            with suppress(TransformError):
                unroll(loop, factor)


def unroll(loop: Op, factor: int) -> None:
    """A new loop does the whole groups of iterations, and the old one is left with the rest."""
    if not isinstance(loop, scf.For):
        raise TransformError(loop, "which is not an 'scf.for'")
    outer, type, step = Builder.before(loop), loop.step.type, arith.constant_integer(loop.step)
    assert isinstance(type, ir.IntegerType | ir.IndexType)
    if step is None or not 0 < step * factor < 1 << (type.width - 1):
        raise TransformError(loop, f"whose step is not a constant that can be multiplied by {factor}")
    if factor == 1:
        return
    stride = outer.emit(arith.Constant.of(step * factor, type))
    unrolled = scf.For.build(loop.lower, end_of_whole_steps(loop, stride), stride, loop.inits, unsigned=loop.unsigned)
    inner, carried = outer.at(outer.insert(unrolled).body_block), tuple[Value, ...](unrolled.iter_args)
    for copy in range(factor):
        offset = inner.emit(arith.Constant.of(copy * step, type))
        index = emit_folded(inner, arith.AddI(unrolled.induction_variable, offset))
        mapping = dict[Value, Value](zip(loop.body_block.arguments, (index, *carried), strict=True))
        for op in list(loop.body_block)[:-1]:
            inner.insert(op.clone(mapping))
        carried = tuple(mapping.get(value, value) for value in loop.yielded)
    inner.insert(scf.Yield(carried))
    loop.lower, loop.inits = unrolled.upper, unrolled.results


def end_of_whole_steps(loop: scf.For, step: Value) -> Value:
    """The induction variable after as many steps of that length as fit between the bounds."""
    builder, distance = Builder.before(loop), distance_of(loop)
    whole = emit_folded(builder, arith.SubI(distance, emit_folded(builder, arith.RemUI(distance, step))))
    return emit_folded(builder, arith.AddI(loop.lower, whole))


def distance_of(loop: scf.For) -> Value:
    """The distance between the bounds, or 0 if the loop does not run. It is unsigned, so that it cannot overflow."""
    builder = Builder.before(loop)
    end = emit_folded(builder, (arith.MaxUI if loop.unsigned else arith.MaxSI)(loop.lower, loop.upper))
    return emit_folded(builder, arith.SubI(end, loop.lower))
