"""Runs a structured op on whole windows.

The iteration space is tiled, which bounds the size of temporaries. A loop that every output varies with is parallel,
and runs at once. The others run an iteration at a time, in order, unless all that they do is reduce.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.interpreter.ops.common.payloads import Batch, positions
from pyopt.interpreter.ops.linalg.reductions import Reduction
from pyopt.interpreter.ops.linalg.windows import loops_of
from pyopt.interpreter.values.poison import Partial, Shaped, as_shaped, joined, move, spread

MAX_ELEMENTS = 1 << 17
"""The most that one value of a payload holds at a time, so that the values stay in the cache."""
MAX_FACTOR_ELEMENTS = 1 << 23
"""The same for the factors of a matrix product, which is quicker the larger it is."""
MIN_BLAS_POINTS = 1 << 16
"""A smaller contraction is summed in loop order, and so agrees to the last bit with its lowered form."""

Tile: TypeAlias = Sequence[range]
Values: TypeAlias = dict[ir.Value, Any]


class _Strategy(NamedTuple):
    """How a tile is run."""

    batch: Batch
    extents: list[frozenset[int]]
    """The loops that each temporary varies with."""
    limit: int


class Nest:
    def __init__(self, op: linalg.Structured) -> None:
        self.op = op
        self.indices = [each for each in op.payload if isinstance(each, linalg.Index)]
        self.ops = [each for each in op.payload if not isinstance(each, linalg.Index | linalg.Yield)]
        self.inputs = [argument for argument in op.payload.arguments[: len(op.inputs)] if argument.uses]
        self.carried = op.payload.arguments[len(op.inputs) :]
        self.loops: dict[ir.Value, frozenset[int]] = {each.result: frozenset([each.dim]) for each in self.indices}
        self.loops.update(zip(op.payload.arguments, map(loops_of, op.indexing_maps), strict=True))
        for each in self.ops:
            self.loops.update(dict.fromkeys(each.results, self._varying(each.operands)))
        self.ordered = [d for d in range(op.num_loops) if not all(d in self.loops[out] for out in self.carried)]

        self.stepping = _Strategy(Batch(self.ops), [self._varying(each.results) for each in self.ops], MAX_ELEMENTS)
        self.folding = self.contracting = None
        matches = [Reduction.match(op, output) for output in range(len(self.carried))]
        self.reductions = [match for match in matches if match is not None]
        if self.ordered and all(matches) and not self._varying(self.carried) & set(self.ordered):
            terms = [each for each in self.ops if all(each is not r.combiner for r in self.reductions)]
            self.folding = _Strategy(Batch(terms), [frozenset(range(op.num_loops))], MAX_ELEMENTS)
            if len(matches) == 1 and (product := self.reductions[0].product) is not None:
                terms = [each for each in terms if each is not product]
                factors = [self._varying([factor]) | set(self.ordered) for factor in product.operands]
                extents = factors + [self._varying(each.results) for each in terms]
                self.contracting = _Strategy(Batch(terms), extents, MAX_FACTOR_ELEMENTS)

    def _varying(self, values: Iterable[ir.Value]) -> frozenset[int]:
        return frozenset().union(*(self.loops.get(value, ()) for value in values))

    def run(self, sizes: Sequence[int], values: Values, outputs: list[Shaped]) -> list[Shaped]:
        """Returns the new windows of the outputs.

        `values` has the windows of the inputs, and what the payload captures.
        """
        strategy = (self.contracting if math.prod(sizes) >= MIN_BLAS_POINTS else None) or self.folding or self.stepping
        return self._run(strategy, [range(size) for size in sizes], values, outputs)

    def _run(self, strategy: _Strategy, tile: Tile, values: Values, outputs: list[Shaped]) -> list[Shaped]:
        cut = self._cut(strategy, tile)
        if cut is None:
            return self._run_whole(strategy, tile, values, outputs)
        loop, step = cut
        varies = [loop in self.loops[argument] for argument in self.carried]
        pieces: list[list[Shaped]] = []
        current = outputs
        for start in range(0, len(tile[loop]), step):
            part = slice(start, start + step)
            inputs = {argument: _part(values[argument], loop, part) for argument in self.inputs}
            current = [_part(o, loop, part) if v else c for o, c, v in zip(outputs, current, varies, strict=True)]
            current = self._run(strategy, [*tile[:loop], tile[loop][part], *tile[loop + 1 :]], values | inputs, current)
            if any(varies):
                pieces.append(current)
        return [joined([piece[k] for piece in pieces], loop) if v else current[k] for k, v in enumerate(varies)]

    def _cut(self, strategy: _Strategy, tile: Tile) -> tuple[int, int] | None:
        """Chooses a loop along which to tile, and the length of the pieces."""
        ordered = [loop for loop in self.ordered if len(tile[loop]) > 1]
        if strategy is self.stepping and ordered:
            return ordered[0], 1
        if math.prod(map(len, tile)) <= strategy.limit:
            return None
        size, loops = max(((math.prod(len(tile[d]) for d in e), sorted(e)) for e in strategy.extents), default=(0, []))
        if size <= strategy.limit:
            return None
        loop = next(d for d in [*(d for d in loops if d not in self.ordered), *ordered] if len(tile[d]) > 1)
        return loop, max(1, len(tile[loop]) * strategy.limit // size)

    def _run_whole(self, strategy: _Strategy, tile: Tile, given: Values, outputs: list[Shaped]) -> list[Shaped]:
        values = given | dict(zip(self.carried, outputs, strict=True))
        values.update((each.result, positions(tile, each.dim)) for each in self.indices)
        strategy.batch.run(values)
        if strategy is self.stepping:
            results = (as_shaped(values[value], value.type) for value in self.op.yielded)
            return [spread(result, output.shape) for result, output in zip(results, outputs, strict=True)]

        product = self.reductions[0].product if strategy is self.contracting else None
        needed = product.operands if product else [reduction.term for reduction in self.reductions]
        operands = [*outputs, *(as_shaped(values[value], value.type) for value in needed)]
        arrays = [operand for operand in operands if isinstance(operand, np.ndarray)]
        if len(arrays) < len(operands):  # only the ops themselves know what to do with undefined elements
            return self._run(self.stepping, tile, given, outputs)
        sizes = [len(loop) for loop in tile]
        if product:
            return [self.reductions[0].contract(arrays[0], arrays[1], arrays[2], self.ordered, sizes)]
        return [
            reduction.fold(start, np.broadcast_to(terms, sizes), self.ordered)
            for reduction, start, terms in zip(self.reductions, arrays, arrays[len(outputs) :], strict=False)
        ]


def _part(value: Any, loop: int, part: slice) -> Any:
    """Returns a piece of a window. A scalar, or a window that does not vary with the loop, serves for every piece."""
    if not isinstance(value, np.ndarray | Partial) or value.shape[loop] == 1:
        return value
    return move(lambda array: array[(slice(None),) * loop + (part,)], value)
