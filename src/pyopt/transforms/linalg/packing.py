"""Moves the operands of a structured op into a blocked layout, in which each tile is contiguous (data tiling).

Each packed loop is split in two, and the loops within a tile become the innermost. With sizes (4, 0, 8):

    C[m, n] += A[m, k] * B[k, n]        C'[m, n, i] += A'[m, k, i, j] * B'[k, n, j]
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from pyopt import ir
from pyopt.dialects import linalg, tensor
from pyopt.ir import MixedIndex, Op, Value
from pyopt.rewrite.emit import ceil_quotient, emit, insert, known, size_of
from pyopt.rewrite.emit.arithmetic import emit_size, sizes_of
from pyopt.rewrite.emit.combining import kind_of
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.common.arguments import as_structured, size_for_each_loop, whole_permutation
from pyopt.transforms.linalg.common.legality import as_plain, check_order
from pyopt.transforms.linalg.common.scratch import Scratch
from pyopt.transforms.linalg.forms.generalize import copy_by, generic_like, replace_indices, replace_results
from pyopt.transforms.linalg.matching.regular import domain_of
from pyopt.transforms.linalg.models.linalg import check_payload
from pyopt.transforms.linalg.padding import NeutralPadding, pad, uneven_loops


class Packed(NamedTuple):
    op: linalg.Structured
    packs: Sequence[Op]
    """Each is a `linalg.pack`, or on memrefs a copy."""
    unpacks: Sequence[Op]


def pack(op: Op, sizes: Sequence[MixedIndex], *, assume_disjoint: bool = False) -> Packed:
    """Run the op on packed copies of its operands, with a tile size for each loop, or 0 for none.

    On tensors, `linalg.pack` and `linalg.unpack` make those. Memrefs are first padded, and need constant sizes.
    """
    op, sizes = as_structured(op), size_for_each_loop(op, as_structured(op).num_loops, list(map(known, sizes)))
    tiles, numbers = (
        {loop: size for loop, size in enumerate(sizes) if size != 0},
        [n or 0 for n in ir.static_part(sizes)],
    )
    uneven = {*uneven_loops(op, numbers), *(loop for loop in tiles if not numbers[loop])}
    if not tiles:
        return Packed(op, (), ())
    _check(as_plain(op) if uneven else op, tiles, assume_disjoint)
    if not op.results:
        op, uneven = pad(op, numbers, assume_disjoint=True).op if uneven else op, set()
    inner = {loop: at for at, loop in enumerate(tiles, op.num_loops)}
    padding, operands, maps, packs = NeutralPadding(op, uneven, _summed_operand(op, uneven)), list(op.operands), [], {}

    def position(loop: int) -> Value:
        outer = emit(linalg.Index(loop))
        return emit(linalg.Index(inner[loop])) + outer * tiles[loop] if loop in tiles else outer

    with emitter_for(op), Scratch(op) as scratch:
        for at, indexing in enumerate(op.indexing_maps):
            dims = {indexing.positions.index(loop): loop for loop in tiles if loop in indexing.positions}
            results = (*indexing.results, *(ir.AffineDim(inner[loop]) for loop in dims.values()))
            maps.append(ir.AffineMap(op.num_loops + len(tiles), 0, results))
            if dims:
                zero = padding.value(at) if uneven.intersection(dims.values()) else None
                packs[at] = _pack_operand(operands[at], {dim: tiles[loop] for dim, loop in dims.items()}, zero, scratch)
                operands[at] = (packs[at].results or packs[at].operands)[-1]
        domain = [emit_size(size) if loop in uneven else 0 for loop, size in enumerate(domain_of(op))]
        iterators = [op.iterator_types[loop] for loop in (*range(op.num_loops), *tiles)]
        packed = generic_like(op, operands, maps, iterators)
        replace_indices(packed, position)
        padding.skip_added_terms(packed, domain, position)
        outputs, unpacks = list[Value](packed.results or packed.outputs), []
        for output, at in enumerate(op.destination_indices):
            if at in packs:
                unpacks.append(_unpack(packs[at], outputs[output]))
                outputs[output] = next(iter(unpacks[-1].results), outputs[output])
    replace_results(op, outputs, packed)
    return Packed(packed, list(packs.values()), unpacks)


def _check(op: linalg.Structured, tiles: dict[int, MixedIndex], assume_disjoint: bool) -> None:
    if not op.results and None in ir.static_part(tiles.values()):
        raise TransformError(op, "which is on memrefs, and so needs constant tile sizes")
    for map in op.indexing_maps:
        for loop in tiles:
            if [result for result in map.results if loop in result.dims] not in ([], [ir.AffineDim(loop)]):
                raise TransformError(op, f"whose loop d{loop} does not index one dimension of each operand by itself")
    check_payload(op)
    check_order(op, [*range(op.num_loops), *tiles], assume_disjoint=assume_disjoint)


def _summed_operand(op: linalg.Structured, loops: Collection[int]) -> int | None:
    """The input that the op just adds to its output, if each of those loops indexes it."""
    *inputs, old = op.payload.arguments
    total = op.yielded[0].op
    if len(op.outputs) != 1 or total is None or kind_of(total) != "add" or old not in total.operands:
        return None
    terms = (term.index for term in inputs if term in total.operands)
    return next((at for at in terms if set(loops).issubset(op.indexing_maps[at].positions)), None)


def _pack_operand(source: Value[Any], tiles: dict[int, MixedIndex], padding: Value | None, scratch: Scratch) -> Op:
    rank, element = source.type.rank, source.type.element
    sizes = [*(ceil_quotient(size_of(source, dim), tiles.get(dim, 1)) for dim in range(rank)), *tiles.values()]
    if isinstance(source.type, ir.TensorType):
        empty = emit(tensor.Empty.of(sizes, element))
        return insert(linalg.Pack(source, empty, list(tiles), padding_value=padding, inner_tiles=list(tiles.values())))
    subscripts: list[ir.AffineExpr] = list(ir.AffineMap.identity(rank).results)
    for inner, (dim, size) in enumerate(zip(tiles, ir.static_part(tiles.values()), strict=True), rank):
        subscripts[dim] = subscripts[dim] * (size or 1) + ir.AffineDim(inner)
    maps = ir.AffineMap(len(sizes), 0, tuple(subscripts)), ir.AffineMap.identity(len(sizes))
    return copy_by(maps, source, scratch.buffer(sizes, element))


def _unpack(packing: Op, packed: Value) -> Op:
    if isinstance(packing, linalg.Pack):
        return insert(linalg.Unpack(packed, packing.source, packing.inner_dims_pos, inner_tiles=packing.inner_tiles))
    assert isinstance(packing, linalg.Generic)
    return copy_by(packing.indexing_maps[::-1], packed, packing.inputs[0])


def transpose_packed(relayout: Op, op: Op, outer: Sequence[int], inner: Sequence[int]) -> Packed:
    """Permute the outer and the inner dimensions of one packed operand of an op, given its pack or its unpack."""
    op, packing, unpacking = as_structured(op), relayout, None
    if isinstance(relayout, linalg.Unpack) and relayout.source.op is op:
        packing = op.outputs[relayout.source.index].op or relayout
    if not isinstance(packing, linalg.Pack) or [user for user, _ in packing.result.uses] != [op]:
        raise TransformError(relayout, f"which does not pack an operand for the '{op.name}' alone")
    at, rank = op.operands.index(packing.result), packing.plain_type.rank
    if at in op.destination_indices:
        unpacking, *others = [user for user, _ in op.results[at - len(op.inputs)].uses] or [op]
        if others or not isinstance(unpacking, linalg.Unpack) or _layout(unpacking) != _layout(packing):
            raise TransformError(op, "whose packed result is not just unpacked again")
    outer, inner = whole_permutation(op, rank, outer), whole_permutation(op, len(packing.inner_tiles), inner)
    order, maps = [*outer, *(rank + dim for dim in inner)], list(op.indexing_maps)
    maps[at] = maps[at].replace(results=tuple(maps[at].results[dim] for dim in order))
    fields: dict[str, Any] = {
        name: [old[dim] for dim in own]
        for (name, old), own in zip(_layout(packing).items(), (outer, inner, inner), strict=True)
    }
    with emitter_for(packing):
        sizes = sizes_of(packing.dest)
        empty = emit(tensor.Empty.of([sizes[dim] for dim in order], packing.dest.type.element))
        packed = insert(linalg.Pack(packing.source, empty, padding_value=packing.padding_value, **fields))
    with emitter_for(op):
        new = generic_like(op, [*op.operands[:at], packed.result, *op.operands[at + 1 :]], maps, op.iterator_types)
    unpacks = []
    if isinstance(unpacking, linalg.Unpack):
        with emitter_for(unpacking) as emitter:
            unpacks.append(insert(linalg.Unpack(new.results[at - len(op.inputs)], unpacking.dest, **fields)))
            emitter.replace(unpacking, unpacks[0])
    replace_results(op, new.results, new)
    packing.erase(packed)
    return Packed(new, [packed], unpacks)


def _layout(op: linalg.Pack | linalg.Unpack) -> dict[str, Sequence[MixedIndex]]:
    return {
        "outer_dims_perm": tuple(op.outer_order),
        "inner_dims_pos": op.inner_dims_pos,
        "inner_tiles": op.inner_tiles,
    }
