"""Fuses a producer into a loop that takes slices of its result: each slice is computed where it is needed.

A slice that the loop only reads can always be computed anew, even if slices overlap or repeat:

    %p = linalg.exp ins(%x) outs(%e)                scf.for %i {
    scf.for %i {                                      %xs = tensor.extract_slice %x[%i]
      %s = tensor.extract_slice %p[%i]                %es = tensor.extract_slice %e[%i]
                                                      %s = linalg.exp ins(%xs) outs(%es)

A producer of the loop's destination, or of a memref, moves into the loop and updates each slice in place. That is right
only if the slices partition the whole. Within a loop over a reduction, a fill would clear the sum in every iteration.

    %z = linalg.fill outs(%e)                       scf.for %i iter_args(%whole = %e) {
    scf.for %i iter_args(%whole = %z) {               %es = tensor.extract_slice %whole[%i]
      %s = tensor.extract_slice %whole[%i]            %s = linalg.fill outs(%es)
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from itertools import starmap, takewhile
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis.alias import may_alias, view_chain
from pyopt.analysis.bounds import ValueBounds
from pyopt.analysis.definitions import Extremes, define
from pyopt.dialects import affine, memref, scf, tensor
from pyopt.dialects.common.slices import Slice
from pyopt.ir import Effect, LinearForm, MixedIndex, Op, Value
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.rewrite.emit import known
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.common.legality import check_order
from pyopt.transforms.linalg.forms.generalize import replace_results
from pyopt.transforms.linalg.interface import (
    TILING,
    Box,
    destination_indices,
    emit_result_box,
    slice_box,
    slices_of,
    tiling_of,
)

_Loop = scf.For | scf.Forall
_NO_PARTITION = "whose destination the loop must update exactly once, one slice at a time"


class Fused(NamedTuple):
    ops: Sequence[Op]
    """The producer's tiles: one for each slice."""


def fuse_producers(loop: Op) -> Fused:
    """Fuse into a loop on tensors each producer that can be, and then the producers of those. The latest goes first."""
    fused: list[Op] = []
    waiting = {operand.op for op in loop.walk() for operand in op.operands}
    while producers := [op for op in waiting if op and op.parent is loop.parent and TILING.get(type(op))]:
        producer = reduce(lambda a, b: b if a.is_before(b) else a, producers)
        waiting, feeders = {op for op in producers if op is not producer}, {each.op for each in producer.operands}
        with suppress(TransformError):
            fused += fuse(producer, loop).ops
            waiting |= feeders
    return Fused(fused)


def fuse(producer: Op, loop: Op, *, assume_disjoint: bool = False) -> Fused:
    """Compute within `loop` the slices that it takes of what `producer` gives, and erase the producer if it is dead."""
    tiling_of(producer)
    if loop.contains(producer):
        raise TransformError(producer, f"which is already within the '{loop.name}'")
    if not producer.results:
        return Fused([_fuse_on_memrefs(producer, loop, assume_disjoint)])
    uses = [(user, at) for result in producer.results for user, at in result.uses if loop.contains(user)]
    reads = [user for user, _ in uses if isinstance(user, tensor.ExtractSlice) and _is_box(user)]
    carriers = [(user, at) for user, at in uses if isinstance(user, _Loop)] if destination_indices(producer) else []
    updates = [(user, at, part) for user, at in carriers if (part := _carried_slice(user, at))]
    if not reads and not updates:
        if carriers:
            raise TransformError(producer, _NO_PARTITION, is_hazard=True)
        raise TransformError(producer, f"of whose result the '{loop.name}' takes no slice of full rank and stride 1")
    for part in reads:
        _check_box(producer, part.source.index, part)
    for user, at, part in updates:
        _check_box(producer, user.operands[at].index, part)
    tiles = [*map(_compute_anew, reads), *(_update_carried(*each) for each in updates)]
    if ir.is_dead(producer):
        producer.erase(tiles[0])
    return Fused(tiles)


def yield_slices(result: Value, loop: Op) -> Op:
    """Let the later users of a result take it from a forall whose slices partition it, so that fusion frees its op.

    %p = linalg.exp outs(%e)              %p = linalg.exp outs(%e)
    scf.forall %i {                       %q = scf.forall %i shared_outs(%o = %e) {
      %s = extract_slice %p[%i]     =>      %s = extract_slice %p[%i]
    }                                       parallel_insert_slice %s into %o[%i] }
    use(%p)                               use(%q)
    """
    if not isinstance(loop, scf.Forall) or not isinstance(producer := result.op, ir.DestinationStyle):
        return loop
    places = {user: ancestor_in(loop.block.region, user) for user in result.users}
    later = {user for user, at in places.items() if at and at.block is loop.block and loop.is_before(at)}
    parts = (user for user in places if isinstance(user, tensor.ExtractSlice) and user.block is loop.body_block)
    part = next((each for each in parts if later and _is_partition(each, [loop], result)), None)
    if part is None:
        return loop
    inits = [*loop.inits, producer.operands[producer.destination_indices[result.index]]]
    new = scf.Forall(loop.lower, loop.upper, loop.step, inits, ir.Region().take_blocks(loop.body), mapping=loop.mapping)
    new.attributes, shared = loop.attributes, new.body_block.add_argument(result.type)
    ir.Builder.before(loop).insert(new)
    write = tensor.ParallelInsertSlice(part.result, shared, part.offsets, part.sizes, part.strides)
    ir.Builder(new.in_parallel.body_block, location=part.location).insert(write)
    result.replace_uses(new.results[-1], where=later.__contains__)
    replace_results(loop, new.results[:-1], new)
    return new


def _check_box(producer: Op, output: int, part: Slice) -> None:
    """Check that one tile computes the slice, and no more. What that takes is built aside, and thrown away."""
    tiling, box, trial = tiling_of(producer), _box_of(part), ir.Block()
    is_exact = tiling.can_fuse(producer, output)
    if is_exact:
        with ir.Builder(trial):
            tile = tiling.tile_for_result(producer, output, box)
            made = tiling.result_box(producer, output, tile, tiling.operand_boxes(producer, tile))
        pairs, bounds = zip(made.offsets + made.sizes, box.offsets + box.sizes, strict=True), ValueBounds()
        is_exact = ir.static_part(made.sizes) == ir.static_part(box.sizes) and all(starmap(bounds.are_equal, pairs))
    for op in reversed(list(trial)):
        op.erase()
    if not is_exact:
        raise TransformError(producer, "which cannot compute that slice of its result on its own")


def _compute_anew(part: tensor.ExtractSlice) -> Op:
    """The box of a shared output that only this iteration writes still holds the init, and can be updated in place."""
    own: dict[tuple[Value, Box], Value] = {}
    if isinstance(loop := part.parent_op, scf.Forall):
        for init, shared in zip(loop.inits, loop.shared_outs, strict=True):
            writes = [user for user in shared.users if isinstance(user, tensor.ParallelInsertSlice)]
            if len(writes) == 1 and writes[0].dest is shared and _is_box(writes[0]):
                own[init, _box_of(writes[0])] = shared
    with emitter_for(part) as emitter:
        tiled = emit_result_box(
            part.source, _box_of(part), lambda whole, box: slice_box(own.get((whole, box), whole), box)
        )
        emitter.replace(part, tiled.results[part.source.index])
    return tiled


def _update_carried(loop: _Loop, operand: int, part: tensor.ExtractSlice) -> Op:
    result, users = loop.operands[operand], part.result.users
    assert result.op is not None
    at = destination_indices(result.op)[result.index]
    loop.set_operand(operand, result.op.operands[at])
    tiled = _emit_update(result.op, result.index, part)
    part.result.replace_uses(tiled.results[result.index], where=users.__contains__)
    return tiled


def _emit_update(producer: Op, output: int, part: Slice) -> Op:
    """Insert, after a slice, the tile of the producer that has the slice as its destination."""
    tiling, box = tiling_of(producer), _box_of(part)
    destination = producer.operands[destination_indices(producer)[output]], box
    assert part.next is not None
    with emitter_for(part.next):
        tile = tiling.tile_for_result(producer, output, box)
        boxes = tiling.operand_boxes(producer, tile)
        operands = slices_of(
            producer.operands, boxes, lambda *own: part.part if own == destination else slice_box(*own)
        )
        return tiling.tiled(producer, tile, operands)


def _fuse_on_memrefs(producer: Op, loop: Op, assume_disjoint: bool) -> Op:
    written = [producer.operands[at] for at in destination_indices(producer)]
    if len(written) != 1 or producer.block is not loop.block or not producer.is_before(loop):
        raise TransformError(producer, f"which must write one memref, before the '{loop.name}' and in its block")
    check_order(producer, assume_disjoint=assume_disjoint)
    parts = [user for user in written[0].users if isinstance(user, memref.SubView) and loop.contains(user)]
    nest = [*takewhile(lambda op: op is not loop, parts[0].ancestors()), loop] if parts else []
    if len(parts) != 1 or not _is_partition(parts[0], nest, written[0]):
        raise TransformError(producer, _NO_PARTITION, is_hazard=True)
    _check_box(producer, 0, parts[0])
    _check_delay(producer, loop, parts[0], assume_disjoint)
    tiled = _emit_update(producer, 0, parts[0])
    producer.erase(tiled)
    return tiled


def _check_delay(producer: Op, loop: Op, part: memref.SubView, assume_disjoint: bool) -> None:
    """Until the loop ends, nothing may change the producer's inputs, or reach its output except through the slice."""
    op = producer
    while op is not loop:
        assert op.next is not None
        op = op.next
        for effect, value in ir.all_effects(op):
            if effect is Effect.ALLOCATE or (value is not None and part.result in _subview_chain(value)):
                continue
            needed = [buffer for own, buffer in producer.effects() if buffer and not own is effect is Effect.READ]
            if value is None or any(may_alias(value, each, disjoint_arguments=assume_disjoint) for each in needed):
                raise TransformError(producer, f"whose operands a later '{op.name}' may access", is_hazard=True)


def _subview_chain(view: Value) -> list[Value]:
    """The subviews among a memref and what it is a view of. Another kind of view may reach beyond its source."""
    return list(takewhile(lambda each: isinstance(each.op, memref.SubView), view_chain(view)))


def _carried_slice(loop: _Loop, operand: int) -> tensor.ExtractSlice | None:
    """The one slice through which a nest of loops updates the tensor that it carries, if the slices partition it."""
    whole, nest = loop.operands[operand], [loop]
    while True:
        position = operand - loop.operand_indices("inits").start
        carried = (loop.iter_args if isinstance(loop, scf.For) else loop.shared_outs)[position]
        match [(user, at) for user, at in carried.uses if not isinstance(user, tensor.Dim)]:
            case [(scf.For() | scf.Forall() as inner, operand)]:
                result = inner.results[operand - inner.operand_indices("inits").start]
                if not _is_handed_on(result, loop, position):
                    return None
                nest.append(loop := inner)
            case [(tensor.ExtractSlice() as part, 0), (tensor.SliceInsertion() as back, 1)] | [
                (tensor.SliceInsertion() as back, 1),
                (tensor.ExtractSlice() as part, 0),
            ]:
                is_put_back = not back.results or _is_handed_on(back.results[0], loop, position)
                is_same = part.block is loop.body_block and _is_box(back) and _box_of(back) == _box_of(part)
                return part if is_put_back and is_same and _is_partition(part, nest, whole) else None
            case _:
                return None


def _is_handed_on(value: Value, loop: _Loop, position: int) -> bool:
    return list(value.uses) == [(loop.body_block.terminator, position)]


def _is_partition(part: Slice, nest: Sequence[Op], whole: Value) -> bool:
    """Whether the slices of all iterations hold each element once: every loop steps through a dimension of its own."""
    if not _is_box(part) or not all(isinstance(loop, _Loop) for loop in nest):
        return False
    bounds = ValueBounds()
    unused = [each for loop in nest if isinstance(loop, _Loop) for each in loop.inductions()]
    for dim, (offset, size) in enumerate(zip(*_box_of(part), strict=True)):
        start, limit = bounds.form(offset), bounds.form(LinearForm.size(whole, dim))
        if start.number == 0 and bounds.form(size) == limit:
            continue
        fitting = (
            each
            for each in unused
            if _steps_through(each, start, size, limit, bounds) or _numbers_tiles(each, offset, size, whole, dim)
        )
        if (induction := next(fitting, None)) is None:
            return False
        unused.remove(induction)
    return all(each.trip_count == 1 for each in unused)


def _steps_through(
    induction: ir.Induction, start: LinearForm, size: MixedIndex, limit: LinearForm, bounds: ValueBounds
) -> bool:
    """Whether tiles start at a multiple of the variable, from 0 up to `limit`, and each ends where the next starts."""
    scale = start.coefficients.get(induction.variable, 0)
    if scale <= 0 or start != LinearForm.of(induction.variable) * scale or bounds.constant(induction.lower[0]) != 0:
        return False
    step = bounds.form(induction.step) * scale
    definition = LinearForm(size) if isinstance(size, int) else define(size, bounds)
    choices = (definition.choices if isinstance(definition, Extremes) else None) or [bounds.form(size)]
    is_whole_or_last = set(choices) <= {step, limit - start} and bounds.is_non_negative(step - LinearForm.of(size))
    return is_whole_or_last and bounds.is_non_negative(induction.upper[0] * scale - limit)


def _numbers_tiles(induction: ir.Induction, offset: MixedIndex, size: MixedIndex, whole: Value, dim: int) -> bool:
    """The same for a tile size `s` that is no constant: `i < n ceildiv s`, with `min(s, n - i * s)` from `i * s`."""
    if not isinstance(size, Value) or not isinstance(size.op, affine.Min):
        return False
    form = ValueBounds(index_wraps=False).form
    start, limit, choices = form(offset), form(LinearForm.size(whole, dim)), set(map(form, size.op.applied.forms))
    if len(choices) != 2 or limit - start not in choices:
        return False
    (step,), number = choices - {limit - start}, LinearForm.of(induction.variable)
    counted = [form(each) for each in (induction.lower[0], induction.upper[0], induction.step)]
    return start in (number * step, step * number) and counted == [LinearForm(0), limit.ceildiv(step), LinearForm(1)]


def _is_box(part: Slice) -> bool:
    return part.part.type.rank == part.whole.type.rank and all(known(stride) == 1 for stride in part.strides)


def _box_of(part: Slice) -> Box:
    return Box(tuple(part.offsets), tuple(part.sizes))
