"""The canonical forms of `linalg`: no op that does nothing, and no cast on an operand."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import IntegerAttr
from pyopt.rewrite import FOLDERS, Constants, Folded, Rewriter, Rules, match, variables
from pyopt.transforms.canonical import CANONICAL_PATTERNS
from pyopt.transforms.canonical.common import elements
from pyopt.transforms.canonical.common.refining import absorb_casts, can_cast, cast

on = CANONICAL_PATTERNS.on

FOLDERS.register(linalg.Transpose)(elements.fold_splat)
on(linalg.Structured, linalg.Softmax)(absorb_casts)

pack, unpack = map(match, [linalg.Pack, linalg.Unpack])
x, dims, tiles, order, _ = variables("x dims tiles order _")
tiling = {"inner_dims_pos": dims, "inner_tiles": tiles, "outer_dims_perm": order}


def _tiles_static_sizes(x: ir.Value[ir.TensorType], dims: tuple[int, ...]) -> bool:
    """Where a size is dynamic, the unpacked tensor may end sooner, within the last tile."""
    return set(dims).isdisjoint(x.type.dynamic_dims)


CANONICAL_PATTERNS.extend(
    Rules(unpack_packed=unpack(pack(x, _, **tiling), _, **tiling).where(_tiles_static_sizes) >> x)
)


@FOLDERS.register(linalg.Index)
def _fold_index(op: linalg.Index, constants: Constants) -> Folded:
    owner = op.parent_op
    return IntegerAttr(0, ir.INDEX) if isinstance(owner, linalg.Structured) and owner.loop_ranges[op.dim] == 1 else None


@on(linalg.Structured)
def _erase_empty_nest(op: linalg.Structured, rewriter: Rewriter) -> bool:
    if 0 not in op.loop_ranges:
        return rewriter.fail("every loop may run")
    return rewriter.replace(op, op.outputs if op.results else [])


@on(linalg.Generic, linalg.Map, linalg.Copy, linalg.Transpose, linalg.Broadcast)
def _erase_identity(op: linalg.Structured, rewriter: Rewriter) -> bool:
    """Each output is given the elements of an operand, in place."""
    if op.payload.first is not op.payload.last or any(value.block is not op.payload for value in op.yielded):
        return rewriter.fail("its payload computes something")
    sources = [op.operands[value.index] for value in op.yielded]
    maps = op.indexing_maps
    for value, source, index in zip(op.yielded, sources, op.destination_indices, strict=True):
        if maps[value.index] is not maps[index] or not maps[index].is_permutation:
            return rewriter.fail("it moves elements")
        output = op.operands[index]
        if not (can_cast(source.type, output.type) if op.results else source is output):
            return rewriter.fail("it copies to another buffer")
        if isinstance(op, linalg.Copy) and source is not output:
            return rewriter.fail("a named copy says which buffer its result should be in")
    return rewriter.replace(
        op, [cast(rewriter, v, result.type) for v, result in zip(sources, op.results, strict=False)]
    )


@on(linalg.Copy, linalg.Transpose, linalg.Broadcast)
def _rearrange_fill(op: linalg.Structured, rewriter: Rewriter) -> bool:
    fill = op.inputs[0].op
    if not isinstance(fill, linalg.Fill) or fill.inputs[0].type is not op.outputs[0].type.element:
        return rewriter.fail("its input is not a fill of the same element type")
    return rewriter.replace(op, linalg.Fill(fill.inputs, op.outputs))


@on(linalg.Pack)
def _pack_fill(op: linalg.Pack, rewriter: Rewriter) -> bool:
    fill = op.source.op
    if not isinstance(fill, linalg.Fill) or op.padding_value not in (None, fill.inputs[0]):
        return rewriter.fail("its source is not a fill with the padding value")
    return rewriter.replace(op, linalg.Fill(fill.inputs, [op.dest]))


@on(linalg.Transpose)
def _join_transposes(op: linalg.Transpose, rewriter: Rewriter) -> bool:
    inner = op.inputs[0].op
    if not isinstance(inner, linalg.Transpose):
        return rewriter.fail("its input is not a transpose")
    permutation = [inner.permutation[dim] for dim in op.permutation]
    return rewriter.replace(op, linalg.Transpose(inner.inputs, op.outputs, permutation))


@on(linalg.Broadcast)
def _join_broadcasts(op: linalg.Broadcast, rewriter: Rewriter) -> bool:
    inner = op.inputs[0].op
    if not isinstance(inner, linalg.Broadcast):
        return rewriter.fail("its input is not a broadcast")
    kept = [dim for dim in range(op.num_loops) if dim not in op.dimensions]
    dimensions = sorted([*op.dimensions, *(kept[dim] for dim in inner.dimensions)])
    return rewriter.replace(op, linalg.Broadcast(inner.inputs, op.outputs, dimensions))
