"""Vectorizes a structured op along the one loop for which that is cheapest, and makes that loop the innermost."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from pyopt import ir
from pyopt.dialects import arith, linalg, math, memref, vector
from pyopt.ir import MixedIndex, Op, Value
from pyopt.lowering.cpu.nest import Loop, Positions, StridedNest, advance, count_of
from pyopt.lowering.cpu.options import Targeted
from pyopt.rewrite.emit.combining import combine, identity, is_ordered
from pyopt.rewrite.emit.counting import divides, quotient, subtract
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.lanes import WIDEST_SHUFFLED_STRIDE, Lanes
from pyopt.rewrite.emit.layout import element_bytes
from pyopt.rewrite.emit.nests import Range, enter_loops, for_nest, runs_once
from pyopt.target import Target, find_target
from pyopt.transforms.linalg.overlap import rewrite_free_ops
from pyopt.transforms.linalg.payloads import Combiner, combiners_of
from pyopt.transforms.linalg.regular import estimate, iterations

_FEWEST_ITERATIONS = 8
_ACCUMULATORS = 4
"""Registers for each reduction, so that one addition need not wait for the last."""
_LONGEST_UNROLLED_PAYLOAD = 4
_LONG_FORMULAS = math.Exp, math.Log, math.Tanh, math.Erf
_LARGEST_WINDOW = 64
"""A reduction of no more terms goes inside the vector loop. A longer one stays outside, to read memory in order."""


class LinalgVectorize(Targeted, name="linalg-vectorize"):
    """Turn structured ops on memrefs into loops over vectors, merging and reordering their loops to suit."""

    def run(self, op: Op) -> None:
        vectorize(op, find_target(self.target), reassociate=self.reassociate, assume_disjoint=self.assume_disjoint)


def vectorize(root: Op, target: Target, *, reassociate: bool, assume_disjoint: bool) -> None:
    rewrite_free_ops(root, partial(_vectorize, target, reassociate), assume_disjoint)


def _vectorize(target: Target, reassociate: bool, op: linalg.Structured, emitter: Emitter) -> bool:
    if iterations(op) < _FEWEST_ITERATIONS:
        return False
    nest = StridedNest(emitter, op)
    outputs = range(len(op.inputs), len(op.operands))
    candidates = [loop for loop in nest.parallel if all(loop.strides[at] == 1 for at in outputs)]
    if combiners := combiners_of(op, reassociate):
        candidates += nest.reductions
    if not candidates:
        return False
    # The narrowest elements fill a register, unless that would spread 32-bit ones over several.
    sizes = [element_bytes(buffer.type) for buffer in nest.buffers.values()]
    widest = target.vector_bytes // max(min(sizes), min(max(sizes), 4))
    lane = min(candidates, key=partial(_cost, nest, widest))
    sweep = _Sweep(nest, lane, _width(lane, widest))
    if lane.reduces:
        sweep.reduce(emitter, combiners)
    else:
        sweep.map(emitter)
    return True


def _width(loop: Loop, widest: int) -> int:
    return min(widest, 1 << (estimate(loop.size) - 1).bit_length())


def _cost(nest: StridedNest, widest: int, loop: Loop) -> float:
    """Roughly, the instructions for each element."""
    width, size = _width(loop, widest), estimate(loop.size)
    strides = [loop.strides[at] for at in nest.buffers]
    each = len(list(nest.op.payload)) + sum(estimate(s) if _is_near(s) else 2 * width for s in strides)
    finish = 2 * width / count_of(nest.reductions) if loop.reduces else 0
    return each * -(-size // width) / size + finish


def _is_near(stride: MixedIndex) -> bool:
    return isinstance(stride, int) and 0 <= stride <= WIDEST_SHUFFLED_STRIDE


_Step = Callable[[Lanes, Positions, Sequence[Value]], Sequence[Value]]
"""Handles one vector of iterations. It takes and gives the values that the loop carries."""


class _Sweep:
    """Builds the loops of a nest, with `lane` innermost and `width` of its iterations at a time."""

    def __init__(self, nest: StridedNest, lane: Loop, width: int) -> None:
        self._nest, self._lane, self._width = nest, lane, width
        op = nest.op
        self._sources: dict[Value, int] = {
            argument: argument.index for argument in op.payload.arguments if argument.uses
        }
        self._sources.update((index.result, at) for index, at in nest.counters.items())
        """The payload's values that come from a position."""
        varying = {value for value, at in self._sources.items() if lane.strides[at] != 0}
        varying.update(op.payload.arguments[len(op.inputs) :])
        self._uniform_ops: list[Op] = []
        self._varying_ops: list[Op] = []
        for nested in list(op.payload)[:-1]:
            if not varying.isdisjoint(nested.operands):
                varying.update(nested.results)
                self._varying_ops.append(nested)
            elif nested not in nest.counters:
                self._uniform_ops.append(nested)

    def map(self, emitter: Emitter) -> None:
        """Along a parallel loop. Each element of an output still meets its terms in the op's order."""
        nest = self._nest
        across = self._loop_to_transpose()
        if across is None and nest.reductions and count_of(nest.reductions) <= _LARGEST_WINDOW:
            self._widen()
            emitter, start = _enter(emitter, nest.start, [loop for loop in nest.parallel if loop is not self._lane])
            self._along(emitter, start, (), self._map_window)
            return
        outer = [loop for loop in nest.parallel + nest.reductions if loop is not self._lane and loop is not across]
        emitter, start = _enter(emitter, nest.start, outer)
        if across is not None:
            end = _whole_vectors(emitter, across.size, self._width)
            inside, counters = enter_loops(emitter, [Range(0, end, self._width)])
            self._along(inside, advance(inside, start, [across], counters), (), partial(self._map_square, across))
            if divides(self._width, across.size):
                return
            emitter, counters = enter_loops(emitter, [Range(end, across.size)])
            start = advance(emitter, start, [across], counters)
        elif any(isinstance(op, _LONG_FORMULAS) for op in self._varying_ops):
            self._widen()
        self._along(emitter, start, (), partial(self._map_row, self._uniform(emitter, start)))

    def _widen(self) -> None:
        """Two registers at a time, so that two chains of dependent ops overlap, unless that is sure to leave a rest."""
        if estimate(self._lane.size) % (2 * self._width) == 0 and all(
            stride in (0, 1) for stride in self._lane.strides
        ):
            self._width *= 2

    def _loop_to_transpose(self) -> Loop | None:
        """One along which an input is contiguous that would otherwise be read an element at a time."""
        far = [at for at in self._nest.buffers if not _is_near(self._lane.strides[at])]
        if len(self._varying_ops) <= _LONGEST_UNROLLED_PAYLOAD:
            for loop in self._nest.parallel:
                if estimate(loop.size) >= self._width and any(loop.strides[at] == 1 for at in far):
                    return loop
        return None

    def _map_square(self, across: Loop, lanes: Lanes, start: Positions, _: Sequence[Value]) -> Sequence[Value]:
        strides, buffers = self._lane.strides, self._nest.buffers
        squares = {
            value: lanes.load_transposed(buffers[at], start[at], strides[at])
            for value, at in self._sources.items()
            if at in buffers and across.strides[at] == 1 and not _is_near(strides[at])
        }
        for row in range(self._width):
            positions = advance(lanes.emitter, start, [across], [row])
            known = self._uniform(lanes.emitter, positions) | {value: rows[row] for value, rows in squares.items()}
            self._map_row(known, lanes, positions, ())
        return ()

    def _map_row(
        self, known: Mapping[Value, Value], lanes: Lanes, at: Positions, _: Sequence[Value]
    ) -> Sequence[Value]:
        op = self._nest.op
        values = lanes.run(self._varying_ops, self._varying(lanes, at, known))
        for output, value in enumerate(op.yielded, len(op.inputs)):
            lanes.store(values.get(value, value), self._nest.buffers[output], at[output])
        return ()

    def _map_window(self, lanes: Lanes, start: Positions, _: Sequence[Value]) -> Sequence[Value]:
        """All terms of one vector of each output, which stays in a register meanwhile."""
        op, buffers, loops = self._nest.op, self._nest.buffers, self._nest.reductions
        outputs = op.payload.arguments[len(op.inputs) :]

        def term(inside: Emitter, counters: Sequence[Value], so_far: Sequence[Value]) -> Sequence[Value]:
            at, inner = advance(inside, start, loops, counters), Lanes(inside, lanes.width, lanes.count)
            known = self._uniform(inside, at) | dict(zip(outputs, so_far, strict=True))
            values = inner.run(self._varying_ops, self._varying(inner, at, known))
            return [inner.spread(values.get(value, value)) for value in op.yielded]

        inits = [lanes.load(buffers[output.index], start[output.index]) for output in outputs]
        totals = for_nest(lanes.emitter, [Range(0, loop.size) for loop in loops], inits, term)
        for output, total in zip(outputs, totals, strict=True):
            lanes.store(total, buffers[output.index], start[output.index])
        return ()

    def reduce(self, emitter: Emitter, combiners: Sequence[Combiner]) -> None:
        """Along a reduction. Each lane gathers its own terms, and the lanes are combined at the end."""
        nest, first = self._nest, len(self._nest.op.inputs)
        self._varying_ops = [op for op in self._varying_ops if all(op is not each.op for each in combiners)]
        self._sources = {value: at for value, at in self._sources.items() if not first <= at < first + len(combiners)}
        is_light = len(self._varying_ops) <= _LONGEST_UNROLLED_PAYLOAD and all(map(_is_near, self._lane.strides))
        if is_light and estimate(self._lane.size) >= 2 * _ACCUMULATORS * self._width:
            self._width *= _ACCUMULATORS
        emitter, start = _enter(emitter, nest.start, nest.parallel)
        others = [loop for loop in nest.reductions if loop is not self._lane]

        def row(inside: Emitter, counters: Sequence[Value], carried: Sequence[Value]) -> Sequence[Value]:
            positions = advance(inside, start, others, counters)
            return self._along(
                inside, positions, carried, partial(self._gather, combiners, self._uniform(inside, positions))
            )

        inits = [emitter.emit(identity(each.kind, ir.VectorType((self._width,), each.term.type))) for each in combiners]
        totals = for_nest(emitter, [Range(0, loop.size) for loop in others], inits, row)
        for output, (combiner, total) in enumerate(zip(combiners, totals, strict=True), first):
            place = nest.buffers[output], [emitter.value(start[output])]
            flags = frozenset(["reassoc"] * is_ordered(combiner.kind, total.type))
            reduced = vector.Reduction(combiner.kind, total, emitter.emit(memref.Load(*place)), fastmath=flags)
            emitter.insert(memref.Store(emitter.emit(reduced), *place))

    def _gather(
        self,
        combiners: Sequence[Combiner],
        known: Mapping[Value, Value],
        lanes: Lanes,
        at: Positions,
        so_far: Sequence[Value],
    ) -> Sequence[Value]:
        values, totals = lanes.run(self._varying_ops, self._varying(lanes, at, known)), []
        for (_, kind, term), old in zip(combiners, so_far, strict=True):
            new = combine(lanes.emitter, kind, old, lanes.spread(values.get(term, term)))
            totals.append(new if lanes.mask is None else lanes.emitter.emit(arith.Select(lanes.mask, new, old)))
        return totals

    def _along(self, emitter: Emitter, start: Positions, carried: Sequence[Value], step: _Step) -> Sequence[Value]:
        """A loop over the whole vectors, and one that runs at most once for the rest, under a mask."""
        lane, width = self._lane, self._width

        def run(bounds: Range, count: MixedIndex, inits: Sequence[Value]) -> Sequence[Value]:
            def body(inside: Emitter, counters: Sequence[MixedIndex], values: Sequence[Value]) -> Sequence[Value]:
                return step(Lanes(inside, width, count), advance(inside, start, [lane], counters), values)

            return (
                body(emitter, [bounds.lower], inits) if runs_once(bounds) else for_nest(emitter, [bounds], inits, body)
            )

        end = _whole_vectors(emitter, lane.size, width)
        if end != 0:
            carried = run(Range(0, end, width), width, carried)
        if not divides(width, lane.size):
            carried = run(Range(end, lane.size, width), subtract(emitter, lane.size, end), carried)
        return carried

    def _uniform(self, emitter: Emitter, positions: Positions) -> dict[Value, Value]:
        """The payload's values that are the same in all lanes, as scalars."""
        nest, known = self._nest, {}
        for value, at in self._sources.items():
            if self._lane.strides[at] != 0:
                continue
            if at in nest.buffers:
                known[value] = emitter.emit(memref.Load(nest.buffers[at], [emitter.value(positions[at])]))
            else:
                known[value] = nest.op.operands[at] if value.op is None else emitter.value(positions[at])
        for op in self._uniform_ops:
            emitter.insert(op.clone(known))
        return known

    def _varying(self, lanes: Lanes, positions: Positions, known: Mapping[Value, Value]) -> dict[Value, Value]:
        """`known`, and a vector for each other value that comes from a position."""
        emitter, buffers, values = lanes.emitter, self._nest.buffers, dict(known)
        for value, at in self._sources.items():
            if value in known:
                continue
            if at in buffers:
                values[value] = lanes.load(buffers[at], positions[at], self._lane.strides[at])
            else:
                steps = emitter.emit(vector.Step(lanes.type_for(ir.INDEX)))
                values[value] = emitter.emit(arith.AddI(lanes.spread(emitter.value(positions[at])), steps))
        return values


def _enter(emitter: Emitter, start: Positions, loops: Sequence[Loop]) -> tuple[Emitter, Positions]:
    for loop in loops:
        emitter, counters = enter_loops(emitter, [Range(0, loop.size)])
        start = advance(emitter, start, [loop], counters)
    return emitter, start


def _whole_vectors(emitter: Emitter, size: MixedIndex, width: int) -> MixedIndex:
    return emitter.multiply(quotient(emitter, size, width), width)
