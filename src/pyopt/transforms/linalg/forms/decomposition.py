"""Spells out pads, packs and unpacks in simpler ops on tensors.

linalg.pack %x inner_dims_pos = [0] inner_tiles = [4]       tensor.pad             10x3 to 12x3
    : tensor<10x3xf32> -> tensor<3x3x4xf32>           =>    tensor.expand_shape    12x3 into 3x4x3
                                                            linalg.transpose       3x4x3 to 3x3x4
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import linalg, tensor
from pyopt.ir import Op, Value
from pyopt.manager import Pass
from pyopt.rewrite.emit import all_of, as_value, as_values, choose, compare, constant, emit, insert, product, size_of
from pyopt.rewrite.emit.arithmetic import sizes_of
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.base import TransformError
from pyopt.transforms.licm import hoist_from


class ConvertTensorToLinalg(Pass, name="convert-tensor-to-linalg"):
    """Turn each `tensor.pad` with a uniform border into a fill and an `insert_slice`."""

    def run(self, op: Op) -> None:
        for pad in list(op.walk(tensor.Pad)):
            hoist_from(pad)  # the border may be a constant within the body
            if border := uniform_border(pad):
                decompose_pad(pad, border)


class LinalgDecomposePacks(Pass, name="linalg-decompose-packs"):
    """Turn each `linalg.pack` and `linalg.unpack` into a reshape and a transpose."""

    def run(self, op: Op) -> None:
        for each in list(op.walk()):
            if isinstance(each, linalg.Pack | linalg.Unpack):
                (lower_pack if isinstance(each, linalg.Pack) else lower_unpack)(each)


class LoweredPack(NamedTuple):
    pad: tensor.Pad
    expand: tensor.ExpandShape | None
    transpose: linalg.Transpose | None


class LoweredUnpack(NamedTuple):
    empty: tensor.Empty | None
    transpose: linalg.Transpose | None
    collapse: tensor.CollapseShape | None
    slice: tensor.ExtractSlice | None


def uniform_border(op: tensor.Pad) -> Value | None:
    """Returns the one value of all the padding, if a fill can write it."""
    body = op.body.entry
    (border,) = body.terminator.operands
    is_uniform = body.first is body.last and border.block is not body and ir.element_of(border.type) is border.type
    return border if is_uniform else None


def decompose_pad(op: tensor.Pad, border: Value | None) -> None:
    """With no uniform border, the body runs for every element, and so must not fault."""
    with emitter_for(op) as emitter:
        sizes = sizes_of(op.source)
        filled = _all_border(op, sizes, border)
        emitter.replace(op, with_source(op, filled, sizes))


def with_source(op: tensor.Pad, filled: Value, sizes: Sequence[ir.MixedIndex]) -> Value:
    """Inserts the source into its border. An empty one may start beyond the end, where no slice can."""
    if 0 in op.source.type.shape:
        return filled
    return emit(tensor.InsertSlice(op.source, filled, op.low, sizes, [1] * len(sizes)))


def guard_empty_source(op: tensor.Pad) -> None:
    """Run a pad only if its source has elements, and else generate the border. A tile of a pad may have none."""
    with emitter_for(op):
        sizes, users = sizes_of(op.source), op.result.users
        doubtful = [size for size in sizes if not ValueBounds().is_non_negative(ir.LinearForm.of(size) - 1)]
        if doubtful:
            is_filled = all_of([compare("ne", as_value(size), 0) for size in doubtful])
            (result,) = choose(is_filled, lambda: op.results, lambda: [_all_border(op, sizes, None)])
            op.result.replace_uses(result, where=users.__contains__)
            op.move_before(op.result.users[0])


def _all_border(op: tensor.Pad, sizes: Sequence[ir.MixedIndex], border: Value | None) -> Value:
    type = op.result.type
    totals = as_values(op.low[dim] + sizes[dim] + op.high[dim] for dim in type.dynamic_dims)
    if border is None:
        return emit(tensor.Generate(totals, type, ir.clone_region(op.body)))
    return emit(linalg.Fill([border], [emit(tensor.Empty(totals, type))]))


def lower_pack(op: Op, *, by_slice: bool = False) -> LoweredPack:
    """With `by_slice`, a pack that only pads becomes a pad and an insertion."""
    if not isinstance(op, linalg.Pack):
        raise TransformError(op, "which is not a 'linalg.pack'")
    order, groups, expanded, padded = regrouping(op)
    with emitter_for(op) as emitter:
        sizes, source = [size_of(op.dest, dim) for dim in order], op.source
        highs = [product(sizes[at] for at in group) - size_of(source, dim) for dim, group in enumerate(groups)]
        known = zip(source.type.shape, ir.static_part(highs), strict=True)
        type = source.type.replace(shape=tuple(None if a is None or b is None else a + b for a, b in known))
        (body := ir.Block([ir.INDEX] * type.rank)).insert(tensor.Yield(op.padding_value or constant(0, type.element)))
        pad = insert(tensor.Pad(source, [0] * type.rank, highs, type, body))
        if by_slice and _only_pads(op):
            rank = op.dest.type.rank
            emitter.replace(
                op, tensor.InsertSlice(_cast(pad.result, padded), op.dest, [0] * rank, sizes_of(op.dest), [1] * rank)
            )
            return LoweredPack(pad, None, None)
        expand = insert(tensor.ExpandShape(_cast(pad.result, padded), groups, sizes, expanded))
        transpose = insert(linalg.Transpose([expand.result], [op.dest], list(map(order.index, range(len(order))))))
        emitter.replace(op, transpose)
    return LoweredPack(pad, expand, transpose)


def lower_unpack(op: Op, *, by_slice: bool = False) -> LoweredUnpack:
    if not isinstance(op, linalg.Unpack):
        raise TransformError(op, "which is not a 'linalg.unpack'")
    order, groups, expanded, padded = regrouping(op)
    with emitter_for(op) as emitter:
        if 0 in op.dest.type.shape:
            emitter.replace(op, op.dest)
            return LoweredUnpack(None, None, None, None)
        if by_slice and _only_pads(op):
            rank = op.dest.type.rank
            box = [0] * 2 * rank, [*[1] * rank, *sizes_of(op.dest)], [1] * 2 * rank
            part = insert(
                tensor.ExtractSlice(op.source, *box, op.dest.type.replace(shape=ir.static_part(box[1][rank:])))
            )
            emitter.replace(op, _cast(part.result, op.dest.type))
            return LoweredUnpack(None, None, None, part)
        empty = insert(tensor.Empty(as_values(size_of(op.source, order[at]) for at in expanded.dynamic_dims), expanded))
        transpose = insert(linalg.Transpose([op.source], [empty.result], order))
        collapse = insert(tensor.CollapseShape(transpose.results[0], groups, padded))
        rank = padded.rank
        part = insert(tensor.ExtractSlice.of(collapse.result, [0] * rank, sizes_of(op.dest), [1] * rank))
        emitter.replace(op, linalg.Copy([part.result], [op.dest]))
    return LoweredUnpack(empty, transpose, collapse, part)


def _only_pads(op: linalg.Pack | linalg.Unpack) -> bool:
    """Whether one tile holds all, in the same order."""
    rank = op.plain_type.rank
    return op.inner_dims_pos == tuple(range(rank)) and op.packed_type.shape[:rank] == (1,) * rank


def regrouping(op: linalg.Pack | linalg.Unpack) -> tuple[list[int], list[list[int]], ir.TensorType, ir.TensorType]:
    """The packed dimensions, each tile after its count; their groups; and the types with those apart and merged."""
    packed, plain_dims = op.packed_type, [*op.outer_order, *op.inner_dims_pos]
    order = sorted(range(packed.rank), key=plain_dims.__getitem__)
    groups = [list(group) for _, group in groupby(range(packed.rank), lambda at: plain_dims[order[at]])]
    shape = tuple(packed.shape[dim] for dim in order)
    merged = tuple(ir.static_product([shape[at] for at in group]) for group in groups)
    return order, groups, packed.replace(shape=shape), packed.replace(shape=merged)


def _cast(value: Value, type: ir.Type) -> Value:
    return value if value.type is type else emit(tensor.Cast(value, type))
