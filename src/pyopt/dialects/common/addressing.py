"""How gathers and scatters find their slices. StableHLO's scheme covers those of `tosa` and `tm_tensor` too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from pyopt.dialects.common.inference import Dims, Inferred, other_dims
from pyopt.dialects.common.shaped import spell_shape
from pyopt.ir import Shape

T = TypeVar("T")


class Addressing(NamedTuple):
    """Ties together three tensors: the whole, the indices, and the slices that are gathered or scattered.

    Rows 3 and 0 of a table are `Addressing((1,), (0,), index_map=(0,), vector_dim=1)` with the indices `[[3], [0]]`.
    """

    window_dims: Dims
    """The dimensions of the slices that run within one slice. The others follow those of the indices."""
    collapsed_dims: Dims
    """The dimensions of the whole in which a slice has size 1, and which the slices leave out."""
    batching_dims: Dims = ()
    index_batching_dims: Dims = ()
    """Pairs of dimensions of the whole and of the indices, in which a slice lies where its indices do."""
    index_map: Dims = ()
    """The dimension of the whole for each entry of an index vector."""
    vector_dim: int = 0
    """The dimension of the indices that holds the vectors. If it is their rank, each vector is one number."""

    def kept_dims(self, rank: int) -> list[int]:
        """The dimensions of a whole of this rank that `window_dims` stand for."""
        return other_dims(rank, self.collapsed_dims, self.batching_dims)

    def slices_shape(self, indices: Sequence[T], slice_sizes: Sequence[T]) -> tuple[T, ...]:
        window = (slice_sizes[dim] for dim in self.kept_dims(len(slice_sizes)))
        batch = [size for dim, size in enumerate(indices) if dim != self.vector_dim]
        rank, sizes = len(batch) + len(self.window_dims), iter(batch)
        return tuple(next(window if dim in self.window_dims else sizes) for dim in range(rank))

    def slice_sizes(self, rank: int, slices: Sequence[T]) -> list[T | int]:
        """The size of one slice, in each dimension of the whole."""
        sizes = dict(zip(self.kept_dims(rank), self.window_dims, strict=True))
        return [slices[sizes[dim]] if dim in sizes else 1 for dim in range(rank)]

    def check(self, op: Inferred, whole: Shape, indices: Shape) -> None:
        op.require(0 <= self.vector_dim <= len(indices), f"has no dimension {self.vector_dim} in its indices")
        op.same_size("an index vector", (*indices, 1)[self.vector_dim], len(self.index_map))
        op.check_dims(self.collapsed_dims + self.batching_dims, len(whole))
        op.check_dims(self.index_map + self.batching_dims, len(whole))
        op.check_dims(self.index_batching_dims, len(indices))
        op.check_dims(self.window_dims, len(indices) - (self.vector_dim < len(indices)) + len(self.window_dims))
        op.require(list(self.window_dims) == sorted(self.window_dims), "needs its window dimensions in order")
        op.require(self.vector_dim not in self.index_batching_dims, "cannot batch along its index vectors")
        op.check_length(len(self.kept_dims(len(whole))), window_dims=self.window_dims)
        op.check_length(len(self.batching_dims), index_batching_dims=self.index_batching_dims)
        for own, theirs in zip(self.batching_dims, self.index_batching_dims, strict=True):
            op.same_size("a batching dimension", whole[own], indices[theirs])

    def gathered_shape(self, op: Inferred, whole: Shape, indices: Shape, slice_sizes: Shape) -> Shape:
        self.check(op, whole, indices)
        check_slice_sizes(op, whole, slice_sizes)
        dropped = self.collapsed_dims + self.batching_dims
        op.require(all((slice_sizes[dim] or 0) <= 1 for dim in dropped), "needs size 1 where it drops a dimension")
        return self.slices_shape(indices, slice_sizes)

    def scattered_shape(self, op: Inferred, whole: Shape, indices: Shape, updates: Shape) -> Shape:
        self.check(op, whole, indices)
        op.joined(updates, self.slices_shape(indices, (None,) * len(whole)))
        sizes = self.slice_sizes(len(whole), updates)
        kept = self.kept_dims(len(whole))
        check_slice_sizes(op, tuple(whole[dim] for dim in kept), tuple(sizes[dim] for dim in kept))
        return whole


def check_slice_sizes(op: Inferred, whole: Shape, sizes: Shape) -> None:
    op.check_length(len(whole), sizes=sizes)
    fits = all(
        size is None or 0 <= size <= (size if limit is None else limit)
        for size, limit in zip(sizes, whole, strict=True)
    )
    op.require(fits, f"has a slice of the shape {spell_shape(sizes)}, which does not fit in {spell_shape(whole)}")
