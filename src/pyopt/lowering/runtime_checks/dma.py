"""Checks of DMA transfers."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import affine, memref
from pyopt.ir import LinearForm, Value
from pyopt.lowering.runtime_checks import shapes
from pyopt.lowering.runtime_checks.checker import CheckBuilder, checks
from pyopt.lowering.runtime_checks.conditions import Term, all_of, any_of, at_most, equal, in_range
from pyopt.lowering.runtime_checks.elements import require_index
from pyopt.lowering.runtime_checks.shapes import shape_of


@checks(memref.DmaStart, affine.DmaStart)
def _dma_start(op: memref.DmaStart | affine.DmaStart, checker: CheckBuilder) -> None:
    places: list[tuple[Value, Sequence[Term]]]
    if isinstance(op, memref.DmaStart):
        places, counts = [*op.transfer[:2]], (op.transfer.num_elements, *op.transfer.striding)
    else:
        places, counts = [(buffer, applied.forms) for buffer, applied in op.places[:2]], op.counts
    count, *striding = map(LinearForm.of, counts)
    stride, run = striding or (count, count)
    valid = all_of([at_most(0, count), at_most(1, run)] if striding else [at_most(0, count)])
    checker.require(valid, "dma: cannot move {} elements in runs of {}", count, run)
    spaces = [_space(buffer) for buffer, _ in places]
    for side, (buffer, indices) in enumerate(places):
        for dim, index in enumerate(indices):
            require_index(checker, buffer, dim, index, unless=[equal(count, 0)])
        assert isinstance(buffer.type, ir.MemRefType)
        if buffer.type.layout is None:
            shape = shape_of(buffer)
            first = sum((shapes.product([index, *shape[dim + 1 :]]) for dim, index in enumerate(indices)), LinearForm())
            is_strided = striding and side == spaces.index(min(spaces))
            reach = (count - 1) // run * stride + (count - 1) % run if is_strided else count - 1
            inside = any_of([in_range(first + reach, shapes.product(shape)), equal(count, 0)])
            checker.require(
                inside, "out of bounds: a dma of {} elements from {} leaves the shape {}", count, indices, shape
            )


def _space(buffer: Value) -> int:
    assert isinstance(buffer.type, ir.MemRefType)
    return buffer.type.space.value if isinstance(buffer.type.space, ir.IntegerAttr) else 0
