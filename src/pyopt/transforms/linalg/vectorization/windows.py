"""Vectorizes a convolution or a pooling in one dimension, by unrolling its window.

Each operand is read once, with its channels innermost. For each position in the window, a slice of the input then adds
its term to the whole output. With a stride, a slice serves one position of the output only.

    out[n, w, f] += in[n, w + x, c] * filter[x, c, f]    =>    out = contract(in[:, x : x + W, :], filter[x], out)
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects import linalg, vector
from pyopt.ir import Op, Value
from pyopt.rewrite.emit import as_values, constant, emit, size_of
from pyopt.rewrite.emit.combining import is_float
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.rewrite.emit.lanes import Vectors
from pyopt.rewrite.emit.vectors import arranged, mask_for, masked, part, spread, transposed
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.common.legality import as_plain, check_order
from pyopt.transforms.linalg.forms.generalize import replace_results
from pyopt.transforms.linalg.matching.contractions import factors_of
from pyopt.transforms.linalg.matching.regular import kept_loops
from pyopt.transforms.linalg.matching.subscripts import subscripts_of
from pyopt.transforms.linalg.vectorization.tiles import Vectorized


def has_window(op: linalg.Structured) -> bool:
    return any(len(result.dims) > 1 for result in op.indexing_maps[0].results)


def vectorize_window(
    op: Op, vector_sizes: Sequence[int] = (), *, flatten: bool = False, assume_disjoint: bool = False
) -> Vectorized:
    """`flatten` merges the width with the channels of a depthwise convolution, to fill a vector with few.

    A batch or a channel of the output may have a dynamic size, if `vector_sizes` has one for each loop.
    """
    op = as_plain(op)
    window = _Window(op, vector_sizes, flatten)
    check_order(op, window.order, assume_disjoint=assume_disjoint)
    with emitter_for(op):
        write = window.build()
    replace_results(op, write.results, write)
    return Vectorized([write])


class _Window:
    def __init__(self, op: linalg.Structured, given: Sequence[int], flatten: bool) -> None:
        self._op, self._flatten, maps = op, flatten, op.indexing_maps
        windows = [(dim, each) for dim, each in enumerate(subscripts_of(op)[0]) if maps[0].positions[dim] is None]
        is_simple = len(windows) == 1 and len(maps) == 3 and all(map.is_projected_permutation for map in maps[1:])
        if not is_simple or any(op.walk(linalg.Index)):
            raise TransformError(op, "which is no convolution or pooling in one dimension")
        ((self._dim, self._subscript),), kept = windows, kept_loops(op)
        sliding = sorted(self._subscript.factors, key=lambda loop: loop not in kept)
        if [loop in kept for loop in sliding] != [True, False] or self._subscript.constant:
            raise TransformError(op, "whose window is not one loop of the output plus one that is reduced")
        self._width, self._tap = sliding
        self._masked = [loop for loop, size in enumerate(op.loop_ranges) if size is None]
        if any(loop in sliding or loop not in kept or len(given) != op.num_loops for loop in self._masked):
            raise TransformError(op, "whose dynamic sizes must be batches or channels of the output, with vector sizes")
        self._sizes = [given[loop] if size is None else size for loop, size in enumerate(op.loop_ranges)]
        if min(self._sizes) <= 0:
            raise TransformError(op, "which has a loop or a vector size of 0")
        self._loops: list[list[Any]] = [[self._width if it is None else it for it in map.positions] for map in maps]
        batch = self._loops[0][: min(self._dim, 1)]
        self.order = list(dict.fromkeys([*batch, *sliding, *self._loops[0], *range(op.num_loops)]))
        self._inner = [[loop for loop in self.order if loop in own and loop != self._tap] for own in self._loops]
        self._contracts = self._inner[0] != self._inner[2]
        self._kinds = ("or", "and") if self._contracts and op.yielded[0].type is ir.I1 else ("add", "mul")
        self._factors = factors_of(op, [op.yielded[0].type], self._kinds)
        if self._factors and [factor.operand for factor in self._factors] == [1, 0]:
            self._factors.reverse()
        is_product = self._factors and [factor.operand for factor in self._factors] == [0, 1]
        if self._tap not in self._loops[1] or (not is_product and (self._contracts or op.payload_uses(1))):
            raise TransformError(op, "which neither sums products with a filter, nor pools")

    def build(self) -> Op:
        op, sizes = self._op, self._sizes
        stride, dilation = (self._subscript.factors[loop] for loop in (self._width, self._tap))
        shapes = [[sizes[loop] for loop in own] for own in self._loops]
        shapes[0][self._dim] = self._subscript.extent(sizes)
        source, output = (self._read(at, shapes[at]) for at in (0, 2))
        weights = self._read(1, shapes[1]) if self._factors else None
        step = sizes[self._width] if stride == 1 else 1
        sums = {start: self._slice(output, 2, start, step) for start in range(0, sizes[self._width], step)}
        for tap in range(sizes[self._tap]):
            weight = weights and part(weights, [tap])
            for start, old in sums.items():
                sums[start] = self._add(self._slice(source, 0, start * stride + tap * dilation, step), weight, old)
        for start, total in sums.items():
            offsets = [start if loop == self._width else 0 for loop in self._inner[2]]
            output = emit(vector.InsertStridedSlice(total, output, offsets, [1] * len(offsets)))
        value, rank = transposed(output, self._inner[2], self._loops[2]), len(self._loops[2])
        write = vector.TransferWrite(value, op.outputs[0], as_values([0] * rank), in_bounds=[True] * rank)
        return masked(write, self._mask(2, shapes[2]))

    def _mask(self, operand: int, shape: Sequence[int]) -> Value | None:
        base, dims = self._op.operands[operand], enumerate(self._loops[operand])
        return mask_for([size_of(base, dim) if loop in self._masked else shape[dim] for dim, loop in dims], shape)

    def _read(self, operand: int, shape: Sequence[int]) -> Value:
        base, origin = self._op.operands[operand], as_values([0] * len(shape))
        type = ir.VectorType(tuple(shape), ir.element_of(base.type))
        read = vector.TransferRead(base, origin, constant(0, type.element), type, in_bounds=[True] * type.rank)
        return transposed(masked(read, self._mask(operand, shape)).results[0], self._loops[operand], self.order)

    def _slice(self, whole: Value[Any], operand: int, start: int, length: int) -> Value:
        loops = self._inner[operand]
        offsets = [start if loop == self._width else 0 for loop in loops]
        sizes = [length if loop == self._width else size for loop, size in zip(loops, whole.type.shape, strict=True)]
        return emit(vector.ExtractStridedSlice(whole, offsets, sizes, [1] * len(loops)))

    def _add(self, term: Value, weight: Value | None, old: Value[Any]) -> Value:
        op = self._op
        if weight is None or self._factors is None:
            known = {op.payload.arguments[0]: term, op.payload.arguments[2]: old}
            return Vectors(old.type.shape).run(list(op.payload)[:-1], known)[op.yielded[0]]  # type: ignore[arg-type]
        term, weight = self._factors[0].convert(term), self._factors[1].convert(weight)
        if self._contracts:
            loops = [loop for loop in self.order if loop != self._tap]
            maps = [ir.AffineMap.projection(len(loops), map(loops.index, own)) for own in self._inner]
            iterators = ["parallel" if loop in self._inner[2] else "reduction" for loop in loops]
            return emit(vector.Contract(term, weight, old, maps, iterators, self._kinds[0]))
        if old.type.rank == 1:
            return emit(vector.OuterProduct(term, weight, old))
        if self._flatten and old.type.rank == 3 and self._inner[1] == self._inner[2][2:]:
            batch, width, channels = old.type.shape
            flat = old.type.replace(shape=(batch, width * channels))
            repeated = emit(vector.Shuffle(weight, weight, list(range(channels)) * width))
            term, total = (emit(vector.ShapeCast(each, flat)) for each in (term, old))
            return emit(vector.ShapeCast(_multiply_add(term, spread(repeated, flat), total), old.type))
        return _multiply_add(term, arranged(weight, self._inner[1], self._inner[2], old.type.shape), old)


def _multiply_add(a: Value, b: Value, total: Value) -> Value:
    return emit(vector.FMA(a, b, total)) if is_float(total.type) else a * b + total
