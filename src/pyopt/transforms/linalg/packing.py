"""Moves the operands of a structured op into a blocked layout, in which each tile is contiguous (data tiling).

Each packed loop is split in two, and the loops within a tile become the innermost. With sizes (4, 0, 8):

    C[m, n] += A[m, k] * B[k, n]        C'[m, n, i] += A'[m, k, i, j] * B'[k, n, j]
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from pyopt import ir
from pyopt.dialects import linalg, tensor
from pyopt.ir import Op, Value
from pyopt.rewrite.emit import ceil_quotient, emit, insert, size_of
from pyopt.rewrite.emit.arithmetic import emit_size
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.linalg.errors import TransformError, as_structured
from pyopt.transforms.linalg.generalize import generic_like, replace_indices, replace_results
from pyopt.transforms.linalg.legality import as_plain, check_order
from pyopt.transforms.linalg.models.linalg import check_payload
from pyopt.transforms.linalg.padding import NeutralPadding, uneven_loops
from pyopt.transforms.linalg.regular import domain_of


class Packed(NamedTuple):
    op: linalg.Structured
    packs: Sequence[linalg.Pack]
    unpacks: Sequence[linalg.Unpack]


def pack(op: Op, sizes: Sequence[int]) -> Packed:
    """Put `linalg.pack` and `linalg.unpack` around an op on tensors, with a tile size for each loop, or 0 for none."""
    op = as_structured(op)
    uneven, tiles = uneven_loops(op, sizes), {loop: size for loop, size in enumerate(sizes) if size}
    if not tiles:
        return Packed(op, (), ())
    _check(as_plain(op) if uneven else op, list(tiles))
    inner = {loop: at for at, loop in enumerate(tiles, op.num_loops)}
    padding, operands, maps, packs = NeutralPadding(op, uneven), list(op.operands), [], {}

    def position(loop: int) -> Value:
        outer = emit(linalg.Index(loop))
        return emit(linalg.Index(inner[loop])) + outer * tiles[loop] if loop in tiles else outer

    with emitter_for(op):
        for at, map in enumerate(op.indexing_maps):
            dims = {map.positions.index(loop): loop for loop in tiles if loop in map.positions}
            results = (*map.results, *(ir.AffineDim(inner[loop]) for loop in dims.values()))
            maps.append(ir.AffineMap(op.num_loops + len(tiles), 0, results))
            if dims:
                zero = padding.value(at) if uneven.keys() & dims.values() else None
                packs[at] = _pack_operand(operands[at], {dim: tiles[loop] for dim, loop in dims.items()}, zero)
                operands[at] = packs[at].result
        domain = [emit_size(size) if loop in uneven else 0 for loop, size in enumerate(domain_of(op))]
        iterators = [op.iterator_types[loop] for loop in (*range(op.num_loops), *tiles)]
        packed = generic_like(op, operands, maps, iterators)
        replace_indices(packed, position)
        padding.skip_added_terms(packed, domain, position)
        outputs, unpacks = list(packed.results), []
        for output, at in enumerate(op.destination_indices):
            if made := packs.get(at):
                unpack = linalg.Unpack(outputs[output], made.source, made.inner_dims_pos, inner_tiles=made.inner_tiles)
                unpacks.append(insert(unpack))
                outputs[output] = unpack.result
    replace_results(op, outputs, packed)
    return Packed(packed, list(packs.values()), unpacks)


def _check(op: linalg.Structured, loops: Sequence[int]) -> None:
    if not op.results:
        raise TransformError(op, "which is on memrefs; 'linalg.pack' takes only tensors")
    for map in op.indexing_maps:
        for loop in loops:
            if [result for result in map.results if loop in result.dims] not in ([], [ir.AffineDim(loop)]):
                raise TransformError(op, f"whose loop d{loop} does not index one dimension of each operand by itself")
    check_payload(op)
    check_order(op, [*range(op.num_loops), *loops], assume_disjoint=True)


def _pack_operand(source: Value[Any], tiles: dict[int, int], padding: Value | None) -> linalg.Pack:
    counts = [ceil_quotient(size_of(source, dim), tiles.get(dim, 1)) for dim in range(source.type.rank)]
    empty = emit(tensor.Empty.of([*counts, *tiles.values()], source.type.element))
    return insert(linalg.Pack(source, empty, list(tiles), padding_value=padding, inner_tiles=list(tiles.values())))
