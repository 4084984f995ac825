"""Memory spaces, by the numbers that they lower to."""

from __future__ import annotations

from pyopt import ir, lazy

WORKGROUP = 3

_GPU_SPACES = {"global": 1, "workgroup": WORKGROUP, "private": 5}


def space_of(type: ir.Type) -> int:
    """Returns the space of a memref. A higher number is a faster memory."""
    assert isinstance(type, ir.MEMREF_TYPES)
    if type.space is None:
        return 0
    if isinstance(type.space, ir.IntegerAttr):
        return type.space.value
    gpu = lazy.load("pyopt.dialects.gpu")  # few programs need it

    return _GPU_SPACES[gpu.ADDRESS_SPACE.decode(type.space)] if gpu.ADDRESS_SPACE.accepts(type.space) else 0


def slower_side(source: ir.Value, target: ir.Value) -> int:
    """Returns the side of a DMA that its stride applies to: 0 for the source, or 1 for the target."""
    return int(space_of(target.type) < space_of(source.type))
