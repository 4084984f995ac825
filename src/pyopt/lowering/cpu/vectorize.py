"""Vectorizes a structured op along the one loop for which that is cheapest, and makes that loop the innermost."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from math import ceil

from pyopt import ir
from pyopt.dialects import linalg, math, memref, vector
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import MixedIndex, Op, Value
from pyopt.lowering.cpu.nest import (
    Loop,
    Positions,
    StridedNest,
    advance,
    count_of,
    flat_buffer,
    store_lanes,
    whole_ranges,
)
from pyopt.lowering.cpu.options import Targeted
from pyopt.lowering.cpu.products.epilogues import fill_before
from pyopt.rewrite.emit import (
    Emitter,
    Range,
    as_value,
    divides,
    emit,
    insert,
    loops,
    loops_carrying,
    quotient,
    select,
    vectors,
)
from pyopt.rewrite.emit.combining import combine, identity, is_ordered
from pyopt.rewrite.emit.lanes import WIDEST_SHUFFLED_STRIDE, Lanes
from pyopt.rewrite.emit.nests import runs_once
from pyopt.target import Target
from pyopt.transforms.linalg.common.overlap import rewrite_free_ops
from pyopt.transforms.linalg.matching.payloads import Combiner, combiners_of
from pyopt.transforms.linalg.matching.regular import estimate, iterations

_FEWEST_ITERATIONS = 8
_ACCUMULATORS = 4
"""Registers for each reduction, so that one addition need not wait for the last."""
_LONGEST_UNROLLED_PAYLOAD = 4
_LONG_FORMULAS = math.Exp, math.Log, math.Tanh, math.Erf
_LARGEST_WINDOW = 64
"""A reduction of no more terms goes inside the vector loop. A longer one stays outside, to read memory in order."""
_LARGEST_UNROLLED_WINDOW = 4
"""With no more terms, what they have in common across the lanes is loaded before the vector loop."""


class LinalgVectorize(Targeted, name="linalg-vectorize"):
    """Turn structured ops on memrefs into loops over vectors, merging and reordering their loops to suit."""

    def run(self, op: Op) -> None:
        for fills in False, True:  # those come last, since a reduction may take its own in
            rewrite_free_ops(op, partial(self._vectorize, self.tune(op), fills), self.assume_disjoint)

    def _vectorize(self, target: Target, fills: bool, op: linalg.Structured, _: Emitter) -> bool:
        if isinstance(op, linalg.Fill) != fills or iterations(op) < _FEWEST_ITERATIONS:
            return False
        nest = StridedNest(op)
        outputs = range(len(op.inputs), len(op.operands))
        candidates = [loop for loop in nest.parallel if all(loop.strides[at] == 1 for at in outputs)]
        if combiners := combiners_of(op, self.reassociate):
            candidates += nest.reductions
        if not candidates:
            return False
        # The narrowest elements fill a register, unless that would spread 32-bit ones over several.
        sizes = [element_bytes(op.operands[at].type) for at in nest.accessed]
        widest = target.vector_bytes // max(min(sizes), min(max(sizes), 4))
        lane = min(candidates, key=partial(_cost, nest, widest))
        sweep = _Sweep(nest, lane, _width(lane, widest))
        if lane.reduces:
            sweep.reduce(combiners)
        else:
            sweep.map()
        return True


def _width(loop: Loop, widest: int) -> int:
    return min(widest, 1 << (estimate(loop.size) - 1).bit_length())


def _cost(nest: StridedNest, widest: int, loop: Loop) -> float:
    """Estimates the instructions for each element."""
    width, size = _width(loop, widest), estimate(loop.size)
    strides = [loop.strides[at] for at in nest.accessed]
    each = len(list(nest.op.payload)) + sum(estimate(s) if _is_near(s) else 2 * width for s in strides)
    finish = 2 * width / count_of(nest.reductions) if loop.reduces else 0
    return each * ceil(size / width) / size + finish


def _is_near(stride: MixedIndex) -> bool:
    return isinstance(stride, int) and 0 <= stride <= WIDEST_SHUFFLED_STRIDE


_Known = Mapping[Value, Value]
_Step = Callable[[Lanes, Positions, Sequence[Value]], Sequence[Value]]
"""Handles one vector of iterations. It takes and gives the loop-carried values."""


class _Sweep:
    """Builds the loops of a nest, with `lane` innermost and `width` of its iterations at a time."""

    def __init__(self, nest: StridedNest, lane: Loop, width: int) -> None:
        self._nest, self._lane, self._width = nest, lane, width
        op = nest.op
        self._buffers = {at: flat_buffer(op.operands[at]) for at in nest.accessed}
        self._sources: dict[Value, int] = {
            argument: argument.index for argument in op.payload.arguments if argument.uses
        }
        self._sources.update((index.result, at) for index, at in nest.indices.items())
        """The payload's values that come from a position."""
        varying = {value for value, at in self._sources.items() if lane.strides[at] != 0}
        varying.update(op.payload.arguments[len(op.inputs) :])
        self._uniform_ops: list[Op] = []
        self._varying_ops: list[Op] = []
        for nested in list(op.payload)[:-1]:
            if not varying.isdisjoint(nested.operands):
                varying.update(nested.results)
                self._varying_ops.append(nested)
            elif nested not in nest.indices:
                self._uniform_ops.append(nested)

    def map(self) -> None:
        """Vectorizes a parallel loop. Each element of an output still meets its terms in the op's order."""
        nest = self._nest
        across = self._loop_to_transpose()
        if across is None and nest.reductions and count_of(nest.reductions) <= _LARGEST_WINDOW:
            self._map_windows()
            return
        outer = [loop for loop in nest.parallel + nest.reductions if loop is not self._lane and loop is not across]
        with _stepping(nest.start, outer) as start:
            if across is not None:
                self._map_transposing(start, across)
                return
            if any(isinstance(op, _LONG_FORMULAS) for op in self._varying_ops):
                self._widen()
            self._along(start, partial(self._map_row, self._uniform(start)))

    def _map_transposing(self, start: Positions, across: Loop) -> None:
        """Takes `across` in squares that are transposed in registers, and its remainder a row at a time."""
        end = quotient(across.size, self._width) * self._width
        with loops([Range(0, end, self._width)]) as indices:
            self._along(advance(start, [across], indices), partial(self._map_square, across))
        if not divides(self._width, across.size):
            with loops([Range(end, across.size)]) as indices:
                row = advance(start, [across], indices)
                self._along(row, partial(self._map_row, self._uniform(row)))

    def _widen(self) -> None:
        """Interleaves two registers, so that two chains of dependent ops overlap, unless that leaves a remainder."""
        is_contiguous = all(stride in (0, 1) for stride in self._lane.strides)
        if is_contiguous and divides(2 * self._width, estimate(self._lane.size)):
            self._width *= 2

    def _loop_to_transpose(self) -> Loop | None:
        """Finds a loop along which an input is contiguous that would otherwise be read an element at a time."""
        far = [at for at in self._buffers if not _is_near(self._lane.strides[at])]
        if len(self._varying_ops) <= _LONGEST_UNROLLED_PAYLOAD:
            for loop in self._nest.parallel:
                if estimate(loop.size) >= self._width and any(loop.strides[at] == 1 for at in far):
                    return loop
        return None

    def _map_square(self, across: Loop, lanes: Lanes, start: Positions, _: Sequence[Value]) -> Sequence[Value]:
        strides, buffers = self._lane.strides, self._buffers
        squares = {
            value: lanes.load_transposed(buffers[at], start[at], strides[at])
            for value, at in self._sources.items()
            if at in buffers and across.strides[at] == 1 and not _is_near(strides[at])
        }
        for row in range(self._width):
            positions = advance(start, [across], [row])
            known = self._uniform(positions) | {value: rows[row] for value, rows in squares.items()}
            self._map_row(known, lanes, positions, ())
        return ()

    def _map_row(self, known: _Known, lanes: Lanes, at: Positions, _: Sequence[Value]) -> Sequence[Value]:
        op = self._nest.op
        values = self._compute(lanes, at, known)
        for output, value in enumerate(op.yielded, len(op.inputs)):
            store_lanes(lanes, values.get(value, value), self._buffers[output], at[output])
        return ()

    def _map_windows(self) -> None:
        """Combines all terms of one vector of each output, which stays in a register meanwhile."""
        nest, op, window = self._nest, self._nest.op, self._nest.reductions
        outputs = op.payload.arguments[len(op.inputs) :]
        # An input that moves within the window cannot be the output itself, element for element.
        is_apart = all(any(loop.strides[at] != 0 for loop in window) for at in self._buffers if at < len(op.inputs))
        fill = fill_before(op) if is_apart and len(outputs) == 1 else None

        def add_term(lanes: Lanes, at: Positions, uniform: _Known, so_far: Sequence[Value]) -> Sequence[Value]:
            values = self._compute(lanes, at, {**uniform, **dict(zip(outputs, so_far, strict=True))})
            return [lanes.spread(values.get(value, value)) for value in op.yielded]

        def step(lanes: Lanes, start: Positions, _: Sequence[Value]) -> Sequence[Value]:
            def trip(indices: Sequence[Value], so_far: Sequence[Value]) -> Sequence[Value]:
                at = advance(start, window, indices)
                return add_term(Lanes(lanes.width, lanes.count), at, self._uniform(at), so_far)

            places = [(self._buffers[each.index], start[each.index]) for each in outputs]
            totals: Sequence[Value] = [lanes.spread(fill.inputs[0]) if fill else lanes.load(*each) for each in places]
            for indices, uniform in unrolled.items():
                totals = add_term(lanes, advance(start, window, indices), uniform, totals)
            if not unrolled:
                totals = loops_carrying(whole_ranges(window), totals, trip)
            for place, total in zip(places, totals, strict=True):
                store_lanes(lanes, total, *place)
            return ()

        self._widen()
        with _stepping(nest.start, [loop for loop in nest.parallel if loop is not self._lane]) as row:
            is_short = count_of(window) <= _LARGEST_UNROLLED_WINDOW
            terms = vectors.positions([estimate(loop.size) for loop in window]) if is_short else []
            unrolled = {indices: self._uniform(advance(row, window, indices)) for indices in terms}
            self._along(row, step)
        if fill:
            fill.erase()

    def reduce(self, combiners: Sequence[Combiner]) -> None:
        """Vectorizes a reduction loop. Each lane combines its own terms, and the lanes are combined at the end."""
        nest, first = self._nest, len(self._nest.op.inputs)
        self._varying_ops = [op for op in self._varying_ops if all(op is not each.op for each in combiners)]
        self._sources = {value: at for value, at in self._sources.items() if not first <= at < first + len(combiners)}
        is_light = len(self._varying_ops) <= _LONGEST_UNROLLED_PAYLOAD and all(map(_is_near, self._lane.strides))
        if is_light and estimate(self._lane.size) >= 2 * _ACCUMULATORS * self._width:
            self._width *= _ACCUMULATORS
        with _stepping(nest.start, nest.parallel) as start:
            totals = self._partial_reductions(start, combiners)
            for output, (combiner, total) in enumerate(zip(combiners, totals, strict=True), first):
                place = self._buffers[output], [as_value(start[output])]
                flags = frozenset(["reassoc"] if is_ordered(combiner.kind, total.type) else [])
                reduced = emit(vector.Reduction(combiner.kind, total, emit(memref.Load(*place)), fastmath=flags))
                insert(memref.Store(reduced, *place))

    def _partial_reductions(self, start: Positions, combiners: Sequence[Combiner]) -> Sequence[Value]:
        """Computes a vector for each output, in which each lane has combined its own terms."""
        others = [loop for loop in self._nest.reductions if loop is not self._lane]

        def row(indices: Sequence[Value], carried: Sequence[Value]) -> Sequence[Value]:
            positions = advance(start, others, indices)
            return self._along(positions, partial(accumulate, self._uniform(positions)), carried)

        def accumulate(known: _Known, lanes: Lanes, at: Positions, so_far: Sequence[Value]) -> Sequence[Value]:
            values, totals = self._compute(lanes, at, known), []
            for (_, kind, term), old in zip(combiners, so_far, strict=True):
                new = combine(kind, old, lanes.spread(values.get(term, term)))
                totals.append(new if lanes.mask is None else select(lanes.mask, new, old))
            return totals

        inits = [emit(identity(each.kind, ir.VectorType((self._width,), each.term.type))) for each in combiners]
        return loops_carrying(whole_ranges(others), inits, row)

    def _along(self, start: Positions, step: _Step, carried: Sequence[Value] = ()) -> Sequence[Value]:
        """Emits a loop over the whole vectors, and a masked one that runs at most once for the remainder."""
        lane, width = self._lane, self._width

        def run(bounds: Range, count: MixedIndex, inits: Sequence[Value]) -> Sequence[Value]:
            def body(indices: Sequence[MixedIndex], values: Sequence[Value]) -> Sequence[Value]:
                return step(Lanes(width, count), advance(start, [lane], indices), values)

            return body([bounds.lower], inits) if runs_once(bounds) else loops_carrying([bounds], inits, body)

        end = quotient(lane.size, width) * width
        if end != 0:
            carried = run(Range(0, end, width), width, carried)
        if not divides(width, lane.size):
            carried = run(Range(end, lane.size, width), lane.size - end, carried)
        return carried

    def _uniform(self, positions: Positions) -> dict[Value, Value]:
        """Computes the payload's values that are the same in all lanes, as scalars."""
        nest, known = self._nest, {}
        for value, at in self._sources.items():
            if self._lane.strides[at] != 0:
                continue
            if at in self._buffers:
                known[value] = emit(memref.Load(self._buffers[at], [as_value(positions[at])]))
            else:
                known[value] = nest.op.operands[at] if value.op is None else as_value(positions[at])
        for op in self._uniform_ops:
            insert(op.clone(known))
        return known

    def _compute(self, lanes: Lanes, positions: Positions, known: _Known) -> dict[Value, Value]:
        """Adds to `known` a vector for each of the payload's other values."""
        buffers, values = self._buffers, dict(known)
        for value, at in self._sources.items():
            if value in known:
                continue
            if at in buffers:
                values[value] = lanes.load(buffers[at], positions[at], self._lane.strides[at])
            else:
                values[value] = lanes.spread(as_value(positions[at])) + emit(vector.Step(lanes.type_for(ir.INDEX)))
        return lanes.run(self._varying_ops, values)


@contextmanager
def _stepping(start: Positions, nest: Sequence[Loop]) -> Iterator[Positions]:
    """Enters a nest of loops, each of which advances the positions before the next begins."""
    with ExitStack() as entered:
        for loop in nest:
            start = advance(start, [loop], entered.enter_context(loops(whole_ranges([loop]))))
        yield start
