"""The arithmetic of slices, of tensors and of memrefs alike, at the insertion point."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import vector
from pyopt.dialects.common.slices import Slice
from pyopt.ir import MixedIndex, Value
from pyopt.rewrite.emit import as_values, known


def indices_in_whole(part: Slice, indices: Sequence[MixedIndex]) -> list[MixedIndex]:
    found = list(part.offsets)
    for dim, index in zip(part.kept_dims, indices, strict=True):
        found[dim] += index * part.strides[dim]
    return found


def composed(outer: Slice, inner: Slice) -> tuple[list[MixedIndex], list[MixedIndex], list[MixedIndex]]:
    """The offsets, sizes and strides in the whole of `outer`, of a slice that `inner` takes of its part."""
    sizes, strides = list(outer.sizes), list(outer.strides)
    for dim, size, stride in zip(outer.kept_dims, inner.sizes, inner.strides, strict=True):
        sizes[dim], strides[dim] = size, strides[dim] * stride
    return indices_in_whole(outer, inner.offsets), sizes, strides


def can_see_through(transfer: vector.Transfer, part: Slice) -> bool:
    """A lane that is out of the part's bounds may be within those of the whole, and a stride would part the lanes."""
    moved = [part.kept_dims[dim] for dim in transfer.permutation_map.positions if dim is not None]
    return all(transfer.in_bounds) and all(known(part.strides[dim]) == 1 for dim in moved)


def place_in_whole(transfer: vector.Transfer, part: Slice) -> tuple[list[Value], ir.AffineMap]:
    """The indices and the permutation map with which a transfer on the part reaches the same elements of the whole."""
    kept = ir.AffineMap.projection(part.whole.type.rank, part.kept_dims)
    return as_values(indices_in_whole(part, transfer.indices)), transfer.permutation_map.compose(kept)
