"""Splits a reduction into partial ones that are independent, and one that merges those.

    sum[i] += x[i, k]        part = fill(0)
                       =>    for k0 step 4:  part[i, j] += x[i, k0 + j]
                             sum[i] += part[i, j]

The terms are regrouped, so a sum of floats may round otherwise.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pyopt import ir
from pyopt.dialects import linalg, scf, tensor
from pyopt.ir import MixedIndex, Op, Value
from pyopt.rewrite.emit import (
    Range,
    as_value,
    ceil_quotient,
    emit,
    insert,
    loops_carrying,
    maximum,
    minimum,
    tile_size,
    within,
)
from pyopt.rewrite.emit.arithmetic import divides, emit_size, sizes_of
from pyopt.rewrite.emit.combining import identity
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.common.arguments import as_structured, size_for_each_loop
from pyopt.transforms.linalg.forms.generalize import generalize, generic_like, replace_indices, replace_results
from pyopt.transforms.linalg.interface import Box, slices_of, tiling_of
from pyopt.transforms.linalg.matching.payloads import Combiner, combiners_of
from pyopt.transforms.linalg.matching.regular import domain_of, kept_loops
from pyopt.transforms.linalg.models.linalg import operand_boxes, restrict_to_tile


class SplitReduction(NamedTuple):
    fills: Sequence[Op]
    """For each output, the op that starts its partial results at the identity."""
    op: Op
    merges: Sequence[Op]
    loops: Sequence[Op]


def _combiners(op: linalg.Structured, loops: Sequence[int]) -> list[Combiner]:
    tiling_of(op)
    if not op.results or not all(map.is_projected_permutation for map in op.indexing_maps[len(op.inputs) :]):
        raise TransformError(op, "which is not on tensors, or whose outputs have subscripts that are not loops")
    if not loops or any(loop in map.positions for map in op.indexing_maps[len(op.inputs) :] for loop in loops):
        raise TransformError(op, "which must reduce over each of the loops that are split, and over at least one")
    if not (combiners := combiners_of(op, reassociate=True)):
        raise TransformError(op, "whose outputs are not each reduced by one kind that allows any order")
    return combiners


def _fills(
    op: linalg.Structured, combiners: Sequence[Combiner], extra: Sequence[MixedIndex], at: int | None
) -> list[Op]:
    """The new dimensions come at position `at`, or last.

    The combiners lose their flags: a partial sum may wrap where the whole does not, and an identity may be infinite.
    """
    fills: list[Op] = []
    domain = domain_of(op)
    for output, map, combiner in zip(op.outputs, op.indexing_maps[len(op.inputs) :], combiners, strict=True):
        for flags in ("overflow", "fastmath"):
            if getattr(combiner.op, flags, None):
                setattr(combiner.op, flags, frozenset())
        loops, element = (domain[loop or 0] for loop in map.positions), output.type.element
        sizes = [
            as_value(emit_size(size)) if own is None else own
            for own, size in zip(output.type.shape, loops, strict=True)
        ]
        sizes[len(sizes) if at is None else at : at] = extra
        fills.append(
            insert(linalg.Fill([emit(identity(combiner.kind, element))], [emit(tensor.Empty.of(sizes, element))]))
        )
    return fills


def _merge(combiner: Op, partial: Value, output: Value[Any], dims: Sequence[int]) -> linalg.Structured:
    merge = insert(linalg.Reduce([partial], [output], dims))
    with within(merge.payload):
        twin = combiner.create(merge.payload.arguments, combiner.result_types, combiner.properties)
        insert(linalg.Yield([emit(twin)]))
    return merge


def _finish(op: linalg.Structured, combiners: Sequence[Combiner], partials: Sequence[Value[Any]]) -> list[Op]:
    merges: list[Op] = [
        _merge(combiner.op, partial, output, range(output.type.rank, partial.type.rank))
        for combiner, partial, output in zip(combiners, partials, op.outputs, strict=True)
    ]
    replace_results(op, [merge.results[0] for merge in merges], merges[0])
    return merges


def _tile_of(domain: Sequence[MixedIndex], spans: Mapping[int, tuple[MixedIndex, MixedIndex]]) -> Box:
    pairs = [spans.get(loop, (0, size)) for loop, size in enumerate(domain)]
    return Box(tuple(offset for offset, _ in pairs), tuple(size for _, size in pairs))


def tile_reduction(op: Op, sizes: Sequence[int]) -> SplitReduction:
    """Step through reduction loops in tiles, with a partial result for each position within a tile."""
    op = as_structured(op)
    size_for_each_loop(op, op.num_loops, sizes)
    steps = {loop: size for loop, size in enumerate(sizes) if size}
    combiners, count, made = _combiners(op, list(steps)), len(op.inputs), list[Op]()
    maps = list(op.indexing_maps)
    maps[count:] = [map.replace(results=(*map.results, *_dims(steps))) for map in maps[count:]]
    iterators = ["parallel" if loop in steps else kind for loop, kind in enumerate(op.iterator_types)]

    def body(starts: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
        spans = {loop: (at, tile_size(domain[loop], at, steps[loop])) for loop, at in zip(steps, starts, strict=True)}
        tile = _tile_of(domain, spans)
        places = [Box.at_origin([tile.sizes[loop or 0] for loop in map.positions]) for map in maps[count:]]
        operands = slices_of([*op.inputs, *carried], [*operand_boxes(op, tile)[:count], *places])
        partial = insert(linalg.Generic(operands[:count], operands[count:], maps, iterators, ir.clone_region(op.body)))
        made.extend([restrict_to_tile(partial, tile, operands), *(start.block.region.op for start in starts)])
        parts = zip(partial.results, carried, places, strict=True)
        return [emit(tensor.InsertSlice(part, whole, *box, box.strides)) for part, whole, box in parts]

    with emitter_for(op):
        domain, fills = tiling_of(op).iteration_domain(op), _fills(op, combiners, list(steps.values()), None)
        ranges = [Range(0, domain[loop], step) for loop, step in steps.items()]
        partials = loops_carrying(ranges, [fill.results[0] for fill in fills], body)
        return SplitReduction(fills, made[0], _finish(op, combiners, partials), made[1:])


def _dims(loops: Iterable[int]) -> list[ir.AffineExpr]:
    return [ir.AffineDim(loop) for loop in loops]


def tile_reduction_to_forall(
    op: Op, *, num_threads: Sequence[int] = (), sizes: Sequence[int] = (), mapping: Sequence[ir.Attribute] | None = None
) -> SplitReduction:
    """Give each iteration of an `scf.forall` a part of the terms, and a partial result."""
    op = as_structured(op)
    size_for_each_loop(op, op.num_loops, num_threads or sizes)
    given = {loop: number for loop, number in enumerate(num_threads or sizes) if number}
    combiners, count = _combiners(op, list(given)), len(op.inputs)
    with emitter_for(op) as emitter:
        domain = tiling_of(op).iteration_domain(op)
        others = [ceil_quotient(domain[loop], number) for loop, number in given.items()]
        counts, steps = (list(given.values()), others) if num_threads else (others, list(given.values()))
        fills = _fills(op, combiners, counts, None)
        inits, ones, writes = [fill.results[0] for fill in fills], [1] * len(given), ir.Block()
        forall = insert(scf.Forall.build([0] * len(given), counts, ones, inits, mapping))
        with within(forall.body_block, scf.InParallel(writes)):
            spans = {}
            for loop, number, step in zip(given, forall.induction_variables, steps, strict=True):
                start = minimum(number * step, domain[loop])
                spans[loop] = start, tile_size(domain[loop], start, step)
                if num_threads and not divides(given[loop], domain[loop]):  # the last parts may be empty
                    spans[loop] = minimum(start, maximum(domain[loop] - 1, 0)), minimum(domain[loop] - start, step)
            tile = _tile_of(domain, spans)
            boxes = operand_boxes(op, tile)
            places = [Box((*it.offsets, *forall.induction_variables), (*it.sizes, *ones)) for it in boxes[count:]]
            outputs = [
                emit(tensor.ExtractSlice(whole, *box, box.strides, old.type.replace(shape=ir.static_part(own.sizes))))
                for whole, box, own, old in zip(forall.shared_outs, places, boxes[count:], op.outputs, strict=True)
            ]
            operands = [*slices_of(op.inputs, boxes[:count]), *outputs]
            partial = restrict_to_tile(insert(op.clone()), tile, operands)
        for part, whole, box in zip(partial.results, forall.shared_outs, places, strict=True):
            emitter.at(writes).insert(tensor.ParallelInsertSlice(part, whole, *box, box.strides))
        return SplitReduction(fills, partial, _finish(op, combiners, forall.results), [forall])


def split_reduction(op: Op, factor: int, *, position: int = 0, inner_parallel: bool = False) -> SplitReduction:
    """Reshape the one reduction loop into two, of which that of size `factor` is parallel. No loop op is made.

    It is the outer of the two unless `inner_parallel`, and its dimension stands at `position` in the partial result.
    """
    op = as_structured(op)
    reduced = [loop for loop in range(op.num_loops) if loop not in kept_loops(op)]
    combiners, (loop, *more) = _combiners(op, reduced), reduced
    size, rank = op.loop_ranges[loop], len(op.indexing_maps[-1].results)
    if more or len(op.outputs) != 1 or not all(map.is_projected_permutation for map in op.indexing_maps):
        raise TransformError(op, "which must have one output and one reduction loop, and only loops as subscripts")
    if factor <= 1 or size is None or size % factor or not 0 <= position <= rank:
        raise TransformError(op, f"whose reduction cannot be split by {factor}, at position {position}")
    new = op.num_loops
    pair = {loop: size // factor, new: factor} if inner_parallel else {new: factor, loop: size // factor}
    inputs, maps = [], []
    with emitter_for(op):
        for value, map in zip(op.inputs, op.indexing_maps, strict=False):
            loops = list(map.positions)
            if loop in loops:
                dim, sizes = loops.index(loop), sizes_of(value)
                loops[dim : dim + 1], sizes[dim : dim + 1] = pair, pair.values()
                groups = [[at, at + 1] if at == dim else [at] for at in range(len(loops)) if at != dim + 1]
                value = emit(tensor.ExpandShape.of(value, groups, sizes))
            inputs.append(value)
            maps.append(ir.AffineMap.projection(new + 1, [each or 0 for each in loops]))
        written = [each or 0 for each in op.indexing_maps[-1].positions]
        maps.append(ir.AffineMap.projection(new + 1, [*written[:position], new, *written[position:]]))
        fills, (outer, inner), output = _fills(op, combiners, [factor], position), pair, op.outputs[0]
        partial = generic_like(op, [*inputs, fills[0].results[0]], maps, [*op.iterator_types, "parallel"])

        def index(old: int) -> Value:
            if old != loop:
                return emit(linalg.Index(old))
            return emit(linalg.Index(inner)) + emit(linalg.Index(outer)) * pair[inner]

        replace_indices(partial, index)
        merge = generalize(_merge(combiners[0].op, partial.results[0], output, [position]))
    replace_results(op, merge.results, merge)
    return SplitReduction(fills, partial, [merge], ())
