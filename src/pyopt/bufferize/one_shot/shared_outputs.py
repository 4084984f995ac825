"""Keeps each iteration of an `scf.forall` from seeing what the others insert.

    scf.forall (%i) in (4) shared_outs(%out = %init) {
      %x = tensor.extract %out[%other]        // means an element of %init, but the buffer of %out is being written
      ...
        tensor.parallel_insert_slice %new into %out[%i] [1] [1]

Once such a read names %init itself, it is an ordinary conflict, and the loop gets a copy to work in.
"""

from __future__ import annotations

from pyopt.analysis import ValueBounds
from pyopt.bufferize.one_shot.destination import tied_result
from pyopt.bufferize.one_shot.slices import covers_whole, holds_box
from pyopt.dialects import scf, tensor
from pyopt.dialects.arith import constant_integer
from pyopt.ir import DestinationStyle, Op, Use, Value


def redirect_foreign_reads(root: Op) -> None:
    """Have each read of a shared output that may stray from its iteration's slice read the loop's init instead."""
    bounds = ValueBounds()
    for loop in filter(may_repeat, root.walk(scf.Forall)):
        for output, init in zip(loop.shared_outs, loop.inits, strict=True):
            insertions = [user for user, index in output.uses if isinstance(user, tensor.ParallelInsertSlice) and index]
            for use in list(output.uses):
                if insertions and not any(_stays_within(use, insertion, bounds) for insertion in insertions):
                    use[0].set_operand(use[1], init)


def may_repeat(loop: scf.Forall) -> bool:
    bounds = [list(map(constant_integer, each)) for each in zip(loop.lower, loop.upper, loop.step, strict=True)]
    return any(lower is None or upper is None or step is None or lower + step < upper for lower, upper, step in bounds)


def _stays_within(use: Use, insertion: tensor.ParallelInsertSlice, bounds: ValueBounds) -> bool:
    """Whether the use touches no element outside the slice that its own iteration inserts."""
    user = use[0]
    if isinstance(user, tensor.ExtractSlice):
        return holds_box(insertion, user.offsets, user.sizes, user.strides, bounds)
    if isinstance(user, tensor.Extract):
        ones = [1] * len(user.indices)
        return holds_box(insertion, user.indices, ones, ones, bounds)
    if isinstance(user, tensor.Dim | tensor.Rank | tensor.ParallelInsertSlice):
        return True
    # What has the size of the whole can replace only all of it.
    return covers_whole(insertion) or _is_result_of(insertion.source, use)


def _is_result_of(value: Value, destination: Use) -> bool:
    op, index = destination
    return isinstance(op, DestinationStyle) and index in op.destination_indices and tied_result(op, index) is value
