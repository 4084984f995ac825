"""A structured op as loops that step through flat buffers. Indexing maps and layouts both dissolve into strides."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import zip_longest
from math import inf, prod
from typing import NamedTuple, TypeGuard, cast

from pyopt.analysis.alias import source_through, view_chain
from pyopt.dialects import linalg, memref, vector
from pyopt.ir import AffineDim, AffineExpr, MemRefType, MixedIndex, Op, Value
from pyopt.lowering.views import layout_of_view
from pyopt.rewrite.emit import Range, delinearize, emit, product
from pyopt.rewrite.emit.arithmetic import emit_size
from pyopt.rewrite.emit.lanes import Lanes
from pyopt.rewrite.emit.layout import Layout
from pyopt.transforms.linalg.matching.regular import domain_of, estimate, kept_loops, linear_form

_MOST_SUBVIEWS = 8
"""Each op repeats the arithmetic of the subviews that it looks through, which on a long chain would be quadratic."""

Positions = tuple[MixedIndex, ...]
"""An index into the flat buffer of each operand."""


class Loop(NamedTuple):
    size: MixedIndex
    strides: tuple[MixedIndex, ...]
    """How far one iteration moves each position."""
    reduces: bool = False


class Track(NamedTuple):
    """The positions at which an op reaches into the flat buffer of one operand."""

    start: MixedIndex
    strides: Sequence[MixedIndex]
    """One for each loop."""


class StridedNest:
    """The loops of a regular op. There is a position for each operand, and then one for each `linalg.index`."""

    def __init__(self, op: linalg.Structured) -> None:
        self.op = op
        self.accessed = [at for at in range(len(op.operands)) if _is_accessed(op, at)]
        """The operands that are memrefs, and are read or written."""
        self.indices = {index: at for at, index in enumerate(op.walk(linalg.Index), len(op.operands))}
        tracks = [
            track_of(op, at) if at in self.accessed else Track(0, [0] * op.num_loops) for at in range(len(op.operands))
        ]
        tracks += [Track(0, [int(loop == index.dim) for loop in range(op.num_loops)]) for index in self.indices]
        self.start: Positions = tuple([track.start for track in tracks])
        self.loops = strided_loops(op, tracks)
        """In the op's order."""

    @cached_property
    def reductions(self) -> list[Loop]:
        """Coalesced, in the op's order."""
        return merged(loop for loop in self.loops if loop.reduces)

    @cached_property
    def parallel(self) -> list[Loop]:
        """Coalesced, in the order in which the first output lies in memory."""

        def distance(loop: Loop) -> float:
            stride = loop.strides[len(self.op.inputs)]
            return abs(stride) if isinstance(stride, int) else inf

        return merged(sorted((loop for loop in self.loops if not loop.reduces), key=distance, reverse=True))


def _is_accessed(op: linalg.Structured, at: int) -> bool:
    return isinstance(op.operands[at].type, MemRefType) and (at >= len(op.inputs) or bool(op.payload_uses(at)))


def track_of(op: linalg.Structured, at: int) -> Track:
    layout = _layout_of(op.operands[at])
    start, steps = layout.offset, list[MixedIndex]([0] * op.num_loops)
    for result, stride in zip(op.indexing_maps[at].results, layout.strides, strict=True):
        form = linear_form(result, op.num_loops)
        assert form is not None
        start += stride * form[0]
        steps = [step + stride * factor if factor else step for step, factor in zip(steps, form[1], strict=True)]
    return Track(start, steps)


def strided_loops(op: linalg.Structured, tracks: Sequence[Track]) -> list[Loop]:
    """The op's loops, with a position for each track. One that lacks the last loops stands still in them."""
    kept, strides = kept_loops(op), zip_longest(*(track.strides for track in tracks), fillvalue=0)
    return [Loop(emit_size(size), next(strides), loop not in kept) for loop, size in enumerate(domain_of(op))]


def flat_buffer(view: Value) -> Value:
    """Emits, as one row, the buffer into which the positions of a view point. For a subview, that is its source's."""
    whole = _with_sources(view)[-1]
    return Layout(0, [_own_layout(whole).span()[1]], [1]).view(_memory_of(view))


def _with_sources(view: Value) -> list[Value]:
    """A view, and what it is a subview of, in turn. Kernels look through these, so that they need not be computed."""
    chain = view_chain(view)
    depth = min(chain.index(source_through(view, memref.SubView)), _MOST_SUBVIEWS)
    return chain[: depth + 1]


def _memory_of(view: Value) -> Value:
    """An earlier memref with the same base pointer."""
    whole = _with_sources(view)[-1]
    return whole.op.source if _is_ranked_reinterpret_cast(whole.op) else whole


def _layout_of(view: Value) -> Layout:
    *parts, whole = _with_sources(view)
    layout = _own_layout(whole)
    for part in reversed(parts):
        layout = layout_of_view(cast(Op, part.op), layout).knowing(part)
    return layout


def _own_layout(view: Value) -> Layout:
    if _is_ranked_reinterpret_cast(op := view.op):
        return Layout(op.offsets[0], op.sizes, op.strides).knowing(view)
    return Layout.of(view)


def _is_ranked_reinterpret_cast(op: Op | None) -> TypeGuard[memref.ReinterpretCast]:
    return isinstance(op, memref.ReinterpretCast) and isinstance(op.source.type, MemRefType)


def view_along(memory: Value, start: MixedIndex, loops: Sequence[Loop], at: int) -> tuple[Value, list[AffineExpr]]:
    """Emits a view with a dimension for each loop that moves a position, and gives those loops as its subscripts.

    A loop that moves no position is a dimension of stride 0 in the first view, since some operand must give its size.
    """
    own = {
        AffineDim(number): loop
        for number, loop in enumerate(loops)
        if loop.strides[at] != 0 or (at == 0 and set(loop.strides) == {0})
    }
    layout = Layout(start, [loop.size for loop in own.values()], [loop.strides[at] for loop in own.values()])
    return layout.view(_memory_of(memory)), list(own)


def count_of(loops: Iterable[Loop]) -> int:
    """Estimates the trip count of a nest."""
    return prod(estimate(loop.size) for loop in loops)


def iteration_count(loops: Iterable[Loop]) -> MixedIndex:
    return product(loop.size for loop in loops)


def whole_ranges(loops: Iterable[Loop]) -> list[Range]:
    return [Range(0, loop.size) for loop in loops]


def merged(loops: Iterable[Loop]) -> list[Loop]:
    """Coalesces each loop with the one around it, if that only continues it, and drops the loops of size 1."""
    result: list[Loop] = []
    for loop in loops:
        if loop.size == 1:
            continue
        if result and all(_continues(*pair, loop.size) for pair in zip(result[-1].strides, loop.strides, strict=True)):
            loop = loop._replace(size=result.pop().size * loop.size)
        result.append(loop)
    return result


def _continues(outer: MixedIndex, inner: MixedIndex, size: MixedIndex) -> bool:
    return isinstance(inner, int) and isinstance(size, int) and outer == inner * size


def only(loops: Iterable[Loop], *positions: int) -> list[Loop]:
    """Keeps the strides of some positions."""
    return [loop._replace(strides=tuple([loop.strides[at] for at in positions])) for loop in loops]


def advance(positions: Positions, loops: Sequence[Loop], indices: Sequence[MixedIndex]) -> Positions:
    """Moves the positions to an iteration of the loops. Those that move alike share their arithmetic."""
    for loop, index in zip(loops, indices, strict=True):
        steps = {stride: index * stride for stride in dict.fromkeys(loop.strides)}
        pairs = list(zip(positions, loop.strides, strict=True))
        moved = {(start, stride): start + steps[stride] for start, stride in dict.fromkeys(pairs)}
        positions = tuple([moved[pair] for pair in pairs])
    return positions


def advance_to(positions: Positions, loops: Sequence[Loop], number: MixedIndex) -> Positions:
    """Moves the positions to the iteration with that number."""
    return advance(positions, loops, delinearize(number, [loop.size for loop in loops]))


def store_lanes(lanes: Lanes, value: Value, buffer: Value, position: MixedIndex) -> None:
    """Stores a static number of lanes as a narrower vector, since a masked store is slow on some processors."""
    if isinstance(lanes.count, int) and 0 < lanes.count < lanes.width:
        value = emit(vector.Shuffle(whole := lanes.spread(value), whole, range(lanes.count)))
        lanes = Lanes(lanes.count, lanes.count)
    lanes.store(value, buffer, position)
