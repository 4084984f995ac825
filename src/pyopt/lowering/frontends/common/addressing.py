"""Gathers, and scatters that update their tensors in place."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects.common.addressing import Addressing
from pyopt.dialects.common.inference import other_dims
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.frontends.common.combining import Combiner, accumulating
from pyopt.lowering.frontends.common.numbers import index_of
from pyopt.rewrite.emit import Range, loops_carrying
from pyopt.rewrite.emit.arithmetic import all_of, compare, maximum, minimum, sizes_of
from pyopt.rewrite.emit.control import choose
from pyopt.rewrite.emit.structured import dims, generate, generic
from pyopt.rewrite.emit.tensors import Indices, Tensor, element_at, slice_of, with_slice


def clamped(start: MixedIndex, size: MixedIndex, extent: MixedIndex) -> MixedIndex:
    """The nearest start of a slice that lies within the extent."""
    return 0 if (last := extent - size) == 0 else minimum(maximum(start, 0), last)


def _starts(addressing: Addressing, rank: int, indices: Tensor, batch: Indices) -> list[MixedIndex]:
    """Where the slice for one position among the indices starts, in each dimension of the whole."""
    starts: list[MixedIndex] = [0] * rank
    cut = addressing.vector_dim
    for entry, dim in enumerate(addressing.index_map):
        starts[dim] = index_of(element_at(indices, [*batch[:cut], entry, *batch[cut:]][: indices.type.rank]))
    for dim, theirs in zip(addressing.batching_dims, addressing.index_batching_dims, strict=True):
        starts[dim] = batch[theirs - (theirs > cut)]
    return starts


def gather(addressing: Addressing, whole: Tensor, indices: Tensor, sizes: Indices, clamps: bool) -> Tensor:
    extents, kept = sizes_of(whole), addressing.kept_dims(len(sizes))

    def element(*at: Value) -> Value:
        places = _starts(
            addressing, len(sizes), indices, [at[dim] for dim in other_dims(len(at), addressing.window_dims)]
        )
        if clamps:
            for dim in addressing.index_map:
                places[dim] = clamped(places[dim], sizes[dim] if dim in kept else 1, extents[dim])
        for dim, own in zip(kept, addressing.window_dims, strict=True):
            places[dim] += at[own]
        return element_at(whole, places)

    return generate(addressing.slices_shape(sizes_of(indices), sizes), element)


def scatter(
    addressing: Addressing,
    combine: Combiner,
    wholes: Sequence[Tensor],
    indices: Tensor,
    updates: Sequence[Tensor],
    drops: bool,
) -> Sequence[Tensor]:
    """A loop over the slices, each of which is extracted, combined and inserted. It `drops` those that are outside."""
    extents, shape = sizes_of(wholes[0]), sizes_of(updates[0])
    sizes, batch_dims = addressing.slice_sizes(len(extents), shape), other_dims(len(shape), addressing.window_dims)
    dropped, loops = addressing.collapsed_dims + addressing.batching_dims, dims(len(addressing.window_dims))

    def step(batch: Sequence[Value], carried: Sequence[Tensor]) -> Sequence[Tensor]:
        starts, at = _starts(addressing, len(extents), indices, batch), dict(zip(batch_dims, batch, strict=True))
        box = (
            [at.get(dim, 0) for dim in range(len(shape))],
            [1 if dim in at else size for dim, size in enumerate(shape)],
        )

        def updated() -> list[Tensor]:
            ins = [(slice_of(each, *box, drop=batch_dims), loops) for each in updates]
            outs = [(slice_of(each, starts, sizes, drop=dropped), loops) for each in carried]
            parts = generic(accumulating(combine, len(outs)), ins, outs)
            return [with_slice(each, starts, sizes, part) for each, part in zip(carried, parts, strict=True)]

        if not drops:
            return updated()
        tests = [
            (compare("sge", starts[dim], 0), compare("sle", starts[dim], extents[dim] - sizes[dim]))
            for dim in addressing.index_map
        ]
        return choose(all_of([test for pair in tests for test in pair]), updated, lambda: carried)

    return wholes if 0 in shape else loops_carrying([Range(0, shape[dim]) for dim in batch_dims], wholes, step)
