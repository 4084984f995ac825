"""The canonical forms of `tensor`: elements and slices taken from where they are known, and constants in types."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import linalg, tensor
from pyopt.ir import DenseElementsAttr, IntegerAttr, TensorType
from pyopt.ir.constraints import RankedTensor
from pyopt.rewrite import FOLDERS, Constants, Folded, Rewriter, Rules, match, variables
from pyopt.transforms.canonical import CANONICAL_PATTERNS
from pyopt.transforms.canonical.common import elements, shapes
from pyopt.transforms.canonical.common.refining import (
    absorb_casts,
    can_cast,
    more_static,
    refine,
    replace_with_cast,
    says_as_much,
    static_indices,
)

on = CANONICAL_PATTERNS.on

FOLDERS.add(tensor.Dim, shapes.fold_dim)
FOLDERS.add(tensor.Rank, shapes.fold_rank)
FOLDERS.add(tensor.FromElements, elements.fold_from_elements)
FOLDERS.register(tensor.Splat, tensor.ExtractSlice, tensor.Gather)(elements.fold_splat)
FOLDERS.register(tensor.Cast, tensor.CollapseShape, tensor.ExpandShape, tensor.Reshape)(elements.fold_reshape)
on(tensor.Dim)(shapes.dim_of_origin)
on(tensor.Dim)(shapes.dim_of_destination)
on(tensor.Cast)(shapes.join_casts)
on(tensor.ExtractSlice)(shapes.slice_of_everything)
on(tensor.CollapseShape, tensor.ExpandShape)(shapes.join_reshapes)
on(tensor.Empty, tensor.Splat, tensor.Generate)(shapes.static_sizes)
on(tensor.Insert)(absorb_casts)

extract, insert, splat, fill = map(match, [tensor.Extract, tensor.Insert, tensor.Splat, linalg.Fill])
extract_slice, insert_slice, concat = map(match, [tensor.ExtractSlice, tensor.InsertSlice, tensor.Concat])
tensor_cast, bitcast, reshape, pad = map(match, [tensor.Cast, tensor.Bitcast, tensor.Reshape, tensor.Pad])
x, t, at, low, high, _ = variables("x t at low high _")
box = variables("offsets sizes strides")

CANONICAL_PATTERNS.extend(
    Rules(
        extract_inserted=extract(insert(x, _, at), at) >> x,
        extract_from_splat=extract(splat(x, _), _) >> x,
        extract_from_fill=extract(fill([x], _), _) >> x,
        extract_through_cast=extract(tensor_cast(t.of(RankedTensor)), at) >> extract(t, at),
        insert_extracted=insert(extract(t, at), t, at) >> t,
        extract_inserted_slice=extract_slice(insert_slice(x, _, *box), *box) >> x,
        insert_extracted_slice=insert_slice(extract_slice(t, *box), t, *box) >> t,
        insert_over_slice=insert_slice(x, insert_slice(_, t, *box), *box) >> insert_slice(x, t, *box),
        insert_empty_slice=insert_slice(_, t, *box).where(lambda sizes: 0 in sizes) >> t,
        concat_one=concat(_, [x]) >> x,
        pad_nothing=pad(x, low, high, nofold=False).where(lambda low, high: not any(low + high)) >> x,
        tensor_bitcast_to_same=bitcast(x) >> x,
        tensor_bitcast_twice=bitcast(bitcast(x)).where(lambda x, root: _is_static(x) or _is_static(root.source))
        >> bitcast(x),
        reshape_twice=reshape(reshape(x, _), t) >> reshape(x, t),
        reshape_to_same=reshape(x, _).where(lambda x: _is_static(x)) >> x,
    )
)


def _is_static(value: ir.Value) -> bool:
    return isinstance(value.type, TensorType) and not value.type.dynamic_dims


@FOLDERS.register(tensor.Extract)
def _fold_extract(op: tensor.Extract, constants: Constants) -> Folded:
    source, *indices = constants
    numbers = [index.value if isinstance(index, IntegerAttr) else None for index in indices]
    position = elements.flat_position(numbers, op.tensor.type)
    if isinstance(op.tensor.op, tensor.FromElements) and position is not None:
        return op.tensor.op.elements[position]
    return elements.part_of(source, position, op.result.type) if isinstance(source, DenseElementsAttr) else None


@on(tensor.Extract)
def _extract_generated(op: tensor.Extract, rewriter: Rewriter) -> bool:
    generate = op.tensor.op
    if not isinstance(generate, tensor.Generate) or not ir.has_no_effects(generate):
        return rewriter.fail("its tensor is not generated without effects")
    body = generate.body.entry
    mapping: dict[ir.Value, ir.Value] = dict(zip(body.arguments, op.indices, strict=True))
    for nested in body:
        if nested is not body.terminator:
            rewriter.insert(nested.clone(mapping))
    return rewriter.replace(op, [mapping.get(value, value) for value in body.terminator.operands])


@on(tensor.Cast)
def _cast_empty(op: tensor.Cast, rewriter: Rewriter) -> bool:
    empty, type = op.source.op, op.result.type
    if not (isinstance(empty, tensor.Empty) and isinstance(type, TensorType) and says_as_much(type, op.source.type)):
        return rewriter.fail("it does not add to what is known of an empty tensor")
    return rewriter.replace(op, tensor.Empty([empty.result_sizes[dim] for dim in type.dynamic_dims], type))


@on(tensor.ExtractSlice)
def _static_extract_slice(op: tensor.ExtractSlice, rewriter: Rewriter) -> bool:
    source, box = more_static(op.source), shapes.static_box(op)
    if box is None or (source is op.source and all(getattr(op, name) == box[name] for name in box)):
        return rewriter.fail("nothing more is static")
    type = op.result.type.replace(shape=shapes.part_shape(op, box["sizes"]))
    return refine(op, rewriter, [type], source=source, **box)


@on(tensor.InsertSlice)
def _insert_everything(op: tensor.InsertSlice, rewriter: Rewriter) -> bool:
    # With dynamic sizes the op is kept, as MLIR does: it says which buffer the result should be in.
    if not (_is_static(op.dest) and shapes.takes_everything(op)):
        return rewriter.fail("it replaces only a part")
    return replace_with_cast(op, rewriter, op.source)


@on(tensor.InsertSlice, tensor.ParallelInsertSlice)
def _static_insert_slice(op: tensor.SliceInsertion, rewriter: Rewriter) -> bool:
    box, source, dest = shapes.static_box(op), more_static(op.source), more_static(op.dest)
    if box is None or ((source, dest) == op.operands[:2] and all(getattr(op, name) == box[name] for name in box)):
        return rewriter.fail("nothing more is static")
    assert isinstance(source.type, TensorType)
    sizes = list(box["sizes"])
    for dim, size in zip(op.kept_dims, source.type.shape, strict=True):
        sizes[dim] = size if size is not None and not isinstance(sizes[dim], int) else sizes[dim]
    type = source.type.replace(shape=shapes.part_shape(op, sizes))
    if not can_cast(source.type, type):
        return rewriter.fail("its source does not fit the slice")
    part = source if source.type is type else tensor.Cast(source, type).result
    done = refine(op, rewriter, [dest.type][: len(op.results)], source=part, dest=dest, **{**box, "sizes": sizes})
    if part is not source and part.op is not None:
        before = op if op.results else op.block.region.op  # only insertions may stand in `scf.forall.in_parallel`
        if done:
            rewriter.at(before.block, before).insert(part.op)
        else:
            part.op.erase()
    return done


@on(tensor.CollapseShape)
def _collapse_before_cast(op: tensor.CollapseShape, rewriter: Rewriter) -> bool:
    source = more_static(op.source)
    if source is op.source:
        return rewriter.fail("nothing more is static")
    assert isinstance(source.type, TensorType)
    return refine(op, rewriter, [tensor.collapsed_type(source.type, op.reassociation)], source=source)


@on(tensor.ExpandShape)
def _static_expand_shape(op: tensor.ExpandShape, rewriter: Rewriter) -> bool:
    source, sizes = more_static(op.source), static_indices(op.result_sizes)
    shape = ir.static_part(sizes)
    if (source is op.source and sizes == op.output_shape) or any(size < 0 for size in shape if size):
        return rewriter.fail("nothing more is static")
    return refine(op, rewriter, [op.result.type.replace(shape=shape)], source=source, output_shape=sizes)


@on(tensor.Pad)
def _static_pad(op: tensor.Pad, rewriter: Rewriter) -> bool:
    source, low, high = more_static(op.source), static_indices(op.low), static_indices(op.high)
    if (source, low, high) == (op.source, op.low, op.high) or any(n < 0 for n in ir.static_part(low + high) if n):
        return rewriter.fail("nothing more is static")
    assert isinstance(source.type, TensorType)
    implied, stated = tensor.padded_type(source.type, low, high).shape, op.result.type.shape
    shape = [old if new is None else new for old, new in zip(stated, implied, strict=True)]
    return refine(op, rewriter, [op.result.type.replace(shape=shape)], source=source, low=low, high=high)
