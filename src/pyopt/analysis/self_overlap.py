"""Whether a memref is one-to-one: whether different indices always name different elements.

Sliding windows are not, so loops that write through them must keep their order:

    memref<4x4xf32, strided<[2, 1]>>    // [0, 2] and [1, 0] are one element

The test is sufficient, not exact: each stride must be longer than the shorter strides reach together.
"""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis.alias import is_argument, view_chain
from pyopt.dialects import arith, memref
from pyopt.ir import Value

_RENUMBERINGS = (
    memref.AssumeAlignment, memref.Cast, memref.CollapseShape, memref.ExpandShape, memref.MemorySpaceCast,
    memref.Transpose,
)  # fmt: skip


def is_one_to_one(view: Value, *, trust_arguments: bool = False) -> bool | None:
    """Decide by the type, or by how the view was made. None if only a test at run time can tell."""
    if (verdict := _by_type(view.type)) is not None:
        return verdict
    for each in view_chain(view):
        if (verdict := _by_type(each.type)) is not None:
            return verdict or None  # a part of one that overlaps itself may still not
        if each.op is None:
            return True if trust_arguments and is_argument(each) else None
        if not (isinstance(each.op, _RENUMBERINGS) or (isinstance(each.op, memref.SubView) and _has_steps(each.op))):
            break
    return None


def _has_steps(op: memref.SubView) -> bool:
    return all(map(arith.constant_integer, op.strides))


def _by_type(type: ir.Type) -> bool | None:
    if not isinstance(type, ir.MemRefType):
        return None
    if type.layout is None or 0 in type.shape:
        return True
    if type.strided is None:
        return False
    dims = [(stride, size) for stride, size in zip(type.strided.strides, type.shape, strict=True) if size != 1]
    known = sorted(((abs(stride), size) for stride, size in dims if stride is not None), key=lambda dim: dim[0])
    reach: int | None = 0
    for stride, size in known:
        if reach is None:
            return None
        if stride <= reach:
            return False
        reach = None if size is None else reach + stride * (size - 1)
    return True if len(known) == len(dims) else None
