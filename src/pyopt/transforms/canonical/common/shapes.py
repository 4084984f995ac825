"""The patterns that tensors and memrefs share: sizes, slices and reshapes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyopt import ir
from pyopt.analysis.definitions import copied_from
from pyopt.dialects import arith, bufferization, memref, tensor
from pyopt.dialects.common.reshapes import Collapse, Expand, Reassociation, Regrouping
from pyopt.dialects.common.shaped import DimLike, DynamicallySized, KeepsShape
from pyopt.ir import IntegerAttr, MixedIndex, Op, Value
from pyopt.rewrite import Constants, Folded, Rewriter
from pyopt.transforms.canonical.common.refining import refine, replace_with_cast, static_indices


def fold_rank(op: Op, constants: Constants) -> Folded:
    type = op.operands[0].type
    return IntegerAttr(type.rank, ir.INDEX) if isinstance(type, ir.ShapedType) else None


def fold_dim(op: DimLike, constants: Constants) -> Folded:
    size = _known_size(op.source, constants[1].value) if isinstance(constants[1], IntegerAttr) else None
    return IntegerAttr(size, ir.INDEX) if isinstance(size, int) else size


def _known_size(value: Value, dim: int) -> MixedIndex | None:
    """The size, if the type states it or the op that makes the value is given it."""
    if not isinstance(value.type, ir.ShapedType) or not 0 <= dim < value.type.rank:
        return None
    size = copied_from(ir.DimSize(value, dim))
    return None if isinstance(size, ir.DimSize) else size


def static_sizes(op: DynamicallySized, rewriter: Rewriter) -> bool:
    """Move the dynamic sizes that are constants into the result's type."""
    numbers = [number for number in map(arith.constant_integer, getattr(op, op.sizes_field)) if number is not None]
    if not numbers or min(numbers) < 0:
        return rewriter.fail("no dynamic size is a constant, or one is negative")
    sizes = static_indices(op.result_sizes)
    dynamic = [size for size in sizes if isinstance(size, Value)]
    return refine(op, rewriter, [op.results[0].type.replace(shape=ir.static_part(sizes))], **{op.sizes_field: dynamic})


def dim_of_origin(op: DimLike, rewriter: Rewriter) -> bool:
    """Ask the value that gave the source its shape, so that the source need not exist for the sake of its size."""
    maker = op.source.op
    if isinstance(maker, bufferization.AllocTensor):
        origin: Value | None = maker.copy
    else:
        origin = maker.operands[0] if isinstance(maker, KeepsShape) else None
    if origin is None or origin is op.source or getattr(origin.type, "shape", None) == ():
        return rewriter.fail("its source takes its shape from no other value")
    dim = tensor.Dim if isinstance(origin.type, ir.TENSOR_TYPES) else memref.Dim
    return rewriter.replace(op, dim(origin, op.index))


def dim_of_destination(op: tensor.Dim, rewriter: Rewriter) -> bool:
    """Redirects the dims all along a chain of updates at once: for each to walk the chain would be quadratic."""
    chain: dict[Value, None] = {}
    head: Value = op.source
    while isinstance(head.op, ir.DestinationStyle) and head not in chain:
        chain[head] = None
        head = head.op.operands[head.op.destination_indices[head.index]]
    if not chain or head in chain:
        return rewriter.fail("its source is not an update of another tensor")
    pending = [chain.popitem()[0]]
    while pending:
        for user, index in list(pending.pop().uses):
            if isinstance(user, tensor.Dim):
                rewriter.set_operand(user, index, head)
            elif isinstance(user, ir.DestinationStyle) and user.results and index in user.destination_indices:
                pending.append(user.results[user.destination_indices.index(index)])
    return True


def join_casts(op: tensor.Cast | memref.Cast, rewriter: Rewriter) -> bool:
    inner = op.source.op
    if op.source.type is op.result.type:
        return rewriter.replace(op, op.source)
    if not isinstance(inner, tensor.Cast | memref.Cast):
        return rewriter.fail("its source is not a cast")
    return replace_with_cast(op, rewriter, inner.source)


def static_box(op: tensor.Slice | memref.ReinterpretCast) -> dict[str, tuple[MixedIndex, ...]] | None:
    """The offsets, sizes and strides with constants as ints; None if a size is negative."""
    box = {name: static_indices(getattr(op, name)) for name in ("offsets", "sizes", "strides")}
    return None if any(isinstance(size, int) and size < 0 for size in box["sizes"]) else box


def part_shape(op: tensor.Slice, sizes: Sequence[MixedIndex]) -> ir.Shape:
    return ir.static_part(sizes[dim] for dim in op.kept_dims)


def takes_everything(op: tensor.Slice) -> bool:
    whole = op.whole
    return (
        op.part.type.rank == whole.type.rank
        and all(offset == 0 for offset in op.offsets)
        and all(stride == 1 for stride in op.strides)
        and all(_is_size_of(size, whole, dim) for dim, size in enumerate(op.sizes))
    )


def _is_size_of(size: MixedIndex, value: Value, dim: int) -> bool:
    if isinstance(size, Value) and isinstance(size.op, DimLike) and size.op.source is value:
        return size.op.queried == (value, dim)
    return size == _known_size(value, dim)


def slice_of_everything(op: tensor.ExtractSlice | memref.SubView, rewriter: Rewriter) -> bool:
    return replace_with_cast(op, rewriter, op.source) if takes_everything(op) else rewriter.fail("it takes only a part")


def join_reshapes(op: Collapse | Expand, rewriter: Rewriter) -> bool:
    """Two reshapes in a row become one, or none."""
    inner = op.source.op
    if op.source.type.rank == op.result.type.rank:
        return replace_with_cast(op, rewriter, op.source)
    if not isinstance(inner, Collapse | Expand):
        return rewriter.fail("its source is not a reshape")
    source, type = inner.source, op.result.type
    if _undoes(op, inner):
        return replace_with_cast(op, rewriter, source)
    if any(getattr(value.type, "layout", None) for value in (source, op.source, op.result)):
        return rewriter.fail("a layout is not the default")
    groups = _joint_groups(op, inner)
    if groups is None:
        return rewriter.fail("no single reshape does the same")
    dialect = tensor if isinstance(type, ir.TensorType) else memref
    if source.type.rank > type.rank:
        return rewriter.replace(op, dialect.CollapseShape(source, groups, type))
    sizes = op.result_sizes if isinstance(op, Expand) else type.shape
    return rewriter.replace(op, dialect.ExpandShape(source, groups, sizes, type))


def _undoes(op: Collapse | Expand, inner: Regrouping) -> bool:
    before, after = inner.source.type, op.result.type
    if not before.dynamic_dims and before.shape == after.shape:
        return True
    if isinstance(op, Collapse) == isinstance(inner, Collapse) or op.reassociation != inner.reassociation:
        return False
    # Two dynamic sizes in a group may be split in another way than they were joined.
    return isinstance(op, Collapse) or (
        before.shape == after.shape
        and 0 not in after.shape
        and all(sum(after.shape[dim] is None for dim in group) <= 1 for group in op.reassociation)
    )


def _joint_groups(op: Collapse | Expand, inner: Regrouping) -> Reassociation | None:
    if isinstance(op, Collapse) == isinstance(inner, Collapse):
        coarse, fine = (op, inner) if isinstance(op, Collapse) else (inner, op)
        groups = [[dim for middle in group for dim in fine.reassociation[middle]] for group in coarse.reassociation]
        return groups if groups or not (inner.source.type.dynamic_dims or op.result.type.dynamic_dims) else None
    low, high = sorted((inner.source.type, op.result.type), key=lambda type: type.rank)
    if low.rank == high.rank or low.dynamic_dims or high.dynamic_dims:
        return None
    return _groups_between(low.static_shape, high.static_shape)


def _groups_between(collapsed: Sequence[int], expanded: Sequence[int]) -> Reassociation | None:
    groups: list[list[int]] = []
    start = 0
    for position, size in enumerate(collapsed):
        end = len(expanded) if position == len(collapsed) - 1 else start + 1
        while end < len(expanded) and math.prod(expanded[start:end]) < size:
            end += 1
        if not start < end <= len(expanded) or math.prod(expanded[start:end]) != size:
            return None
        groups.append(list(range(start, end)))
        start = end
    return groups
