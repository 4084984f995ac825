"""Computes a small structured op all at once, on vectors that have one dimension for each of its loops."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from math import prod
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.analysis.bounds import Size
from pyopt.dialects import linalg, memref, tensor, vector
from pyopt.ir import Op, Value
from pyopt.manager import option
from pyopt.rewrite.emit import Range, as_values, constant, emit, insert, loops_carrying
from pyopt.rewrite.emit.arithmetic import emit_size
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.rewrite.emit.lanes import Vectors
from pyopt.rewrite.emit.vectors import arranged
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.common.legality import as_plain, check_order
from pyopt.transforms.linalg.common.selection import Step
from pyopt.transforms.linalg.forms.generalize import replace_results
from pyopt.transforms.linalg.matching.contractions import Factor, factors_of
from pyopt.transforms.linalg.matching.payloads import Combiner, combiners_of
from pyopt.transforms.linalg.matching.regular import domain_of
from pyopt.transforms.linalg.matching.subscripts import subscripts_of

_UNIT = -1
"""A loop of one iteration, over which a contraction of one term reduces."""


class LinalgVectorizeTiles(Step, name="linalg-vectorize-tiles"):
    """Turn small structured ops into transfers, arithmetic, `vector.contract` and reductions."""

    most_elements: int = option(default=256, help="The size of the largest vector. Larger reductions remain loops.")
    reassociate: bool = option(default=True, help="Let sums and products of floats be regrouped, and use FMA in them.")

    def _transform(self, op: linalg.Structured) -> Vectorized:
        return vectorize(
            op, most_elements=self.most_elements, reassociate=self.reassociate, assume_disjoint=self.assume_disjoint
        )


class Vectorized(NamedTuple):
    writes: Sequence[Op]
    """For each output, the `vector.transfer_write`, or the store if it has one element."""


def vectorize(
    op: Op, *, most_elements: int = 256, reassociate: bool = True, assume_disjoint: bool = False
) -> Vectorized:
    """Replace the op by transfers and vector arithmetic. Reductions that do not fit in the vectors remain loops."""
    op = as_plain(op)
    check_order(op, assume_disjoint=assume_disjoint)
    sizes = domain_of(op)
    kept = [loop for loop in dict.fromkeys(op.indexing_maps[-1].positions) if loop is not None and sizes[loop] != 1]
    reduced = [loop for loop, size in enumerate(sizes) if loop not in kept and size != 1]
    tile = _Tile(op, sizes, kept)
    factors = factors_of(op) if reassociate or isinstance(op.yielded[0].type, ir.IntegerType) else None
    combiners = combiners_of(op, reassociate) if reduced else []
    is_static = all(isinstance(sizes[loop], int) for loop in reduced)
    is_whole = bool(combiners) and is_static and tile.fits(kept + reduced, most_elements)
    if not (is_whole or (kept and tile.fits(kept, most_elements))):
        raise TransformError(op, f"which does not fit in vectors of {most_elements} neighbouring elements")
    inner, outer = (reduced, []) if is_whole else ([], reduced)

    def step(indices: Sequence[Value], olds: Sequence[Value]) -> Sequence[Value]:
        at = dict(zip(outer, indices, strict=True))
        if factors and reduced and tile.is_contraction(factors, inner):
            return [tile.contract(at, factors, inner or [_UNIT], *olds)]
        return tile.reduce(combiners, inner, olds) if is_whole else tile.map(at, olds)

    with emitter_for(op):
        olds = [tile.read(output, {}, kept) for output in op.destination_indices]
        news = loops_carrying([Range(0, emit_size(sizes[loop])) for loop in outer], olds, step)
        writes = list(map(tile.write, op.destination_indices, news))
    replace_results(op, [result for write in writes for result in write.results], writes[0])
    return Vectorized(writes)


class _Tile:
    """Makes the vectors of an op. `at` has the induction variables of the loops that remain loops."""

    def __init__(self, op: linalg.Structured, sizes: Sequence[Size], kept: Sequence[int]) -> None:
        self._op, self._subscripts, self._sizes, self._kept = op, subscripts_of(op), sizes, kept
        bounds = enumerate(map(ValueBounds().upper_bound, sizes))
        self._lengths = {loop: bound for loop, bound in bounds if bound is not None and bound > 0} | {_UNIT: 1}

    def fits(self, loops: Sequence[int], most_elements: int) -> bool:
        """Whether the loops are short, and each that moves an operand steps by 1 along a dimension of its own."""
        for subscripts in self._subscripts:
            steps = [[factors.get(loop, 0) for loop in loops] for _, factors in subscripts]
            if any(sum(line) > 1 for line in [*steps, *zip(*steps, strict=True)]):
                return False
        return self._lengths.keys() >= set(loops) and prod(self._shape(loops)) <= most_elements

    def read(self, operand: int, at: Mapping[int, Value], loops: Sequence[int]) -> Value:
        base = self._op.operands[operand]
        if not isinstance(base.type, ir.MemRefType | ir.TensorType):
            return base
        indices, map, in_bounds = self._place(operand, at, loops)
        if not loops:
            return emit((tensor.Extract if self._op.results else memref.Load)(base, indices))
        type, padding = ir.VectorType(self._shape(loops), base.type.element), constant(0, base.type.element)
        return emit(vector.TransferRead(base, indices, padding, type, map, in_bounds))

    def write(self, operand: int, value: Value) -> Op:
        base, (indices, map, in_bounds) = self._op.operands[operand], self._place(operand, {}, self._kept)
        if self._kept:
            return insert(vector.TransferWrite(value, base, indices, map, in_bounds))
        return insert((tensor.Insert if self._op.results else memref.Store)(value, base, indices))

    def _place(
        self, operand: int, at: Mapping[int, Value], loops: Sequence[int]
    ) -> tuple[list[Value], ir.AffineMap, list[bool]]:
        """A vector may reach past the end of a partial tile. The transfer leaves out those lanes."""
        subscripts, dims = self._subscripts[operand], self._dims(operand)
        first = [at.get(loop, 0) for loop in range(self._op.num_loops)]
        starts = [subscript.offset(first) + subscript.constant for subscript in subscripts]
        results = tuple([ir.AffineDim(dims[loop]) if loop in dims else ir.AffineConstant(0) for loop in loops])
        in_bounds = [loop not in dims or isinstance(self._sizes[loop], int) for loop in loops]
        return as_values(starts), ir.AffineMap(len(subscripts), 0, results), in_bounds

    def _dims(self, operand: int) -> dict[int, int]:
        """For each loop that moves the operand, along which dimension."""
        return {loop: dim for dim, (_, factors) in enumerate(self._subscripts[operand]) for loop in factors}

    def _shape(self, loops: Iterable[int]) -> tuple[int, ...]:
        return tuple([self._lengths[loop] for loop in loops])

    def map(self, at: Mapping[int, Value], olds: Sequence[Value]) -> list[Value]:
        known = dict[Value, Value](zip(self._op.payload.arguments[len(self._op.inputs) :], olds, strict=True))
        return self._compute(at, self._kept, known, (), self._op.yielded)

    def reduce(self, combiners: Sequence[Combiner], loops: Sequence[int], olds: Sequence[Value]) -> list[Value]:
        last, kinds, wanted = zip(*combiners, strict=True)
        terms = self._compute({}, [*self._kept, *loops], {}, last, wanted)
        dims = range(len(self._kept), len(self._kept) + len(loops))
        return [emit(vector.MultiReduction(*each, dims)) for each in zip(kinds, terms, olds, strict=True)]

    def _compute(
        self,
        at: Mapping[int, Value],
        loops: Sequence[int],
        known: dict[Value, Value],
        skipped: Collection[Op],
        wanted: Iterable[Value],
    ) -> list[Value]:
        """Some values of the payload, for all iterations of `loops`."""
        op, vectors = self._op, Vectors(self._shape(loops))
        for argument in op.payload.arguments[: len(op.inputs)]:
            known[argument] = self.read(argument.index, at, loops)
        for index in op.walk(linalg.Index):
            known[index.result] = at.get(index.dim) or constant(0)
            if index.dim in loops:
                steps = emit(vector.Step(ir.VectorType(self._shape([index.dim]), ir.INDEX)))
                known[index.result] = arranged(steps, [index.dim], loops, vectors.shape)
        ops = [it for it in list(op.payload)[:-1] if it not in skipped and not isinstance(it, linalg.Index)]
        values = vectors.run(ops, known)
        return [vectors.spread(values.get(value, value)) for value in wanted]

    def is_contraction(self, factors: Sequence[Factor], loops: Sequence[int]) -> bool:
        """Whether both factors move along the `loops` that are summed over, and one of them along every other."""
        left, right = (self._dims(factor.operand).keys() for factor in factors)
        return left & right >= set(loops) and left | right >= set(self._kept)

    def contract(self, at: Mapping[int, Value], factors: Sequence[Factor], loops: Sequence[int], old: Value) -> Value:
        used = [[*loops, *(loop for loop in self._kept if loop in self._dims(it.operand))] for it in factors]
        lhs, rhs = (
            factor.convert(self.read(factor.operand, at, own)) for factor, own in zip(factors, used, strict=True)
        )
        order = [*self._kept, *loops]
        maps = [ir.AffineMap.projection(len(order), map(order.index, own)) for own in (*used, self._kept)]
        iterators = ["parallel"] * len(self._kept) + ["reduction"] * len(loops)
        return emit(vector.Contract(lhs, rhs, old, maps, iterators))
