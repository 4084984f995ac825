"""A structured op as loops that step through flat buffers. Indexing maps and layouts both dissolve into strides."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from math import prod
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import arith, linalg, memref
from pyopt.ir import AffineBinary, AffineExpr, MemRefType, MixedIndex, Op, Value
from pyopt.ir.traits import Elementwise
from pyopt.lowering.cpu.counting import maximum, minimum, subtract
from pyopt.lowering.emitter import Emitter
from pyopt.transforms.licm import is_speculatable

_ELEMENTS = frozenset([ir.I1, ir.I8, ir.I16, ir.I32, ir.I64, ir.INDEX, ir.F16, ir.BF16, ir.F32, ir.F64])
_TYPICAL_SIZE = 256
"""What a dynamic size is taken to be, where only speed depends on it."""


def is_regular(op: linalg.Structured) -> bool:
    """Whether the op steps linearly through memrefs of numbers, and computes each element from elements alone."""
    if op.results or not op.outputs or 0 in op.loop_ranges:
        return False
    for type, map in zip(op.operand_types, op.indexing_maps, strict=True):
        if linalg.scalar_type(type) not in _ELEMENTS or None in (linear_form(r, map.num_dims) for r in map.results):
            return False
        if isinstance(type, ir.ShapedType) and not (isinstance(type, MemRefType) and type.strided is not None):
            return False
    return _writes_each_element_alike(op) and all(
        nested is op.payload.last or _is_plain(nested) for nested in op.payload
    )


def _writes_each_element_alike(op: linalg.Structured) -> bool:
    """Each loop either moves on in every output, or in none."""
    maps = op.indexing_maps[len(op.inputs) :]
    if any(result.dims and not isinstance(result, ir.AffineDim) for map in maps for result in map.results):
        return False
    layouts = [type.strided for type in op.operand_types[len(op.inputs) :] if isinstance(type, MemRefType)]
    repeats = any(layout is None or 0 in layout.strides for layout in layouts)
    return not repeats and len({frozenset(map.positions) - {None} for map in maps}) == 1


def _is_plain(op: Op) -> bool:
    known = Elementwise in op.traits or isinstance(op, arith.Select | arith.Constant | linalg.Index)
    return known and is_speculatable(op) and _ELEMENTS.issuperset(op.operand_types + op.result_types)


@cache
def linear_form(expr: AffineExpr, loops: int) -> tuple[int, tuple[int, ...]] | None:
    """The constant term, and the factor of each loop."""
    for part in expr.walk():
        if isinstance(part, ir.AffineSymbol) or (isinstance(part, AffineBinary) and part.operator not in ("+", "*")):
            return None
    start = expr.evaluate([0] * loops)
    return start, tuple([expr.evaluate([int(i == loop) for i in range(loops)]) - start for loop in range(loops)])


def kept_loops(op: linalg.Structured) -> list[int]:
    """Those of a regular op whose iterations write different elements, whatever its iterator types claim."""
    return sorted({loop for loop in op.indexing_maps[-1].positions if loop is not None})


def estimate(size: MixedIndex | None) -> int:
    return size if isinstance(size, int) else _TYPICAL_SIZE


def iterations(op: linalg.Structured) -> int:
    """An estimate, if a size is dynamic."""
    return prod(map(estimate, op.loop_ranges))


def element_bytes(type: ir.Type) -> int:
    return ir.byte_size(ir.element_of(type)) or 1


class Layout(NamedTuple):
    """Where the elements of a memref lie in its buffer."""

    offset: MixedIndex
    sizes: Sequence[MixedIndex]
    strides: Sequence[MixedIndex]

    @staticmethod
    def of(emitter: Emitter, view: Value) -> Layout:
        assert isinstance(view.type, MemRefType)
        layout = memref.strided_layout(view.type)
        known = [layout.offset, *view.type.shape, *layout.strides]
        asked = emitter.insert(memref.ExtractStridedMetadata(view)).results[1:] if None in known else ()
        offset, *rest = [asked[at] if number is None else number for at, number in enumerate(known)]
        return Layout(offset, rest[: view.type.rank], rest[view.type.rank :])

    def span(self, emitter: Emitter) -> tuple[MixedIndex, MixedIndex]:
        """The lowest position, and one past the highest."""
        low, high = self.offset, emitter.add(self.offset, 1)
        for size, stride in zip(self.sizes, self.strides, strict=True):
            reach = emitter.multiply(subtract(emitter, size, 1), stride)
            low, high = emitter.add(low, minimum(emitter, reach, 0)), emitter.add(high, maximum(emitter, reach, 0))
        return low, high

    def view(self, emitter: Emitter, buffer: Value) -> Value:
        """The elements of the buffer under `buffer` that lie so."""
        assert isinstance(buffer.type, MemRefType)
        layout = ir.StridedLayout(ir.static_part(self.strides), *ir.static_part([self.offset]))
        type = buffer.type.replace(shape=ir.static_part(self.sizes), layout=layout)
        return emitter.emit(memref.ReinterpretCast(buffer, [self.offset], self.sizes, self.strides, type))


class Loop(NamedTuple):
    size: MixedIndex
    strides: tuple[MixedIndex, ...]
    """How far one iteration moves each position."""
    reduces: bool = False


def count_of(loops: Iterable[Loop]) -> int:
    """An estimate of the iterations of a nest."""
    return prod(estimate(loop.size) for loop in loops)


Positions = tuple[MixedIndex, ...]


class Nest:
    """The loops of a regular op. There is a position for each operand, and then one for each `linalg.index`."""

    def __init__(self, emitter: Emitter, op: linalg.Structured) -> None:
        self.op = op
        self.buffers: dict[int, Value] = {}
        """The whole buffer, as one row, of each operand that is a memref and is read or written."""
        self.counters = {index: at for at, index in enumerate(op.walk(linalg.Index), len(op.operands))}
        tracks = [self._track(emitter, operand) for operand in range(len(op.operands))]
        tracks += [(0, [int(loop == index.dim) for loop in range(op.num_loops)]) for index in self.counters]
        self.start: Positions = tuple([start for start, _ in tracks])
        kept = kept_loops(op)
        loops = [
            Loop(emitter.size(op.operands[operand], dim), tuple([steps[loop] for _, steps in tracks]), loop not in kept)
            for loop, (operand, dim) in enumerate(op.loop_sources)
        ]
        self.reductions = merged(emitter, [loop for loop in loops if loop.reduces])
        """In the op's order."""
        output = len(op.inputs)
        parallel = sorted(
            (loops[loop] for loop in kept), key=lambda loop: _distance(loop.strides[output]), reverse=True
        )
        self.parallel = merged(emitter, parallel)
        """In the order in which the first output lies in memory."""

    def _track(self, emitter: Emitter, operand: int) -> tuple[MixedIndex, list[MixedIndex]]:
        """The first position, and the stride for each loop."""
        op, view = self.op, self.op.operands[operand]
        steps: list[MixedIndex] = [0] * op.num_loops
        if not isinstance(view.type, MemRefType) or (operand < len(op.inputs) and not op.payload_uses(operand)):
            return 0, steps
        layout = Layout.of(emitter, view)
        self.buffers[operand] = Layout(0, [layout.span(emitter)[1]], [1]).view(emitter, view)
        start = layout.offset
        for result, stride in zip(op.indexing_maps[operand].results, layout.strides, strict=True):
            form = linear_form(result, op.num_loops)
            assert form is not None
            start = emitter.add(start, emitter.multiply(stride, form[0]))
            steps = [emitter.add(step, emitter.multiply(stride, n)) for step, n in zip(steps, form[1], strict=True)]
        return start, steps


def _distance(stride: MixedIndex) -> float:
    return abs(stride) if isinstance(stride, int) else float("inf")


def merged(emitter: Emitter, loops: Iterable[Loop]) -> list[Loop]:
    """The same iterations in the same order, with no loop of size 1 and none that only continues the next."""
    result: list[Loop] = []
    for loop in loops:
        if loop.size == 1:
            continue
        if result and all(_continues(*pair, loop.size) for pair in zip(result[-1].strides, loop.strides, strict=True)):
            loop = loop._replace(size=emitter.multiply(result.pop().size, loop.size))
        result.append(loop)
    return result


def _continues(outer: MixedIndex, inner: MixedIndex, size: MixedIndex) -> bool:
    return isinstance(inner, int) and isinstance(size, int) and outer == inner * size


def only(loops: Iterable[Loop], *positions: int) -> list[Loop]:
    """The loops as they move some of the positions."""
    return [loop._replace(strides=tuple([loop.strides[at] for at in positions])) for loop in loops]


def advance(emitter: Emitter, positions: Positions, loops: Sequence[Loop], counters: Sequence[MixedIndex]) -> Positions:
    for loop, counter in zip(loops, counters, strict=True):
        steps = {stride: emitter.multiply(counter, stride) for stride in dict.fromkeys(loop.strides)}
        pairs = list(zip(positions, loop.strides, strict=True))
        moved = {(start, stride): emitter.add(start, steps[stride]) for start, stride in dict.fromkeys(pairs)}
        positions = tuple([moved[pair] for pair in pairs])
    return positions
