"""`vector`. Masks stay symbolic. Terms are combined in the order of their indices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.checking.proving.access import load, positions_of, read_at, store, write_at
from pyopt.checking.proving.executor import Event, Executor, means
from pyopt.checking.proving.ops.arith import elementwise
from pyopt.checking.proving.outcomes import FaultError, UnknownError
from pyopt.checking.proving.terms import SMTTerm, Sort, array_of, each, filled, sort_of
from pyopt.dialects import vector
from pyopt.interpreter.rules.combining import identity
from pyopt.runtime.numbers import OBJECT, Array


def _shape(op: ir.Op) -> tuple[int, ...]:
    type = op.result_types[0]
    return type.static_shape if isinstance(type, ir.VectorType) else ()


def _result(op: ir.Op, lanes: Any) -> Any:
    lanes = np.asarray(lanes, OBJECT)
    return lanes.reshape(_shape(op)) if isinstance(op.result_types[0], ir.VectorType) else lanes.item()


def _poison(ex: Executor, op: ir.Op) -> Any:
    return _result(op, filled(_shape(op), ex.terms.poison(sort_of(op.result_types[0]))))


# Lanes.

means(vector.Step)(lambda ex, op: ex.terms.constants(np.arange(_shape(op)[0]), ir.I64))
means(vector.FromElements)(lambda ex, op, *elements: array_of(elements, _shape(op)))
means(vector.ToElements)(lambda ex, op, source: list(source.flat))
means(vector.Broadcast)(lambda ex, op, source: np.broadcast_to(np.asarray(source, OBJECT), _shape(op)))
means(vector.ShapeCast)(lambda ex, op, source: source.reshape(_shape(op)))
means(vector.Transpose)(lambda ex, op, source: source.transpose(op.permutation))
means(vector.FMA)(elementwise)


def _lane(ex: Executor, op: Any, shape: Sequence[int]) -> tuple[int, ...] | None:
    """None if the position is out of bounds, which gives poison."""
    position = []
    for index, size in zip(map(ex.term, op.position), shape, strict=False):
        if not ex.path.decide(ex.terms.binary("cmpi.ult", index, size)):
            return None
        position.append(ex.path.number(index, size))
    return tuple(position)


@means(vector.Extract)
def _extract(ex: Executor, op: vector.Extract, source: Array, *_: Any) -> Any:
    return _poison(ex, op) if (position := _lane(ex, op, source.shape)) is None else _result(op, source[position])


@means(vector.Insert)
def _insert(ex: Executor, op: vector.Insert, value: Any, dest: Array, *_: Any) -> Any:
    if (position := _lane(ex, op, dest.shape)) is None:
        return _poison(ex, op)
    return write_at(ex, dest, np.asarray(positions_of(dest)[position]), np.asarray(value, OBJECT))


@means(vector.ExtractStridedSlice)
def _extract_strided_slice(ex: Executor, op: vector.ExtractStridedSlice, source: Array) -> Array:
    return source[tuple(slice(start, start + size) for start, size in zip(op.offsets, op.sizes, strict=True))]


@means(vector.InsertStridedSlice)
def _insert_strided_slice(ex: Executor, op: vector.InsertStridedSlice, value: Array, dest: Array) -> Any:
    return store_lanes(ex, dest, list(map(ex.term, op.offsets)), value)


@means(vector.Shuffle)
def _shuffle(ex: Executor, op: vector.Shuffle, a: Array, b: Array) -> Array:
    a, b = np.atleast_1d(a, b)
    return np.concatenate([a, b, filled((1, *a.shape[1:]), ex.terms.poison(sort_of(op.result_types[0])))])[
        list(op.mask)
    ]


means(vector.Interleave)(lambda ex, op, *both: np.stack(both, -1).reshape(_shape(op)))
means(vector.Deinterleave)(lambda ex, op, source: [source[..., ::2], source[..., 1::2]])


@means(vector.Bitcast)
def _bitcast(ex: Executor, op: vector.Bitcast, source: Array) -> Array:
    old, new = sort_of(op.source.type), sort_of(op.result.type)
    if max(old.width, new.width) % min(old.width, new.width):
        raise UnknownError(f"a proof has no meaning for a cast from {old} to {new}")
    if old.width >= new.width:
        return array_of([part for lane in source.flat for part in ex.terms.split(lane, new)], _shape(op))
    return array_of(
        [ex.terms.joined(list(parts), new) for parts in source.reshape(-1, new.width // old.width)], _shape(op)
    )


@means(vector.Print)
def _print(ex: Executor, op: vector.Print, *values: Any) -> None:
    ex.events.append(Event(f"vector.print {op.properties}", list(map(ex.contents, values))))


# Masks.


@means(vector.ConstantMask, vector.CreateMask)
def _make_mask(ex: Executor, op: vector.ConstantMask | vector.CreateMask, *_: Any) -> Array:
    shape = _shape(op) or (1,)
    mask = filled(shape, ex.terms.true)
    for lanes, count in zip(np.indices(shape), map(ex.term, op.mask_dim_sizes), strict=True):
        ex.path.require_defined(count)
        mask = _both(ex, mask, each(partial(ex.terms.binary, "cmpi.slt"), ex.terms.constants(lanes, ir.I64), count))
    return mask.reshape(_shape(op))


def _both(ex: Executor, a: Array, b: Any) -> Array:
    both: Array = each(ex.terms.select, a, b, ex.terms.false)
    return both


@means(vector.Mask)
def _mask(ex: Executor, op: vector.Mask, mask: Array, *passthru: Array) -> list[Any]:
    """The masked op applies the mask itself."""
    results = ex.run_region(op.mask_region)
    return [each(ex.terms.select, mask, results[0], *passthru)] if passthru and op.masked_op is None else results


def _mask_of(ex: Executor, op: vector.Maskable) -> Any:
    return ex.terms.true if op.masking_op is None else ex[op.masking_op.mask]


# Memory.


def _box(
    ex: Executor, base: Any, start: Sequence[SMTTerm], sizes: Sequence[int], mask: Any, clipped: Sequence[int] = ()
) -> tuple[Array, Array]:
    """Returns where each element of a box lies, and whether it takes part. Only a clipped dimension may overhang."""
    is_plain = mask is ex.terms.true
    mask = np.broadcast_to(np.asarray(mask, OBJECT), sizes).copy()
    for lane in mask.flat:
        ex.path.require_defined(lane)
    subscripts, outside = [], np.zeros(sizes, bool)
    for dim, (index, lanes, size) in enumerate(zip(start, np.indices(sizes), base.shape, strict=True)):
        if dim in clipped and not ex.path.decide(
            ex.terms.binary("cmpi.ult", ex.terms.binary("addi", index, sizes[dim]), size + sizes[dim])
        ):
            index = ex.terms.constant(size)  # wherever it lies, no lane is inside
        subscripts.append(lanes + ex.path.number(index, size + sizes[dim] if is_plain or dim in clipped else None))
        beyond = (subscripts[-1] < 0) | (subscripts[-1] >= size)
        outside |= beyond
        if dim in clipped:
            mask[beyond] = ex.terms.false
    for lane in mask[outside]:
        ex.path.require(ex.terms.negated(lane))
    mask[outside] = ex.terms.false
    positions = np.full(sizes, -1)
    taking_part = np.asarray(mask != ex.terms.false)
    positions[taking_part] = positions_of(base)[tuple(each[taking_part] for each in subscripts)]
    return positions, mask


def _read_box(ex: Executor, base: Any, box: tuple[Array, Array], others: Any) -> Array:
    positions, mask = box
    result, inside = np.broadcast_to(np.asarray(others, OBJECT), mask.shape).copy(), positions >= 0
    result[inside] = each(ex.terms.select, mask[inside], read_at(ex, base, positions[inside]), result[inside])
    return result


def _write_box(ex: Executor, base: Any, box: tuple[Array, Array], lanes: Array) -> Any:
    positions, mask = box
    inside = positions >= 0
    new = lanes.reshape(mask.shape)[inside]
    if any(lane.bits is None for lane in mask[inside]):
        new = each(ex.terms.select, mask[inside], new, read_at(ex, base, positions[inside]))
    return write_at(ex, base, positions[inside], new)


def _innermost(base: Any, shape: Sequence[int]) -> tuple[int, ...]:
    extra = len(shape) - len(base.shape)
    if any(size != 1 for size in shape[: max(extra, 0)]):
        raise FaultError
    return (1,) * -extra + tuple(shape[max(extra, 0) :])


def load_lanes(
    ex: Executor, base: Any, start: Sequence[SMTTerm], type: ir.VectorType, mask: Any = None, others: Any = None
) -> Array:
    sizes = _innermost(base, type.static_shape)
    box = _box(ex, base, start, sizes, ex.terms.true if mask is None else mask.reshape(sizes))
    rest = ex.terms.poison(sort_of(type)) if others is None else others.reshape(sizes)
    return _read_box(ex, base, box, rest).reshape(type.static_shape)


def store_lanes(ex: Executor, base: Any, start: Sequence[SMTTerm], lanes: Array, mask: Any = None) -> Any:
    sizes = _innermost(base, lanes.shape)
    return _write_box(
        ex, base, _box(ex, base, start, sizes, ex.terms.true if mask is None else mask.reshape(sizes)), lanes
    )


means(vector.Load)(lambda ex, op, base, *start: load_lanes(ex, base, start, op.result.type))
means(vector.Store)(lambda ex, op, lanes, base, *start: store_lanes(ex, base, start, lanes))
means(vector.MaskedLoad)(lambda ex, op, base, *rest: load_lanes(ex, base, rest[:-2], op.result.type, *rest[-2:]))
means(vector.MaskedStore)(lambda ex, op, base, *rest: store_lanes(ex, base, rest[:-2], rest[-1], rest[-2]))


def _active_lanes(ex: Executor, op: vector.Irregular) -> Iterator[tuple[tuple[int, ...], list[SMTTerm]]]:
    """Each lane that is set, with the place of its element. There is a case for each mask."""
    *outer, start = ex.all(op.offsets)
    active = [lane for lane, is_set in np.ndenumerate(ex[op.mask]) if ex.path.decide(is_set)]
    for number, lane in enumerate(active):
        step = ex[op.indices][lane] if isinstance(op, vector.Gather | vector.Scatter) else ex.terms.constant(number)
        yield lane, [*outer, ex.terms.binary("addi", start, ex.terms.resized(step, start.sort, signed=True))]


@means(vector.Gather, vector.ExpandLoad)
def _gather(ex: Executor, op: vector.Gather | vector.ExpandLoad, base: Any, *_: Any) -> Array:
    lanes: Array = ex[op.pass_thru].copy()
    for lane, place in _active_lanes(ex, op):
        lanes[lane] = load(ex, base, place)
    return lanes


@means(vector.Scatter, vector.CompressStore)
def _scatter(ex: Executor, op: vector.Scatter | vector.CompressStore, base: Any, *_: Any) -> Any:
    for lane, place in _active_lanes(ex, op):
        updated = store(ex, base, place, ex[op.value_to_store][lane])
        base = updated if op.results else base
    return base if op.results else None


def _transfer(ex: Executor, op: vector.Transfer) -> tuple[tuple[Array, Array], Array]:
    """Returns the box, and for each lane of the vector its place in that."""
    base, dims, shape = ex[op.base], op.permutation_map.positions, op.vector_type.static_shape
    spans = dict(zip(dims, shape, strict=True))
    sizes = tuple(spans.get(dim, 1) for dim in range(len(base.shape)))
    mask: Any = ex.terms.true
    for given in (op.mask, op.masking_op.mask if op.masking_op else None):
        if given is not None:
            mask = _both(ex, ex[given].reshape(sizes), mask)
    clipped = [dim for dim, is_safe in zip(dims, op.in_bounds, strict=True) if not is_safe and dim is not None]
    steps = np.arange(np.prod(sizes, dtype=int)).reshape(sizes).strides
    places = sum(
        (lanes * (steps[dim] // 8) for dim, lanes in zip(dims, np.indices(shape), strict=True) if dim is not None),
        np.zeros(shape, int),
    )
    return _box(ex, base, ex.all(op.indices), sizes, mask, clipped), np.asarray(places)


@means(vector.TransferRead)
def _transfer_read(ex: Executor, op: vector.TransferRead, base: Any, *_: Any) -> Any:
    box, places = _transfer(ex, op)
    lanes = read_at(ex, _read_box(ex, base, box, ex[op.padding]), places)
    if op.masking_op is None or op.masking_op.passthru is None:
        return lanes
    return each(ex.terms.select, read_at(ex, _mask_of(ex, op), places), lanes, ex[op.masking_op.passthru])


@means(vector.TransferWrite)
def _transfer_write(ex: Executor, op: vector.TransferWrite, lanes: Array, base: Any, *_: Any) -> Any:
    box, places = _transfer(ex, op)
    return _write_box(ex, base, box, write_at(ex, box[1], places, lanes))


# Arithmetic.


def _combiner(kind: str, sort: Sort) -> str:
    return (
        kind + ("f" if isinstance(sort, ir.FloatType) else "i") if kind in ("add", "mul", "and", "or", "xor") else kind
    )


def _accumulate(ex: Executor, op: Any, start: Any, terms: Array, kept: Sequence[int]) -> Any:
    """Combines the terms into `start`, whose dimensions are those of theirs that are `kept`."""
    total, combine = (
        np.asarray(start, OBJECT),
        partial(ex.terms.binary, _combiner(op.kind, sort_of(op.result_types[0]))),
    )
    order = [*(dim for dim in range(terms.ndim) if dim not in kept), *kept]
    mask = np.broadcast_to(np.asarray(_mask_of(ex, op), OBJECT), terms.shape)
    for lanes, row in zip(
        *(array.transpose(order).reshape(-1, 1, *total.shape) for array in (mask, terms)), strict=True
    ):
        total = each(ex.terms.select, lanes, each(combine, total, row), total).reshape(total.shape)
    return _result(op, total)


@means(vector.Reduction)
def _reduction(ex: Executor, op: vector.Reduction, lanes: Array, start: Any = None) -> Any:
    sort = sort_of(op.result_types[0])
    start = start or ex.terms.constants(identity(_combiner(op.kind, sort), sort), sort)
    return _accumulate(ex, op, start, lanes, [])


@means(vector.MultiReduction)
def _multi_reduction(ex: Executor, op: vector.MultiReduction, source: Array, start: Any) -> Any:
    return _accumulate(ex, op, start, source, [dim for dim in range(source.ndim) if dim not in op.reduction_dims])


@means(vector.Scan)
def _scan(ex: Executor, op: vector.Scan, source: Array, start: Array) -> list[Array]:
    combine = partial(ex.terms.binary, _combiner(op.kind, sort_of(op.source.type)))
    terms = list(np.moveaxis(source, op.reduction_dim, 0)[:, None])
    totals = list(accumulate(terms if op.inclusive else [start[None], *terms[:-1]], partial(each, combine)))
    return [np.moveaxis(np.concatenate(totals), 0, op.reduction_dim), totals[-1].reshape(start.shape)]


@means(vector.OuterProduct)
def _outer_product(ex: Executor, op: vector.OuterProduct, lhs: Array, rhs: Any, start: Any = None) -> Any:
    sort, column = sort_of(op.result_types[0]), lhs.reshape(lhs.shape + (1,) * np.ndim(rhs))
    product, combiner = each(partial(ex.terms.binary, _combiner("mul", sort)), column, rhs), _combiner(op.kind, sort)
    if start is None:
        return product
    if combiner == "addf":  # MLIR promises that this one is fused
        total = each(partial(ex.terms.apply, "fma", sort), column, rhs, start)
    else:
        total = each(partial(ex.terms.binary, combiner), product, start)
    return each(ex.terms.select, _mask_of(ex, op), total, start)


@means(vector.Contract)
def _contract(ex: Executor, op: vector.Contract, lhs: Array, rhs: Array, start: Any) -> Any:
    given, sort, grid = sort_of(op.lhs.type), sort_of(op.result.type), np.indices(op.loop_sizes)
    *inputs, kept = ([loop for loop in map.positions if loop is not None] for map in op.indexing_maps)
    factors = [factor[tuple(grid[loops])] for factor, loops in zip((lhs, rhs), inputs, strict=True)]
    if given is not sort:
        widening = "extf" if isinstance(given, ir.FloatType) else "sitofp" if isinstance(sort, ir.FloatType) else None
        widen = partial(ex.terms.apply, widening, sort) if widening else partial(ex.terms.resized, sort=sort)
        factors = [each(widen, factor) for factor in factors]
    return _accumulate(ex, op, start, each(partial(ex.terms.binary, _combiner("mul", sort)), *factors), kept)
