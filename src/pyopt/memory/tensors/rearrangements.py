"""Folds transposes and broadcasts into the indexing maps of the ops that read them, so that they need no buffer.

    %t = linalg.transpose ins(%b) ...           becomes    %c = linalg.matmul indexing_maps = [(m, k), (n, k), (m, n)]
    %c = linalg.matmul ins(%a, %t) ...                          ins(%a, %b) ...

The new map is the composition of the reader's map with the permutation.
"""

from __future__ import annotations

from typing import cast

from pyopt import ir
from pyopt.analysis.liveness import ancestor_in_block
from pyopt.dialects import linalg, tensor
from pyopt.dialects.linalg.loop_nest import operand_shape, verify_loop_nest
from pyopt.ir import AffineMap, Builder, Op, Value
from pyopt.manager import Pass
from pyopt.memory.tensors.uses import VIEWS, Uses, analyse_functions, erase_with_sources, is_unit_reshape
from pyopt.transforms.linalg.forms.elementwise_fusion import producer_loops
from pyopt.transforms.linalg.forms.generalize import generalize

_ZERO = ir.AffineConstant(0)
_REMAPPABLE = (linalg.Matmul, linalg.BatchMatmul, linalg.BatchReduceMatmul, linalg.Contract)
_RESHAPES = (tensor.CollapseShape, tensor.ExpandShape)


class FoldRearrangements(Pass, name="fold-rearrangements"):
    """Fold transposes and broadcasts into the indexing maps of the linalg ops that read them."""

    def run(self, op: Op) -> None:
        for transpose in op.walk(linalg.Transpose):
            _reshape_first(transpose)
        for uses in analyse_functions(op, linalg.Structured):
            # Last ones first, so that a broadcast of a transpose reaches the op that reads it.
            for each in reversed(uses.ops()):
                if isinstance(each, linalg.Structured) and _is_rearrangement(each):
                    self.statistics["folded"] += _fold(each, uses)


def _reshape_first(op: linalg.Transpose) -> None:
    """Exchange a transpose with a reshape of its result, which no indexing map could see through."""
    source, users = op.operands[0], [user for result in op.results for user, _ in result.uses]
    if len(users) != 1 or not isinstance(reshape := users[0], _RESHAPES) or is_unit_reshape(reshape):
        return
    groups, shape = reshape.reassociation, reshape.result.type.shape
    if not groups or None in (*operand_shape(source.type), *shape) or isinstance(source.op, VIEWS):
        return  # a view may have gaps, and then a reshape copies it
    if isinstance(reshape, tensor.ExpandShape):
        by_source = [groups[op.permutation.index(dim)] for dim in range(len(groups))]
        order = [dim for group in by_source for dim in group]
        runs = [[order.index(dim) for dim in group] for group in by_source]
    else:
        moved = [[op.permutation[dim] for dim in group] for group in groups]
        order, runs = sorted(range(len(moved)), key=moved.__getitem__), sorted(moved)
        if [dim for run in runs for dim in run] != list(range(len(op.permutation))):
            return
    builder, type = Builder.before(op), reshape.result.type.replace(shape=tuple(shape[dim] for dim in order))
    if isinstance(reshape, tensor.ExpandShape):
        reshaped = builder.emit(tensor.ExpandShape(source, runs, type.shape, type))
    else:
        reshaped = builder.emit(tensor.CollapseShape(source, runs, type))
    empty = builder.emit(tensor.Empty([], reshape.result.type))
    permutation = [order.index(dim) for dim in range(len(order))]
    reshape.replace_with(builder.insert(linalg.Transpose([reshaped], [empty], permutation)).results)
    erase_with_sources(op)


def _is_rearrangement(op: linalg.Structured) -> bool:
    return (
        len(op.operands) == 2
        and len(op.results) == 1
        and not isinstance(op, linalg.Copy)
        and isinstance(op.operands[0].type, ir.TensorType)
        and op.payload.first is op.payload.last
        and op.yielded[0] is op.argument_for(0)
        and op.indexing_maps[1].is_permutation
        and _is_plain(op.indexing_maps[0])
    )


def _is_plain(map: AffineMap) -> bool:
    return all(isinstance(result, ir.AffineDim) or result is _ZERO for result in map.results)


def _fold(op: linalg.Structured, uses: Uses) -> bool:
    """Fold the op into all its readers or none, since otherwise the source and the result would both stay live."""
    source, result = cast("Value[ir.TensorType]", op.operands[0]), op.results[0]
    reads: dict[tuple[linalg.Structured, int], AffineMap] = {}
    for user, index in (use for view in _unit_reshapes(result) for use in view.uses):
        if is_unit_reshape(user):
            continue
        peer = ancestor_in_block(op.block, user)
        if peer is None or not isinstance(user, linalg.Structured) or not _can_absorb(user, index):
            return False
        if not uses.is_stable(source, uses.start[op], uses.end[peer]):
            return False
        read = _without_reshapes(user.indexing_maps[index], user.operands[index], result)
        reads[user, index] = op.indexing_maps[0].compose(producer_loops(op, read))
    users = {user: list(user.indexing_maps) for user, _ in reads}
    types = {user: list(user.operand_types) for user in users}
    for (user, index), map in reads.items():
        users[user][index], types[user][index] = map, source.type
    if not all(_is_valid(maps, types[user]) for user, maps in users.items()):
        return False
    for user, maps in users.items():
        _redirect(user, maps, [index for index in range(len(maps)) if (user, index) in reads], source, uses)
    for view in reversed(_unit_reshapes(result)):
        assert view.op is not None
        erase_with_sources(view.op)
    return True


def _can_absorb(op: linalg.Structured, index: int) -> bool:
    """A sliding window reads each element many times, and is best served by the layout that it asks for."""
    return index < len(op.inputs) and _is_plain(op.indexing_maps[index]) and not isinstance(op, linalg.Copy)


def _is_valid(maps: list[AffineMap], types: list[ir.Type]) -> bool:
    """Whether the maps give each loop a size, which only the broadcast may have done so far."""
    try:
        verify_loop_nest(tuple(maps), maps[0].num_dims, tuple(types))
    except ir.Error:
        return False
    return True


def _unit_reshapes(value: Value) -> list[Value]:
    """Returns the value, and the views of it that only add or remove dimensions of size 1."""
    found = [value]
    for view in found:
        found += [user.results[0] for user in view.users if is_unit_reshape(user)]
    return found


def _without_reshapes(map: AffineMap, view: Value, value: Value) -> AffineMap:
    """Returns the map into `value` that reaches the elements which `map` reaches in a view of it."""
    if view is value:
        return map
    indices = (result for result, size in zip(map.results, operand_shape(view.type), strict=True) if size != 1)
    return map.replace(results=[_ZERO if size == 1 else next(indices) for size in operand_shape(value.type)])


def _squeeze(source: Value[ir.TensorType], map: AffineMap, user: Op, uses: Uses) -> tuple[Value, AffineMap]:
    """Drop the dimensions of size 1 that no loop indexes, so that a contraction still looks like one."""
    kept = [dim for dim, size in enumerate(source.type.shape) if size != 1 or map.results[dim] is not _ZERO]
    if len(kept) == source.type.rank or not kept:
        return source, map
    bounds = [0, *kept[1:], source.type.rank]
    collapse = tensor.CollapseShape.of(source, [list(range(*bounds[at : at + 2])) for at in range(len(kept))])
    collapse.result.name = source.name
    uses.stands_for(Builder.before(user).insert(collapse), user)
    return collapse.result, map.replace(results=[map.results[dim] for dim in kept])


def _redirect(
    op: linalg.Structured, maps: list[AffineMap], indices: list[int], source: Value[ir.TensorType], uses: Uses
) -> None:
    """Have some inputs read `source`. A named op stays one if it can state the new maps."""
    inputs = {}
    for index in indices:
        inputs[index], maps[index] = _squeeze(source, maps[index], op, uses)
    if not _restate(op, tuple(maps)):
        generic = generalize(op)
        generic.indexing_maps = tuple(maps)
        uses.stands_for(generic, op)
        op = generic
    for index, value in inputs.items():
        op.set_operand(index, value)


def _restate(op: Op, maps: tuple[AffineMap, ...]) -> bool:
    """Give a named contraction other maps, if it allows them."""
    if not isinstance(op, _REMAPPABLE) or not all(map.is_projected_permutation for map in maps):
        return False
    old, op.indexing_maps = op.indexing_maps, maps
    try:
        op.verify()
    except ir.Error:
        op.indexing_maps = old
        return False
    return True
