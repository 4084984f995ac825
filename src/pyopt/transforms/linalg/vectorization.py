"""Computes a small structured op all at once, on vectors that have one dimension for each of its loops."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial, reduce
from math import prod

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import linalg, memref, vector
from pyopt.ir import MixedIndex, Op, Value
from pyopt.manager import option
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.lanes import Vectors
from pyopt.rewrite.emit.nests import Range, for_nest
from pyopt.rewrite.emit.vectors import arranged
from pyopt.transforms.linalg.boxes import Subscript, subscripts_of
from pyopt.transforms.linalg.contractions import Factor, factors_of
from pyopt.transforms.linalg.payloads import Combiner, combiners_of
from pyopt.transforms.linalg.regular import emit_loop_sizes
from pyopt.transforms.linalg.selection import Selection, Step

_UNIT = -1
"""A loop of one iteration, over which a contraction of one term reduces."""


class LinalgVectorizeTiles(Step, name="linalg-vectorize-tiles"):
    """Turn small structured ops on memrefs into transfers, arithmetic, `vector.contract` and reductions."""

    most_elements: int = option(default=256, help="The size of the largest vector. Larger reductions remain loops.")
    reassociate: bool = option(default=True, help="Let sums and products of floats be regrouped, and use FMA in them.")

    def run(self, op: Op) -> None:
        vectorize_tiles(self._select(op), self.most_elements, reassociate=self.reassociate)


def vectorize_tiles(selection: Selection, most_elements: int, *, reassociate: bool) -> None:
    selection.rewrite(partial(_vectorize, most_elements, reassociate))


def _vectorize(most_elements: int, reassociate: bool, op: linalg.Structured, emitter: Emitter) -> bool:
    if (subscripts := subscripts_of(op)) is None:
        return False
    with emitter:
        sizes = emit_loop_sizes(op)
    kept = [loop for loop in dict.fromkeys(op.indexing_maps[-1].positions) if loop is not None and sizes[loop] != 1]
    reduced = [loop for loop, size in enumerate(sizes) if loop not in kept and size != 1]
    lengths = {
        loop: max(ValueBounds().upper_bound(size) or 0, 0) or most_elements + 1 for loop, size in enumerate(sizes)
    }

    def fit(loops: Sequence[int]) -> bool:
        are_plain = all(_are_plain(loops, each) for each in subscripts)
        return are_plain and prod(lengths[loop] for loop in loops) <= most_elements

    factors = factors_of(op) if reassociate or isinstance(op.yielded[0].type, ir.IntegerType) else None
    combiners = combiners_of(op, reassociate) if reduced else []
    is_whole = bool(combiners) and all(isinstance(sizes[loop], int) for loop in reduced) and fit(kept + reduced)
    if not (is_whole or (kept and fit(kept))):
        return False
    inner, outer = (reduced, []) if is_whole else ([], reduced)
    tile = _Tile(op, subscripts, sizes, {**lengths, _UNIT: 1}, kept)

    def step(inside: Emitter, counters: Sequence[Value], olds: Sequence[Value]) -> Sequence[Value]:
        at = dict(zip(outer, counters, strict=True))
        if factors and reduced and tile.is_contraction(factors, inner):
            return [tile.contract(inside, at, factors, inner or [_UNIT], *olds)]
        return tile.reduce(inside, combiners, inner, olds) if is_whole else tile.map(inside, at, olds)

    outputs = range(len(op.inputs), len(op.operands))
    olds = [tile.read(emitter, output, {}, kept) for output in outputs]
    news = for_nest(emitter, [Range(0, sizes[loop]) for loop in outer], olds, step)
    for output, new in zip(outputs, news, strict=True):
        tile.write(emitter, output, new)
    return True


def _are_plain(loops: Collection[int], subscripts: Sequence[Subscript]) -> bool:
    """Whether each of the loops that moves an operand steps along a dimension of its own, an element at a time."""
    steps = [[factors[loop] for loop in loops] for _, factors in subscripts]
    return all(sum(line) <= 1 for line in [*steps, *zip(*steps, strict=True)])


class _Tile:
    """Makes the vectors of an op. `at` has the counters of the loops that remain loops."""

    def __init__(
        self,
        op: linalg.Structured,
        subscripts: Sequence[Sequence[Subscript]],
        sizes: Sequence[MixedIndex],
        lengths: Mapping[int, int],
        kept: Sequence[int],
    ) -> None:
        self._op, self._subscripts, self._sizes, self._lengths, self._kept = op, subscripts, sizes, lengths, kept

    def read(self, emitter: Emitter, operand: int, at: Mapping[int, Value], loops: Sequence[int]) -> Value:
        base = self._op.operands[operand]
        if not isinstance(base.type, ir.MemRefType):
            return base
        indices, map, in_bounds = self._place(emitter, operand, at, loops)
        if not loops:
            return emitter.emit(memref.Load(base, indices))
        type, padding = ir.VectorType(self._shape(loops), base.type.element), emitter.constant(0, base.type.element)
        return emitter.emit(vector.TransferRead(base, indices, padding, type, map, in_bounds))

    def write(self, emitter: Emitter, operand: int, value: Value) -> None:
        base, (indices, *how) = self._op.operands[operand], self._place(emitter, operand, {}, self._kept)
        emitter.insert(
            vector.TransferWrite(value, base, indices, *how) if self._kept else memref.Store(value, base, indices)
        )

    def _place(
        self, emitter: Emitter, operand: int, at: Mapping[int, Value], loops: Sequence[int]
    ) -> tuple[list[Value], ir.AffineMap, list[bool]]:
        """A vector may reach past the end of a ragged tile. The transfer leaves out those lanes."""
        subscripts, dims = self._subscripts[operand], self._dims(operand)
        starts: list[MixedIndex] = [constant for constant, _ in subscripts]
        for dim, (_, factors) in enumerate(subscripts):
            starts[dim] = reduce(
                emitter.add, [emitter.multiply(n, factors[loop]) for loop, n in at.items()], starts[dim]
            )
        results = tuple([ir.AffineDim(dims[loop]) if loop in dims else ir.AffineConstant(0) for loop in loops])
        in_bounds = [loop not in dims or isinstance(self._sizes[loop], int) for loop in loops]
        return emitter.values(starts), ir.AffineMap(len(subscripts), 0, results), in_bounds

    def _dims(self, operand: int) -> dict[int, int]:
        """For each loop that moves the operand, along which dimension."""
        subscripts = enumerate(self._subscripts[operand])
        return {loop: dim for dim, (_, factors) in subscripts for loop, factor in enumerate(factors) if factor}

    def _shape(self, loops: Iterable[int]) -> tuple[int, ...]:
        return tuple([self._lengths[loop] for loop in loops])

    def map(self, emitter: Emitter, at: Mapping[int, Value], olds: Sequence[Value]) -> list[Value]:
        known = dict[Value, Value](zip(self._op.payload.arguments[len(self._op.inputs) :], olds, strict=True))
        return self._compute(emitter, at, self._kept, known, (), self._op.yielded)

    def reduce(
        self, emitter: Emitter, combiners: Sequence[Combiner], loops: Sequence[int], olds: Sequence[Value]
    ) -> list[Value]:
        last, kinds, wanted = zip(*combiners, strict=True)
        terms = self._compute(emitter, {}, [*self._kept, *loops], {}, last, wanted)
        dims = range(len(self._kept), len(self._kept) + len(loops))
        return [emitter.emit(vector.MultiReduction(*each, dims)) for each in zip(kinds, terms, olds, strict=True)]

    def _compute(
        self,
        emitter: Emitter,
        at: Mapping[int, Value],
        loops: Sequence[int],
        known: dict[Value, Value],
        skipped: Collection[Op],
        wanted: Iterable[Value],
    ) -> list[Value]:
        """Some values of the payload, for all iterations of `loops`."""
        op, vectors = self._op, Vectors(self._shape(loops))
        for argument in op.payload.arguments[: len(op.inputs)]:
            known[argument] = self.read(emitter, argument.index, at, loops)
        for index in op.walk(linalg.Index):
            known[index.result] = at.get(index.dim) or emitter.value(0)
            if index.dim in loops:
                steps = emitter.emit(vector.Step(ir.VectorType(self._shape([index.dim]), ir.INDEX)))
                known[index.result] = arranged(steps, [index.dim], loops, vectors.shape)
        ops = [it for it in list(op.payload)[:-1] if it not in skipped and not isinstance(it, linalg.Index)]
        values = vectors.run(ops, known)
        return [vectors.spread(values.get(value, value)) for value in wanted]

    def is_contraction(self, factors: Sequence[Factor], loops: Sequence[int]) -> bool:
        """Whether both factors move along the `loops` that are summed over, and one of them along every other."""
        left, right = (self._dims(factor.operand).keys() for factor in factors)
        return left & right >= set(loops) and left | right >= set(self._kept)

    def contract(
        self, emitter: Emitter, at: Mapping[int, Value], factors: Sequence[Factor], loops: Sequence[int], old: Value
    ) -> Value:
        used = [[*loops, *(loop for loop in self._kept if loop in self._dims(it.operand))] for it in factors]
        lhs, rhs = (
            factor.convert(self.read(emitter, factor.operand, at, own))
            for factor, own in zip(factors, used, strict=True)
        )
        order = [*self._kept, *loops]
        maps = [ir.AffineMap.projection(len(order), map(order.index, own)) for own in (*used, self._kept)]
        iterators = ["parallel"] * len(self._kept) + ["reduction"] * len(loops)
        return emitter.emit(vector.Contract(lhs, rhs, old, maps, iterators))
