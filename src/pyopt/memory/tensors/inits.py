"""Has a loop read what it carries in place of its init, where no earlier trip has changed that part."""

from __future__ import annotations

from pyopt.dialects import arith, scf, tensor
from pyopt.ir import Value


def read_from_carried(loop: scf.For) -> None:
    """The init is then dead, and the loop can work in its buffer."""
    for init, argument, value in zip(loop.inits, loop.iter_args, loop.yielded, strict=True):
        op = value.op
        if not isinstance(op, tensor.Insert | tensor.InsertSlice) or op.dest is not argument or len(init.uses) == 1:
            continue
        if isinstance(op, tensor.InsertSlice) and _moves_on(op, loop):
            _redirect_slices(op, init)
        elif isinstance(op, tensor.Insert) and loop.induction_variable in op.indices:
            for read in op.block:
                if isinstance(read, tensor.Extract) and read.operands == (init, *op.indices):
                    read.set_operand(0, argument)


def _moves_on(part: tensor.Slice, loop: scf.For) -> bool:
    """Whether no two trips have an element of the slice in common."""
    step = arith.constant_integer(loop.step) or 1
    return any(
        offset is loop.induction_variable and isinstance(size, int) and size <= step and stride == 1
        for offset, size, stride in zip(part.offsets, part.sizes, part.strides, strict=True)
    )


def _redirect_slices(insertion: tensor.InsertSlice, init: Value) -> None:
    carried, box = insertion.dest, (insertion.offsets, insertion.sizes, insertion.strides)
    reads = [
        op
        for op in insertion.block
        if isinstance(op, tensor.ExtractSlice) and op.source in (init, carried)
        if (op.offsets, op.sizes, op.strides) == box and op.result.type is insertion.source.type
    ]
    for op in reads:
        op.source = carried
        if op is not reads[0]:
            op.replace_with(reads[0].results)
