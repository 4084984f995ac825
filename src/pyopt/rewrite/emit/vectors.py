"""Taking vectors apart, putting them together and laying them out anew, with no op where none is needed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product

from pyopt import ir
from pyopt.dialects import ub, vector
from pyopt.dialects.vector.attributes import shape_of
from pyopt.ir import MixedIndex, Value
from pyopt.rewrite.emit.arithmetic import emit


def positions(shape: Iterable[int]) -> list[tuple[int, ...]]:
    """Lists the positions within a shape in row-major order. An empty shape has one."""
    return list(product(*map(range, shape)))


def part(whole: Value, position: Sequence[MixedIndex]) -> Value:
    if not position:
        return whole
    return emit(vector.Extract(whole, position))  # type: ignore[arg-type]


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
