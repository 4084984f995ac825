"""Computes a box of a tensor on its own, with smaller copies of the ops that give the whole."""

from __future__ import annotations

from collections.abc import Container, Mapping
from math import prod
from typing import TypeAlias

from pyopt import ir
from pyopt.bufferize.one_shot.interface import tensors
from pyopt.dialects import linalg, tensor
from pyopt.ir import Builder, Op, Value
from pyopt.memory.tensors.uses import is_static

Box: TypeAlias = tuple[range, ...]


def whole(value: Value) -> Box:
    return tuple(range(size or 0) for size in linalg.operand_shape(value.type))


def volume(box: Box) -> int:
    return prod(map(len, box))


def overlap(first: Box, second: Box) -> Box:
    return tuple(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))


def with_range(box: Box, dim: int, indices: range) -> Box:
    return (*box[:dim], indices, *box[dim + 1 :])


def beside(box: Box, dim: int, core: Box) -> list[Box]:
    """What lies before `core` along a dimension, and what lies after it. Either may be empty."""
    ends = range(box[dim].start, core[dim].start), range(core[dim].stop, box[dim].stop)
    return [with_range(box, dim, indices) for indices in ends]


def interior(op: tensor.Pad) -> Box:
    """Where the source lies in the result."""
    lows = (low or 0 for low in ir.static_part(op.low))
    return tuple(range(low, low + len(indices)) for low, indices in zip(lows, whole(op.source), strict=True))


def can_divide(op: linalg.Structured) -> bool:
    """Whether a box of its result is what the same op gives for a box of each operand."""
    if len(op.results) != 1 or not ir.has_no_effects(op) or any(True for _ in op.walk(linalg.Index)):
        return False
    terms = (term for map in op.indexing_maps for result in map.results for term in result.walk())
    is_static_op = all(is_static(value) and volume(whole(value)) for value in tensors(op.operands))
    return is_static_op and op.indexing_maps[-1].is_projected_permutation and all(map(_only_grows, terms))


def _only_grows(term: ir.AffineExpr) -> bool:
    if isinstance(term, ir.AffineBinary):
        return term.operator in ("+", "*") and term.is_affine
    return isinstance(term, ir.AffineDim) or (isinstance(term, ir.AffineConstant) and term.value >= 0)


def reach(op: linalg.Structured, index: int, box: Box) -> Box:
    """What the op needs of an operand for a box of its result. The map still adds its constants to the start."""
    kept = dict(zip(op.indexing_maps[-1].positions, box, strict=True))
    loops = [kept.get(loop, range(size or 0)) for loop, size in enumerate(op.loop_ranges)]
    corners = [0] * len(loops), [loop.start for loop in loops], [loop.stop - 1 for loop in loops]
    ends = zip(*map(op.indexing_maps[index].evaluate, corners), strict=True)
    return tuple(range(first - constant, last + 1) for constant, first, last in ends)


class Subsets:
    """The results of the `dissolved` ops are never made whole: empty tensors, uniform pads and ops that `can_divide`.

    An op that has a core is computed in that box and in those around it, which are then joined.
    """

    def __init__(self, builder: Builder, dissolved: Container[Op | None], cores: Mapping[Op, Box]) -> None:
        self._builder, self._dissolved, self._cores = builder, dissolved, cores

    def joined(self, op: linalg.Structured, box: Box) -> Value:
        core = overlap(box, self._cores.get(op, box))
        dim = next((dim for dim in range(len(box)) if core[dim] != box[dim]), None)
        if dim is None or not volume(core):
            return self._computed(op, box)
        before, after = beside(box, dim, core)
        pieces = [self._computed(op, before)] if volume(before) else []
        pieces.append(self.joined(op, with_range(box, dim, core[dim])))
        pieces += [self._computed(op, after)] if volume(after) else []
        return self._builder.emit(tensor.Concat(dim, pieces, _type(op.results[0], box)))

    def _computed(self, op: linalg.Structured, box: Box) -> Value:
        needed = [(value, reach(op, index, box)) for index, value in enumerate(op.operands)]
        parts = {need: self._part(*need) for need in dict.fromkeys(needed)}  # an op in place stays so
        operands, body = [parts[need] for need in needed], ir.clone_region(op.body)
        twin = op.create(operands, [operands[-1].type], op.properties, op.attributes, [body], location=op.location)
        return self._builder.emit(twin)

    def _part(self, value: Value, box: Box) -> Value:
        op = value.op
        if op not in self._dissolved:
            return self._slice(value, box)
        if isinstance(op, linalg.Structured):
            return self.joined(op, box)
        return self._padded(op, box) if isinstance(op, tensor.Pad) else self._empty(value, box)

    def _padded(self, op: tensor.Pad, box: Box) -> Value:
        inside = overlap(box, source := interior(op))
        if inside == box:
            return self._slice(op.source, _relative(box, source))
        part = self._builder.emit(linalg.Fill(op.body.entry.terminator.operands, [self._empty(op.result, box)]))
        if not volume(inside):
            return part
        piece = self._slice(op.source, _relative(inside, source))
        return self._builder.emit(tensor.InsertSlice(piece, part, *_as_slice(_relative(inside, box))))

    def _slice(self, value: Value, box: Box) -> Value:
        if box == whole(value):
            return value
        return self._builder.emit(tensor.ExtractSlice(value, *_as_slice(box), _type(value, box)))

    def _empty(self, like: Value, box: Box) -> Value:
        return self._builder.emit(tensor.Empty([], _type(like, box)))


def _type(like: Value, box: Box) -> ir.TensorType:
    assert isinstance(like.type, ir.TensorType)
    return like.type.replace(shape=tuple(map(len, box)))


def _relative(box: Box, outer: Box) -> Box:
    return tuple(range(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))


def _as_slice(box: Box) -> tuple[list[int], list[int], list[int]]:
    return [indices.start for indices in box], list(map(len, box)), [1] * len(box)
