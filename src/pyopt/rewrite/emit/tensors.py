"""Makes, reads and rearranges tensors at the insertion point. Sizes and positions are ints or index values.

A tensor of rank 0 or of one repeated value is looked through, so that arithmetic on it stays arithmetic on scalars.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from math import prod
from typing import Any, TypeAlias, cast

from pyopt import ir
from pyopt.dialects import linalg, tensor
from pyopt.dialects.common.reshapes import collapsed_shape, matching_groups
from pyopt.ir import MixedIndex, Type, Value
from pyopt.rewrite.emit.arithmetic import as_values, emit, known, maximum, sizes_of, typed
from pyopt.rewrite.emit.control import yielding

Tensor: TypeAlias = Value[Any]
Indices: TypeAlias = Sequence[MixedIndex]


def empty(sizes: Indices, element: Type) -> Tensor:
    return emit(tensor.Empty.of(list(map(known, sizes)), ir.to_type(element)))


def filled(sizes: Indices, number: Any) -> Tensor:
    scalar = typed(number)
    return emit(linalg.Fill([scalar], [empty(sizes, scalar.type)])) if sizes else from_scalars([scalar])


def from_scalars(scalars: Sequence[Value], shape: Sequence[int] = ()) -> Tensor:
    return emit(tensor.FromElements(scalars, ir.TensorType(tuple(shape), scalars[0].type)))


def scalars_of(source: Tensor) -> Sequence[Value] | None:
    """The elements, if the tensor was put together from them."""
    return source.op.elements if isinstance(source.op, tensor.FromElements) else None


def splat_of(source: Tensor) -> Value | None:
    """The scalar that all the elements are, if that is known."""
    if isinstance(source.op, linalg.Fill):
        return source.op.inputs[0]
    if len(set(scalars := scalars_of(source) or ())) == 1:
        return scalars[0]
    return None if source.type.rank else emit(tensor.Extract(source, []))


def element_at(source: Tensor, indices: Indices = ()) -> Value:
    match scalars_of(source), indices:
        case [[*scalars], [int(position)]] if 0 <= position < len(scalars):
            return scalars[position]
    return splat_of(source) or emit(tensor.Extract(source, as_values(indices)))


def with_element(dest: Tensor, indices: Indices, number: Any) -> Tensor:
    scalar = typed(number, dest.type.element)
    return emit(tensor.Insert(scalar, dest, as_values(indices))) if indices else from_scalars([scalar])


def as_shape(source: Tensor, shape: ir.Shape) -> Tensor:
    """The same tensor, with more or fewer of its sizes in its type."""
    return source if source.type.shape == shape else emit(tensor.Cast(source, source.type.replace(shape=shape)))


def slice_of(
    source: Tensor, offsets: Indices, sizes: Indices, strides: Indices = (), drop: Collection[int] = ()
) -> Tensor:
    """`drop` names dimensions of size 1 that the slice leaves out."""
    sizes = list(map(known, sizes))
    kept = [size for dim, size in enumerate(sizes) if dim not in drop]
    if 0 in kept:
        return empty(kept, source.type.element)
    if not kept:
        return from_scalars([element_at(source, offsets)])
    type = ir.TensorType(ir.static_part(kept), source.type.element)
    return emit(tensor.ExtractSlice(source, offsets, sizes, strides or [1] * len(sizes), type))


def slice_along(source: Tensor, dim: int, start: MixedIndex, size: MixedIndex, drop: bool = False) -> Tensor:
    offsets = [start if each == dim else 0 for each in range(source.type.rank)]
    return slice_of(source, offsets, replacing(sizes_of(source), dim, size), drop=[dim] if drop else [])


def with_slice(dest: Tensor, offsets: Indices, sizes: Indices, part: Tensor, strides: Indices = ()) -> Tensor:
    """`dest` with a slice replaced by `part`, which may leave out dimensions of size 1."""
    if part.type.size == 0:
        return dest
    if not part.type.rank:
        return with_element(dest, offsets, element_at(part))
    if part.type.rank == len(sizes):
        part = as_shape(part, ir.static_part(sizes))
    return emit(tensor.InsertSlice(part, dest, offsets, sizes, strides or [1] * len(sizes)))


def replacing(indices: Indices, dim: int, index: MixedIndex) -> list[MixedIndex]:
    return [*indices[:dim], index, *indices[dim + 1 :]]


def reshape(source: Tensor, sizes: Indices) -> Tensor:
    """As a collapse and an expansion, each of no more dimensions than it must."""
    old, new = sizes_of(source), list(map(known, sizes))
    counts = {0 if 0 in each else ir.static_product(ir.static_part(each)) for each in (old, new)}
    if len(counts - {None}) > 1 or any(isinstance(size, int) and size < 0 for size in new):
        raise ir.MisuseError(f"a {source.type} cannot be reshaped to {_spell(new)}")
    if old == new:
        return as_shape(source, ir.static_part(new))
    if 0 in new or 0 in old:
        return empty(new, source.type.element)
    if (scalars := scalars_of(source)) and ir.static_product(ir.static_part(new)) == len(scalars):
        return from_scalars(scalars, cast(list[int], new))
    if not old or not new:
        return filled(new, element_at(source, [0] * len(old)))
    old_groups, new_groups = matching_groups(old, new, _count)
    if len(old_groups) < len(old):
        source = emit(tensor.CollapseShape.of(source, old_groups))
    source = as_shape(source, collapsed_shape(ir.static_part(new), new_groups))
    return emit(tensor.ExpandShape.of(source, new_groups, new)) if len(new_groups) < len(new) else source


def _spell(sizes: Indices) -> str:
    return f"[{', '.join(str(size) if isinstance(size, int) else '?' for size in sizes)}]"


def _count(sizes: Indices) -> tuple[int, Counter[Value]]:
    dynamic = Counter(each for each in sizes if isinstance(each, Value))
    return prod(each for each in sizes if isinstance(each, int)), dynamic


def transpose(source: Tensor, permutation: Sequence[int]) -> Tensor:
    if sorted(permutation) != list(range(source.type.rank)):
        raise ir.MisuseError(f"{list(permutation)} is no permutation of the dimensions of a {source.type}")
    if list(permutation) == sorted(permutation):
        return source
    sizes = sizes_of(source)
    dest = empty([sizes[dim] for dim in permutation], source.type.element)
    return emit(linalg.Transpose([source], [dest], permutation))


def concatenate(sources: Sequence[Tensor], dim: int) -> Tensor:
    first, *rest = sources = [source for source in sources if source.type.shape[dim] != 0] or sources[:1]
    if not rest:
        return first
    lists = [scalars_of(source) or () for source in sources]
    if first.type.rank == 1 and all(lists):
        return from_scalars(scalars := [scalar for each in lists for scalar in each], [len(scalars)])
    shape = list(first.type.shape)
    shape[dim] = ir.static_sum(source.type.shape[dim] for source in sources)
    return emit(tensor.Concat(dim, sources, first.type.replace(shape=shape)))


def pad(source: Tensor, scalar: Value, low: Indices, high: Indices, strides: Indices = ()) -> Tensor:
    """Spreads the elements by `strides`, and pads them. A negative amount cuts."""
    sizes, strides = sizes_of(source), strides or [1] * len(low)
    spans = [spread_size(*pair) for pair in zip(sizes, strides, strict=True)]
    before, after = ([maximum(amount, 0) for amount in amounts] for amounts in (low, high))
    if any(stride != 1 for stride in strides) or source.type.size == 0:
        whole = filled([a + span + b for a, span, b in zip(before, spans, after, strict=True)], scalar)
        source = with_slice(whole, before, sizes, source, strides)
    elif any(amount != 0 for amount in before + after):
        body = yielding([ir.INDEX] * len(sizes), lambda *_: scalar, lambda values: tensor.Yield(*values))
        source = emit(tensor.Pad(source, before, after, tensor.padded_type(source.type, before, after), body))
    if [*before, *after] == [*low, *high]:
        return source
    kept = [a + span + b for a, span, b in zip(low, spans, high, strict=True)]
    return slice_of(source, [padded - wanted for padded, wanted in zip(before, low, strict=True)], kept)


def spread_size(size: MixedIndex, stride: MixedIndex) -> MixedIndex:
    """From the first to the last of so many elements."""
    return size if stride == 1 else maximum((size - 1) * stride + 1, 0)
