"""Memory spaces, by the numbers that they lower to."""

from __future__ import annotations

from pyopt import ir

WORKGROUP = 3

_GPU_SPACES = {"global": 1, "workgroup": WORKGROUP, "private": 5}


def space_of(type: ir.Type) -> int:
    """That of a memref. A higher number is a faster memory."""
    assert isinstance(type, ir.MEMREF_TYPES)
    if type.space is None:
        return 0
    if isinstance(type.space, ir.IntegerAttr):
        return type.space.value
    from pyopt.dialects import gpu  # few programs need it

    return _GPU_SPACES[gpu.ADDRESS_SPACE.decode(type.space)] if gpu.ADDRESS_SPACE.accepts(type.space) else 0


def slower_side(source: ir.Value, target: ir.Value) -> int:
    """0 for the source of a DMA, or 1 for its target. It is the side that strides apply to."""
    return int(space_of(target.type) < space_of(source.type))
