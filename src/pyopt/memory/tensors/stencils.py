"""Gives a stencil a second grid, so that each step writes straight into the grid that the next one reads.

    scf.for iter_args(%u = %init) {                   scf.for iter_args(%u = %init, %v = copy(%init)) {
      %s = stencil(%u[...], %u[...]) outs(empty)        %s = stencil(%u[...], %u[...]) outs(%v[interior])
      yield insert_slice %s into %u[interior]           yield (insert_slice %s into %v[interior]), %u

Why it is right. Every step replaces the same interior, so the rest of both grids stays that of `%init`.
"""

from __future__ import annotations

from pyopt import ir
from pyopt.bufferize.models.bufferization import LOOP_INIT
from pyopt.dialects import bufferization, linalg, scf, tensor
from pyopt.ir import Builder, Op, Value
from pyopt.ir.constants import constant_integer
from pyopt.manager import Pass

_FEWEST_STEPS = 3
"""With fewer, the second grid costs more copying than it saves."""


class DoubleBufferStencils(Pass, name="double-buffer-stencils"):
    """Have a loop that recomputes the interior of a tensor from its neighbours alternate between two tensors."""

    def run(self, op: Op) -> None:
        for loop in op.walk(scf.For):
            lower, upper, step = map(constant_integer, (loop.lower, loop.upper, loop.step))
            if lower is not None and upper is not None and step and upper - lower < _FEWEST_STEPS * step:
                continue
            for grid, init, end in list(
                zip(loop.iter_args, loop.inits, loop.body_block.terminator.operands, strict=True)
            ):
                if isinstance(end.op, tensor.InsertSlice) and (stencil := _stencil(loop, grid, end.op)):
                    _double(loop, grid, init, end.op, stencil)
                    self.statistics["doubled"] += 1


def _stencil(loop: scf.For, grid: Value, update: tensor.InsertSlice) -> linalg.Structured | None:
    """The op that computes the interior, if it could not do so in place."""
    op, box = update.source.op, (update.offsets, update.sizes, update.strides)
    if (
        update.dest is not grid
        or not isinstance(op, linalg.Structured)
        or len(op.results) != 1
        or op.block is not loop.body_block
    ):
        return None
    is_fixed = not any(loop.contains(holder) for each in update.operands[2:] if (holder := each.block.parent_op))
    is_new = isinstance(op.outputs[0].op, tensor.Empty) and len(update.source.uses) == 1
    reads = [each.op for each in op.inputs if isinstance(each.op, tensor.ExtractSlice) and each.op.source is grid]
    reads_others = grid in op.inputs or any((each.offsets, each.sizes, each.strides) != box for each in reads)
    return op if is_fixed and is_new and reads_others else None


def _double(loop: scf.For, grid: Value, init: Value, update: tensor.InsertSlice, stencil: linalg.Structured) -> None:
    copy = bufferization.AllocTensor([], init.type, copy=init, attributes={LOOP_INIT: ir.UNIT})
    loop.inits = [*loop.inits, Builder.before(loop).emit(copy)]
    loop.add_result(grid.type)
    spare, end = loop.body_block.add_argument(grid.type, loop.location), loop.body_block.terminator
    end.set_operands([*end.operands, grid])
    interior = tensor.ExtractSlice(spare, update.offsets, update.sizes, update.strides, update.source.type)
    stencil.set_operand(len(stencil.inputs), Builder.before(stencil).emit(interior))
    update.dest = spare
