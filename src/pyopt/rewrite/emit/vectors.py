"""Taking vectors apart, putting them together and laying them out anew, with no op where none is needed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import ub, vector
from pyopt.dialects.vector.attributes import shape_of
from pyopt.ir import MixedIndex, Value
from pyopt.rewrite.emit.arithmetic import as_values, emit, insert, known


def positions(shape: Iterable[int]) -> list[tuple[int, ...]]:
    """Lists the positions within a shape in row-major order. An empty shape has one."""
    return list(product(*map(range, shape)))


def part(whole: Value, position: Sequence[MixedIndex]) -> Value:
    if not position:
        return whole
    return emit(vector.Extract(whole, position))


def assembled(type: ir.Type, parts: Iterable[tuple[Sequence[int], Value]]) -> Value:
    """Builds a value from parts that cover it, each with its position."""
    whole = None
    for position, value in parts:
        if not position:
            return value
        whole = emit(vector.Insert(value, whole or emit(ub.Poison(result=type)), position))
    assert whole is not None
    return whole


def spread(value: Value, type: ir.Type) -> Value:
    return value if value.type is type else emit(vector.Broadcast(value, type))


def transposed(value: Value, dims: Sequence[int], wanted: Iterable[int | None]) -> Value:
    """`dims` names the dimensions of `value`, which come out in the order that they have among `wanted`."""
    permutation = [dims.index(dim) for dim in wanted if dim in dims]
    return value if permutation == sorted(permutation) else emit(vector.Transpose(value, permutation))


def arranged(value: Value, dims: Sequence[int], wanted: Sequence[int | None], shape: Sequence[int]) -> Value:
    """Transposes as `transposed` does, and broadcasts along the other dimensions that are `wanted`, to fill `shape`."""
    value, element = transposed(value, dims, wanted), ir.element_of(value.type)
    sizes = tuple([size if dim in dims else 1 for dim, size in zip(wanted, shape, strict=True)])
    own = shape_of(value.type)
    if (1,) * (len(sizes) - len(own)) + own != sizes:
        value = emit(vector.ShapeCast(value, ir.VectorType(sizes, element)))
    return spread(value, ir.VectorType(tuple(shape), element))


def mask_for(sizes: Sequence[MixedIndex], shape: Sequence[int]) -> Value | None:
    """The mask of the first `sizes` lanes of a shape; None if those are all. Larger sizes are a fault."""
    if list(map(known, sizes)) == list(shape):
        return None
    mask = vector.CreateMask(as_values(sizes), ir.VectorType(tuple(shape), ir.I1))
    bounds = map(ValueBounds().upper_bound, sizes)
    if any(bound is None or bound > lanes for bound, lanes in zip(bounds, shape, strict=True)):
        mask.attributes[mask.BOUNDED] = ir.UNIT
    return emit(mask)


def masked(op: vector.Maskable, mask: Value | None) -> ir.Op:
    """Inserts the op, within a `vector.mask` if there is a mask."""
    return insert(op if mask is None else vector.Mask.around(op, mask))
