"""The canonical forms of `memref`: no needless cast, view, copy or buffer, and constants in types."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import arith, memref
from pyopt.ir import Effect, Op, Value
from pyopt.ir.traits import StackAllocation
from pyopt.rewrite import FOLDERS, Rewriter, Rules, match, variables
from pyopt.transforms.canonical import CANONICAL_PATTERNS
from pyopt.transforms.canonical.common import shapes
from pyopt.transforms.canonical.common.refining import (
    absorb_casts,
    cast_source,
    more_static,
    refine,
    static_indices,
)

on = CANONICAL_PATTERNS.on

FOLDERS.add(memref.Dim, shapes.fold_dim)
FOLDERS.add(memref.Rank, shapes.fold_rank)
on(memref.Dim)(shapes.dim_of_origin)
on(memref.Cast)(shapes.join_casts)
on(memref.SubView)(shapes.slice_of_everything)
on(memref.CollapseShape, memref.ExpandShape)(shapes.join_reshapes)
on(memref.Copy, memref.ExtractStridedMetadata, memref.DmaStart, memref.DmaWait)(absorb_casts)

copy, space_cast, aligned, transpose = map(
    match, [memref.Copy, memref.MemorySpaceCast, memref.AssumeAlignment, memref.Transpose]
)
x, y, n, inner, _ = variables("x y n inner _")

CANONICAL_PATTERNS.extend(
    Rules(
        copy_onto_itself=copy(x, y).where(lambda x, y: cast_source(x) is cast_source(y)) >> [],
        copy_nothing=copy(x, y).where(lambda x, y: is_empty(x) or is_empty(y)) >> [],
        space_cast_to_same=space_cast(x) >> x,
        space_cast_twice=space_cast(space_cast(x)) >> space_cast(x),
        assume_alignment_again=aligned(aligned(_, n).named(inner), n) >> inner,
        transpose_view_in_order=transpose(x, n).where(lambda n: n.is_identity) >> x,
    )
)


def is_empty(value: Value) -> bool:
    return isinstance(value.type, ir.MemRefType) and 0 in value.type.shape


@on(memref.Load, memref.Store, memref.AtomicRMW, memref.GenericAtomicRMW, memref.Prefetch, memref.Dealloc)
def _access_through_cast(op: Op, rewriter: Rewriter) -> bool:
    index = op.operand_indices("memref").start
    source = cast_source(op.operands[index])
    return (
        rewriter.fail("there is no cast") if source is op.operands[index] else rewriter.set_operand(op, index, source)
    )


@on(memref.Alloc, memref.Alloca)
def _erase_unread_buffer(op: memref.Alloc | memref.Alloca, rewriter: Rewriter) -> bool:
    for user, index in op.result.uses:
        if not isinstance(user, memref.Dealloc) and not (isinstance(user, memref.Store | memref.Copy) and index == 1):
            return rewriter.fail("the buffer may be read")
    for user in op.result.users:
        rewriter.erase(user)
    return rewriter.erase(op)


on(memref.Alloc, memref.Alloca, memref.View)(shapes.static_sizes)


@on(memref.SubView)
def _static_subview(op: memref.SubView, rewriter: Rewriter) -> bool:
    source, box = more_static(op.source), shapes.static_box(op)
    if box is None or (source is op.source and all(getattr(op, name) == box[name] for name in box)):
        return rewriter.fail("nothing more is static")
    assert isinstance(source.type, ir.MemRefType)
    layout = memref.strided_layout(memref.subview_type(source.type, box["offsets"], box["sizes"], box["strides"]))
    if any(abs(number) >= 1 << 63 for number in (layout.offset, *layout.strides) if number):
        return rewriter.fail("its layout overflows")
    kept = layout.replace(strides=[layout.strides[dim] for dim in op.kept_dims])
    type = source.type.replace(shape=shapes.part_shape(op, box["sizes"]), layout=kept)
    return refine(op, rewriter, [type], source=source, **box)


@on(memref.CollapseShape)
def _collapse_through_cast(op: memref.CollapseShape, rewriter: Rewriter) -> bool:
    source = more_static(op.source)
    assert isinstance(source.type, ir.MemRefType)
    type = None if source is op.source else memref.collapsed_type(source.type, op.reassociation)
    return rewriter.fail("nothing more is static") if type is None else refine(op, rewriter, [type], source=source)


@on(memref.ExpandShape)
def _static_expansion(op: memref.ExpandShape, rewriter: Rewriter) -> bool:
    source, sizes = more_static(op.source), static_indices(op.output_shape)
    if source is op.source and sizes == op.output_shape:
        return rewriter.fail("nothing more is static")
    assert isinstance(source.type, ir.MemRefType)
    shape = ir.static_part(sizes)
    type = (
        memref.expanded_type(source.type, op.reassociation, shape) if min(filter(None, shape), default=0) >= 0 else None
    )
    return type is not None and refine(op, rewriter, [type], source=source, output_shape=sizes)


@on(memref.ReinterpretCast)
def _reinterpret_original(op: memref.ReinterpretCast, rewriter: Rewriter) -> bool:
    """The layout of the source plays no part, so what changes only that is needless."""
    inner = op.source.op
    if isinstance(inner, memref.ExtractStridedMetadata) and _restates(op, inner):
        return rewriter.replace(op, inner.source)
    if isinstance(inner, memref.Cast | memref.ReinterpretCast) or (
        isinstance(inner, memref.SubView) and all(offset == 0 for offset in inner.offsets)
    ):
        return rewriter.set_operand(op, 0, inner.source)
    return rewriter.fail("its source is not just another view")


def _restates(op: memref.ReinterpretCast, parts: memref.ExtractStridedMetadata) -> bool:
    type = parts.source.type
    known = [
        part if number is None else number for part, number in zip(parts.results[1:], _metadata(type), strict=True)
    ]
    return op.result.type is type and list(static_indices([*op.offsets, *op.sizes, *op.strides])) == known


@on(memref.ReinterpretCast)
def _static_reinterpretation(op: memref.ReinterpretCast, rewriter: Rewriter) -> bool:
    box = shapes.static_box(op)
    if box is None or all(getattr(op, name) == box[name] for name in box):
        return rewriter.fail("nothing more is static")
    layout = ir.StridedLayout(ir.static_part(box["strides"]), *ir.static_part(box["offsets"]))
    type = op.result.type.replace(shape=ir.static_part(box["sizes"]), layout=layout)
    return refine(op, rewriter, [type], **box)


def _metadata(type: ir.MemRefType) -> list[int | None]:
    layout = memref.strided_layout(type)
    return [layout.offset, *type.shape, *layout.strides]


@on(memref.ExtractStridedMetadata)
def _static_metadata(op: memref.ExtractStridedMetadata, rewriter: Rewriter) -> bool:
    pairs = zip(op.results[1:], _metadata(op.source.type), strict=True)
    known = [(result, number) for result, number in pairs if number is not None and result.uses]
    for result, number in known:
        rewriter.replace_uses(result, rewriter.emit(arith.Constant.of(number)))
    return bool(known) or rewriter.fail("its type states none of the results that are used")


@on(memref.ExtractAlignedPointerAsIndex)
def _pointer_of_original(op: memref.ExtractAlignedPointerAsIndex, rewriter: Rewriter) -> bool:
    source: Value = op.source
    while isinstance(source.op, _SAME_BUFFER) and source.op.operands[0] is not op.source:
        source = source.op.operands[0]
    return rewriter.fail("its source is not a view") if source is op.source else rewriter.set_operand(op, 0, source)


_SAME_BUFFER = (
    memref.Cast, memref.SubView, memref.ReinterpretCast, memref.CollapseShape, memref.ExpandShape, memref.Transpose,
    memref.ExtractStridedMetadata,
)  # fmt: skip


@on(memref.AllocaScope)
def _inline_scope(op: memref.AllocaScope, rewriter: Rewriter) -> bool:
    for nested in op.body.walk():
        if StackAllocation in nested.traits or (Effect.UNKNOWN, None) in nested.effects():
            return rewriter.fail("it may allocate on the stack")
    return rewriter.replace(op, rewriter.inline_body(op.body.entry))
