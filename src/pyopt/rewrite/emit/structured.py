"""Builds `linalg.generic` from a Python function, at the insertion point.

i, j, k = dims(3)
(product,) = generic(lambda a, b, c: c + a * b, [(left, (i, k)), (right, (k, j))], [(zeros, (i, j))])
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TypeAlias

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import AffineExpr, Block, Value
from pyopt.ir.diagnostics import listed
from pyopt.rewrite.emit.arithmetic import compare, emit, insert, select, sizes_of, typed_like
from pyopt.rewrite.emit.control import yielding
from pyopt.rewrite.emit.tensors import (
    Indices,
    Tensor,
    element_at,
    empty,
    filled,
    from_scalars,
    reshape,
    scalars_of,
    splat_of,
)

Access: TypeAlias = tuple[Tensor, Sequence[AffineExpr | int]]
"""An operand, and its subscripts in terms of the loops."""
Payload: TypeAlias = Callable[..., Value | float | Sequence[Value | float]]


def dims(count: int) -> list[AffineExpr]:
    """The first loops of a structured op."""
    return list(map(ir.AffineDim, range(count)))


def generic(payload: Payload, ins: Sequence[Access], outs: Sequence[Access]) -> Sequence[Tensor]:
    """`payload` takes an element of each operand, and gives one for each output. Loops that those lack reduce."""
    operands = [operand for operand, _ in (*ins, *outs)]
    if all(isinstance(operand.type, ir.TensorType) and not operand.type.rank for operand in operands):
        return [from_scalars([scalar]) for scalar in _yielded(payload, outs, *map(element_at, operands))]
    return insert_generic(payload, ins, outs).results


def insert_generic(payload: Payload, ins: Sequence[Access], outs: Sequence[Access]) -> linalg.Generic:
    """As `generic`, on tensors or on memrefs, and always as an op."""
    types = [ir.element_of(operand.type) for operand, _ in (*ins, *outs)]
    return _generic(yielding(types, partial(_yielded, payload, outs), linalg.Yield), ins, outs)


def _yielded(payload: Payload, outs: Sequence[Access], *elements: Value) -> list[Value]:
    return typed_like(payload(*elements), [ir.element_of(output.type) for output, _ in outs], "the payload")


def _generic(payload: Block, ins: Sequence[Access], outs: Sequence[Access]) -> linalg.Generic:
    results = [
        tuple(ir.AffineConstant(each) if isinstance(each, int) else each for each in subscripts)
        for _, subscripts in (*ins, *outs)
    ]
    loops = dims(
        1 + max((each.position for row in results for each in row if isinstance(each, ir.AffineDim)), default=-1)
    )
    iterators = ["parallel" if loop in results[-1] else "reduction" for loop in loops]
    maps = [ir.AffineMap(len(loops), 0, row) for row in results]
    inputs, outputs = ([operand for operand, _ in accesses] for accesses in (ins, outs))
    return insert(linalg.Generic(inputs, outputs, maps, iterators, payload))


def _new_tensor(sizes: Indices, function: Callable[..., Value], ins: Sequence[Access]) -> Tensor:
    payload = yielding([operand.type.element for operand, _ in ins], function, linalg.Yield)
    payload.add_argument(element := payload.terminator.operands[0].type)
    return _generic(payload, ins, [(empty(sizes, element), dims(len(sizes)))]).results[0]


def mapped(sizes: Indices, function: Callable[..., Value], ins: Sequence[Access]) -> Tensor:
    """A new tensor, of what `function` makes of an element of each input. There is a loop for each size."""
    splats = [splat_of(operand) if sizes else element_at(operand) for operand, _ in ins]
    if all(splats):
        return filled(sizes, function(*splats))

    def payload(*elements: Value) -> Value:
        rest = iter(elements)
        return function(*(splat or next(rest) for splat in splats))

    return _new_tensor(sizes, payload, [access for access, splat in zip(ins, splats, strict=True) if not splat])


def generate(sizes: Indices, function: Callable[..., Value], *sources: Tensor) -> Tensor:
    """A new tensor, of what `function` makes of each position, and of the elements that `sources` have there."""
    if not sizes:
        return from_scalars([function(*map(element_at, sources))])

    def payload(*elements: Value) -> Value:
        return function(*map(position, range(len(sizes))), *elements)

    return _new_tensor(sizes, payload, [(source, dims(len(sizes))) for source in sources])


def position(loop: int) -> Value:
    """Within a payload, how far a loop has come."""
    return emit(linalg.Index(loop))


def elementwise(function: Callable[..., Value], *operands: Tensor) -> Tensor:
    """Broadcasts as numpy does, but only the sizes that are 1 in the types."""
    lists = [scalars_of(operand) or () for operand in operands]
    if all(lists) and len({operand.type.shape for operand in operands}) == 1:
        return from_scalars(list(map(function, *lists)), operands[0].type.shape)
    rank = max(operand.type.rank for operand in operands)
    columns = list(zip(*([1] * (rank - each.type.rank) + sizes_of(each) for each in operands), strict=True))
    if any(len(set(ir.static_part(column)) - {None, 1}) > 1 for column in columns):
        raise ir.MisuseError(f"the shapes of {listed(operand.type for operand in operands)} do not broadcast")
    sizes = [max(column, key=lambda size: (size != 1, isinstance(size, int))) for column in columns]
    return mapped(
        sizes, function, [_spread(operand, range(rank - operand.type.rank, rank), sizes) for operand in operands]
    )


def _spread(source: Tensor, places: Sequence[int], sizes: Indices) -> Access:
    pairs = zip(source.type.shape, places, strict=True)
    return source, [0 if size == 1 != sizes[place] else ir.AffineDim(place) for size, place in pairs]


def broadcast(source: Tensor, places: Sequence[int], sizes: Indices, whole: Collection[int] = ()) -> Tensor:
    """Dimension `i` becomes `places[i]`, and is repeated if its size is 1, even at run time, unless it is `whole`."""
    own = sizes_of(source)
    unsure = [dim for dim in source.type.dynamic_dims if own[dim] != sizes[places[dim]] and dim not in whole]
    if own == list(sizes) and list(places) == sorted(places):
        return source
    if scalars_of(source) and source.type.size == ir.static_product(ir.static_part(sizes)) == 1:
        return reshape(source, sizes)
    if not unsure:
        return mapped(sizes, lambda element: element, [_spread(source, places, sizes)])
    steps = [select(compare("eq", size, 1), 0, 1) if isinstance(size, Value) else int(size != 1) for size in own]
    return generate(
        sizes, lambda *at: element_at(source, [at[place] * step for place, step in zip(places, steps, strict=True)])
    )


def reverse(source: Tensor, reversed_dims: Collection[int]) -> Tensor:
    sizes = sizes_of(source)

    def mirrored(*at: Value) -> Value:
        return element_at(source, [sizes[dim] - 1 - i if dim in reversed_dims else i for dim, i in enumerate(at)])

    return generate(sizes, mirrored) if any(sizes[dim] != 1 for dim in reversed_dims) else source
