"""The canonical forms of `vector`: elements taken from where they are known, and no mask that is all one way."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import vector
from pyopt.dialects.arith import constant_integer
from pyopt.ir import DenseElementsAttr, IntegerAttr, Value
from pyopt.rewrite import FOLDERS, Constants, Folded, Rewriter, Rules, constant_of, match, scalar_of, variables
from pyopt.transforms.canonical import CANONICAL_PATTERNS
from pyopt.transforms.canonical.common import elements
from pyopt.transforms.canonical.common.refining import absorb_casts, refine, static_indices

on = CANONICAL_PATTERNS.on

FOLDERS.register(vector.Broadcast, vector.Transpose, vector.ExtractStridedSlice)(elements.fold_splat)
FOLDERS.add(vector.ShapeCast, elements.fold_reshape)
FOLDERS.add(vector.FromElements, elements.fold_from_elements)

broadcast, shape_cast, transpose, bitcast = map(
    match, [vector.Broadcast, vector.ShapeCast, vector.Transpose, vector.Bitcast]
)
extract, insert, extract_box, insert_box = map(
    match, [vector.Extract, vector.Insert, vector.ExtractStridedSlice, vector.InsertStridedSlice]
)
load, store, masked_load, masked_store = map(match, [vector.Load, vector.Store, vector.MaskedLoad, vector.MaskedStore])
from_elements, shuffle = map(match, [vector.FromElements, vector.Shuffle])
x, v, p, q, at, base, _ = variables("x v p q at base _")


def _is_scalar(x: Value) -> bool:
    return not isinstance(x.type, ir.VectorType)


def _is_part(x: Value, root: ir.Op) -> bool:
    """A scalar has been repeated, and a vector is wanted."""
    return _is_scalar(x) and not _is_scalar(root.results[0])


def _are_all_elements(v: tuple[Value, ...]) -> bool:
    return isinstance(v[0].op, vector.ToElements) and v == v[0].op.elements


def _is_row(base: Value[ir.MemRefType], v: Value[ir.VectorType]) -> bool:
    """What the unmasked ops need, and the masked ones do not."""
    return v.type.rank == 1 and base.type.strided is not None and base.type.strided.strides[-1:] == (1,)


CANONICAL_PATTERNS.extend(
    Rules(
        broadcast_to_same=broadcast(x) >> x,
        broadcast_twice=broadcast(broadcast(x)) >> broadcast(x),
        shape_cast_to_same=shape_cast(x) >> x,
        shape_cast_twice=shape_cast(shape_cast(x)) >> shape_cast(x),
        shape_cast_splat=shape_cast(broadcast(x)).where(_is_scalar) >> broadcast(x),
        vector_bitcast_to_same=bitcast(x) >> x,
        vector_bitcast_twice=bitcast(bitcast(x)) >> bitcast(x),
        transpose_in_order=transpose(x, p).where(lambda p: list(p) == sorted(p)) >> x,
        transpose_twice=transpose(transpose(x, p), q) >> transpose(x, lambda p, q: [p[dim] for dim in q]),
        transpose_splat=transpose(broadcast(x), _).where(_is_scalar) >> broadcast(x),
        extract_whole_vector=extract(x, []) >> x,
        extract_inserted_part=extract(insert(x, _, at), at) >> x,
        extract_from_extracted=extract(extract(x, p), q).where(lambda x, p, q: len(p + q) <= x.type.rank)
        >> extract(x, lambda p, q: p + q, result=lambda root: root.result.type),
        extract_broadcast_scalar=extract(broadcast(x), _).where(_is_scalar) >> x,
        extract_part_of_splat=extract(broadcast(x), _).where(_is_part) >> broadcast(x),
        insert_whole_vector=insert(x, _, []) >> x,
        insert_extracted_part=insert(extract(v, at), v, at) >> v,
        extract_whole_box=extract_box(x, _, _, _) >> x,
        extract_box_of_splat=extract_box(broadcast(x), _, _, _).where(_is_scalar) >> broadcast(x),
        insert_whole_box=insert_box(x, _, _, _) >> x,
        shuffle_first=shuffle(x, _, p).where(lambda p: p == tuple(range(len(p)))) >> x,
        from_own_elements=from_elements(v).where(_are_all_elements) >> shape_cast(lambda v: v[0].op.source),
        from_equal_elements=from_elements(v).where(lambda v: len(set(v)) == 1) >> broadcast(lambda v: v[0]),
        load_no_lane=masked_load(_, _, 0, v) >> v,
        load_every_lane=masked_load(base, at, 1, v).where(_is_row) >> load(base, at),
        store_no_lane=masked_store(_, _, 0, _) >> [],
        store_every_lane=masked_store(base, at, 1, v).where(_is_row) >> store(v, base, at),
    )
)


@FOLDERS.register(vector.Extract)
def _fold_extract(op: vector.Extract, constants: Constants) -> Folded:
    position = elements.flat_position(ir.static_part(op.position), op.source.type)
    if isinstance(op.source.op, vector.FromElements) and position is not None and _is_scalar(op.result):
        return op.source.op.elements[position]
    whole = constants[0]
    return elements.part_of(whole, position, op.result.type) if isinstance(whole, DenseElementsAttr) else None


@FOLDERS.register(vector.ToElements)
def _fold_to_elements(op: vector.ToElements, constants: Constants) -> Folded:
    return op.source.op.elements if isinstance(op.source.op, vector.FromElements) else None


@on(vector.Extract, vector.Insert)
def _static_position(op: vector.Extract | vector.Insert, rewriter: Rewriter) -> bool:
    position = static_indices(op.position)
    if position == op.position or vector.POISON_INDEX in position:
        return rewriter.fail("nothing more is static")
    return refine(op, rewriter, position=position)


@on(vector.Extract)
def _extract_past_inserts(op: vector.Extract, rewriter: Rewriter) -> bool:
    source = op.source
    while isinstance(source.op, vector.Insert) and _are_apart(op.position, source.op.position):
        source = source.op.dest
    return rewriter.set_operand(op, 0, source) if source is not op.source else rewriter.fail("no insert lies elsewhere")


def _are_apart(a: Sequence[ir.MixedIndex], b: Sequence[ir.MixedIndex]) -> bool:
    return any(isinstance(i, int) and isinstance(j, int) and i != j for i, j in zip(a, b, strict=False))


@FOLDERS.register(vector.ConstantMask)
def _fold_constant_mask(op: vector.ConstantMask, constants: Constants) -> Folded:
    type, sizes = op.result.type, op.mask_dim_sizes
    if 0 not in sizes and sizes != (type.shape or (1,)):
        return None
    return DenseElementsAttr.of(type, [IntegerAttr(0 not in sizes, ir.I1)])


@on(vector.CreateMask)
def _static_mask(op: vector.CreateMask, rewriter: Rewriter) -> bool:
    numbers = [number for number in map(constant_integer, op.mask_dim_sizes) if number is not None]
    shape = op.result.type.static_shape or (1,)
    if any(number <= 0 for number in numbers):
        return rewriter.replace(op, vector.ConstantMask([0] * len(shape), op.result.type))
    if len(numbers) < len(shape) or (op.is_bounded and numbers != list(map(min, numbers, shape))):
        return rewriter.fail("a size is not a constant, or is a fault")
    return rewriter.replace(op, vector.ConstantMask(list(map(min, numbers, shape)), op.result.type))


def _is_all_true(mask: Value | None) -> bool:
    return mask is not None and scalar_of(constant_of(mask)) is ir.TRUE


@on(vector.Mask)
def _mask_nothing(op: vector.Mask, rewriter: Rewriter) -> bool:
    if not (_is_all_true(op.mask) or (op.masked_op is None and op.passthru is None)):
        return rewriter.fail("it may mask a lane")
    return rewriter.replace(op, rewriter.inline_body(op.mask_region.entry))


on(vector.Load, vector.Store, vector.MaskedLoad, vector.MaskedStore, *vector.IRREGULAR)(absorb_casts)


@on(vector.Transfer)
def _transfer_through_cast(op: vector.Transfer, rewriter: Rewriter) -> bool:
    if op.results and op.masking_op and isinstance(op, vector.TransferWrite):
        return rewriter.fail("a cast of its result could not stand within the mask")
    return absorb_casts(op, rewriter)


@on(vector.Transfer)
def _simplify_transfer(op: vector.Transfer, rewriter: Rewriter) -> bool:
    """Drop a mask that is all true, and promise to stay in bounds where that is certain."""
    in_bounds = list(op.in_bounds)
    for lane, dim in enumerate(op.permutation_map.positions):
        if dim is not None and (size := op.base.type.shape[dim]) is not None:
            start = constant_integer(op.indices[dim])
            in_bounds[lane] |= start is not None and 0 <= start <= size - op.vector_type.static_shape[lane]
    return refine(op, rewriter, in_bounds=in_bounds, mask=None if _is_all_true(op.mask) else op.mask)


def _moves_same_lanes(a: vector.Transfer, b: vector.Transfer) -> bool:
    """A lane that is masked or out of bounds is dropped by a write and padded by a read, so there must be none."""
    return (a.indices, a.permutation_map, a.vector_type) == (b.indices, b.permutation_map, b.vector_type) and all(
        op.mask is None and op.masking_op is None and all(op.in_bounds) for op in (a, b)
    )


@on(vector.TransferRead)
def _read_what_was_written(op: vector.TransferRead, rewriter: Rewriter) -> bool:
    write = op.base.op
    if not (isinstance(write, vector.TransferWrite) and _moves_same_lanes(op, write)):
        return rewriter.fail("its tensor was not just written at the same lanes")
    return rewriter.replace(op, write.value_to_store)


@on(vector.TransferWrite)
def _write_what_was_read(op: vector.TransferWrite, rewriter: Rewriter) -> bool:
    read = op.value_to_store.op
    if not (
        op.results and isinstance(read, vector.TransferRead) and read.base is op.base and _moves_same_lanes(op, read)
    ):
        return rewriter.fail("its vector was not read from the same lanes of its tensor")
    return rewriter.replace(op, op.base)


@on(vector.TransferWrite)
def _overwrite_write(op: vector.TransferWrite, rewriter: Rewriter) -> bool:
    earlier = op.base.op
    if not (isinstance(earlier, vector.TransferWrite) and _moves_same_lanes(op, earlier) and len(op.base.uses) == 1):
        return rewriter.fail("it does not hide a write that nothing else sees")
    return rewriter.set_operand(op, op.operand_indices("base").start, earlier.base)
