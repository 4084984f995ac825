"""Has a loop read its loop-carried tensor in place of its init, where no earlier iteration has changed that part.

    scf.for %i = ... iter_args(%t = %init) {
      %x = tensor.extract %init[%i]             becomes    %x = tensor.extract %t[%i]
      ...
      %u = tensor.insert %y into %t[%i]

The init is then dead within the loop, which can work in its buffer.
"""

from __future__ import annotations

from pyopt.analysis import ValueBounds
from pyopt.bufferize.one_shot.slices import part_key
from pyopt.dialects import scf, tensor
from pyopt.ir import Value


def read_from_carried(loop: scf.For, bounds: ValueBounds) -> None:
    for init, argument, value in zip(loop.inits, loop.iter_args, loop.yielded, strict=True):
        op = value.op
        if not isinstance(op, tensor.Insert | tensor.InsertSlice) or op.dest is not argument or len(init.uses) == 1:
            continue
        if isinstance(op, tensor.InsertSlice) and _moves_on(op, loop, bounds):
            _redirect_slices(op, init, bounds)
        elif isinstance(op, tensor.Insert) and loop.induction_variable in op.indices:
            for read in op.block:
                if isinstance(read, tensor.Extract) and read.operands == (init, *op.indices):
                    read.set_operand(0, argument)


def _moves_on(part: tensor.Slice, loop: scf.For, bounds: ValueBounds) -> bool:
    """Whether no two iterations have an element of the slice in common."""
    return any(
        offset is loop.induction_variable
        and stride == 1
        and (size == 1 or bounds.is_non_negative(bounds.form(loop.step) - bounds.form(size)))
        for offset, size, stride in zip(part.offsets, part.sizes, part.strides, strict=True)
    )


def _redirect_slices(insertion: tensor.InsertSlice, init: Value, bounds: ValueBounds) -> None:
    carried, part = insertion.dest, part_key(insertion, bounds)
    reads = [
        op
        for op in insertion.block
        if isinstance(op, tensor.ExtractSlice) and op.source in (init, carried)
        if part_key(op, bounds) == part and op.result.type is insertion.source.type
    ]
    for op in reads:
        op.source = carried
        if op is not reads[0]:
            op.replace_with(reads[0].results)
