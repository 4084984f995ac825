"""Tiles attention along its keys, with an online softmax (Milakov and Gimelshein, 2018), as FlashAttention does.

The model. For one query, with a score `s` and a value `v` for each key, attention is `Σ exp(s - m) v / Σ exp(s - m)`,
where `m` is the largest score. A loop over tiles of keys carries both sums, and the largest score so far:

    %s = Q Kᵀ + mask            %m, %l, %o = scf.for %j step 512 iter_args(%m = lowest, %l = 0, %o = 0) {
    %p = softmax(%s)              %s = Q Kᵀ[%j] + mask[%j]
    %r = %p V                     %n = max(%m, rowmax %s)
                                  %e = exp(%s - %n)
                                  %a = exp(%m - %n)
                                  scf.yield %n, %a * %l + rowsum %e, %a * %o + %e V[%j]
                                }
                                %r = %o / %l

Why it is right. After each trip, `l = Σ exp(s - m)` and `o = Σ exp(s - m) v` over the keys so far, since
`exp(s - m) exp(m - n) = exp(s - n)`. That holds for real numbers, so floats need `reassociate`. As to masks:

- `m` starts at the lowest finite float, not at -inf. A tile that is all -inf thus has the weights 0, and not NaN.
- The largest score has the weight 1. So `l` ends as 0 just if all the scores are -inf, and then the row is given what
  the original gives: NaN, or for a safe softmax, `Σ 0 v`.
- A score that is NaN or +inf has the weight NaN, which stays in both sums.

The body is again two products with ops between them, which `attention` goes on to tile along the queries.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import nan
from typing import cast

from pyopt import ir
from pyopt.dialects import linalg, math, tensor
from pyopt.dialects.arith import MaxNumF
from pyopt.ir import MixedIndex, Op, Value
from pyopt.lowering.cpu.options import Targeted
from pyopt.lowering.cpu.tensors.softmax_matching import LOWEST, Reshape, Softmax, is_row_sum, match_softmax
from pyopt.manager import option
from pyopt.rewrite import Patterns, apply_greedily
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit import Emitter, Range, compare, constant, emit, loops_carrying, select, tile_size
from pyopt.rewrite.emit.arithmetic import emit_size, sizes_of
from pyopt.rewrite.emit.structured import dims, elementwise, generic, mapped
from pyopt.rewrite.emit.tensors import Tensor, as_shape, empty, filled, replacing, reshape, slice_along
from pyopt.transforms.linalg.interface import Box, emit_result_box, slice_box, tiling_of
from pyopt.transforms.linalg.matching.contractions import factors_of, infer_contraction_dims
from pyopt.transforms.linalg.matching.regular import domain_of, is_plain, kept_loops
from pyopt.transforms.linalg.matching.subscripts import linear_subscripts

_FEWEST_TILES = 4
"""With no more, whole rows of scores still fit the cache, and rescaling would only cost time."""
_DEEPEST = 24
"""How many producers, one behind the other, are fused into the loop."""


class LinalgOnlineSoftmax(Targeted, name="linalg-online-softmax"):
    """Compute a softmax on tensors, its scores and its product with the values, a tile of keys at a time."""

    changes_rounding = True
    tile_size: int = option(default=512, help="The most keys in a tile. Up to four times as many are left whole.")

    def run(self, op: Op) -> None:
        if self.tile_size < 1:
            raise ir.Error(f"a tile must have at least 1 key, not {self.tile_size}")
        pool, is_changed = ConstantPool(op), False
        if not self.reassociate:
            return
        for product in op.walk(linalg.Structured):
            if attention := _Attention.of(product, _FEWEST_TILES * self.tile_size):
                with Emitter(product, pool):
                    attention.tile(self.tile_size)
                self.statistics["tiled"] += 1
                is_changed = True
        if is_changed:
            apply_greedily(op, Patterns(), fold=False, simplify_regions=False)


class _Attention:
    """A product whose factor with the number `at` is a softmax along the loop that is summed."""

    def __init__(self, product: linalg.Structured, at: int, softmax: Softmax) -> None:
        self._product, self._softmax = product, softmax
        self._weights, self._values = cast("tuple[Tensor, Tensor]", (product.inputs[at], product.inputs[1 - at]))
        self._weights_map, self._values_map = product.indexing_maps[at], product.indexing_maps[1 - at]
        users = () if softmax.is_normalized else self._weights.users
        self._sums = [op for op in users if len(op.results) == 1 and is_row_sum(op.results[0], self._weights)]
        """The denominators, of a program that divides after the product."""

    @staticmethod
    def of(op: linalg.Structured, most_left_whole: int) -> _Attention | None:
        if not op.results or len(op.inputs) != 2 or not (factors := factors_of(op)) or any(f.casts for f in factors):
            return None
        found, maps = infer_contraction_dims(op), op.indexing_maps
        if len(found.k) != 1 or op.loop_ranges[found.k[0]] in range(most_left_whole + 1) or not is_plain(op):
            return None
        is_simple = found.is_proper and all(map.is_projected_permutation for map in maps)
        if is_simple and factors[0].operand != factors[1].operand:
            for at in (0, 1):
                if maps[at].positions[-1] == found.k[0] and (softmax := match_softmax(op.inputs[at])):
                    attention = _Attention(op, at, softmax)
                    return attention if attention._can_replace_all() else None
        return None

    def _can_replace_all(self) -> bool:
        """Whether only the product and the sums need the scores, and nothing needs the sums before the product."""
        product = self._product
        reached = [self._softmax.scores]
        for value in reached:
            for op in value.users:
                if op is not product and op not in self._sums:
                    is_known = isinstance(op, linalg.Structured | linalg.Softmax | Reshape)
                    if not is_known or op.block is not product.block:
                        return False
                    reached += [result for result in op.results if result not in reached]
        users = [user for op in self._sums for user in op.results[0].users]
        return all(user.block is product.block and product.is_before(user) for user in users)

    def tile(self, step: int) -> None:
        product, softmax = self._product, self._softmax
        domain, element = list(map(emit_size, domain_of(product))), self._weights.type.element
        *rows, keys = (domain[cast(int, loop)] for loop in self._weights_map.positions)
        sizes, zero = sizes_of(product.outputs[0]), constant(0, element)
        inits = filled(rows, constant(LOWEST[element], element)), filled(rows, zero), filled(sizes, zero)

        end = keys
        if isinstance(keys, int):  # a remainder is peeled, so that sizes stay static, unless a divisor is near
            step = next((size for size in range(step, step * 3 // 4, -1) if keys % size == 0), step)
            end = keys - keys % step
        carried = loops_carrying(
            [Range(0, end, step)], inits, lambda at, olds: self._add_tile(at[0], tile_size(end, at[0], step), *olds)
        )
        _, total, weighted = carried if end == keys else self._add_tile(end, keys - end, *carried)

        blank = zero if softmax.is_safe else constant(nan, element)
        blank = blank if isinstance(keys, int) else select(compare("eq", keys, 0), zero, blank)

        def finish(weighted: Value, total: Value, init: Value) -> Value:
            share = weighted / total if softmax.is_normalized else weighted
            return init + select(compare("oeq", total, 0), weighted + blank, share)

        result = mapped(sizes, finish, [self._whole(weighted), self._by_row(total), self._whole(product.outputs[0])])
        for op in self._sums:
            patched = elementwise(lambda total: select(compare("oeq", total, 0), blank, total), total)
            op.replace_with([_shaped_like(patched, op.results[0])])
        product.replace_with([as_shape(result, cast(Tensor, product.results[0]).type.shape)])

    def _add_tile(
        self, start: MixedIndex, size: MixedIndex, top: Tensor, total: Tensor, weighted: Tensor
    ) -> list[Value]:
        """One trip of the loop."""
        rows, element = sizes_of(top), top.type.element
        zero, lowest = constant(0, element), constant(LOWEST[element], element)
        scores = _Slicer(start, size).along(self._softmax.scores, self._softmax.scores.type.rank - 1)
        scores, whole = reshape(scores, [*rows, size]), dims(len(rows) + 1)
        (new_top,) = generic(_larger, [(scores, whole)], [(filled(rows, lowest), whole[:-1])])
        (new_top,) = generic(_larger, [self._whole(top)], [self._whole(new_top)])
        weights = mapped([*rows, size], _exp_of_difference, [(scores, whole), (new_top, whole[:-1])])
        (new_total,) = generic(lambda a, b: b + a, [(weights, whole)], [(filled(rows, zero), whole[:-1])])
        key_dim = self._values_map.positions.index(self._weights_map.positions[-1])
        values = slice_along(self._values, key_dim, start, size)
        ins = [(weights, self._weights_map.results), (values, self._values_map.results)]
        zeros = filled(sizes_of(weighted), zero), self._product.indexing_maps[-1].results
        (new_weighted,) = generic(lambda a, b, c: c + a * b, ins, [zeros])

        scale = elementwise(_exp_of_difference, top, new_top)
        (total,) = generic(_rescaled, [self._whole(new_total), self._whole(scale)], [self._whole(total)])
        (weighted,) = generic(_rescaled, [self._whole(new_weighted), self._by_row(scale)], [self._whole(weighted)])
        (top,) = generic(_larger, [self._whole(new_top)], [self._whole(top)])  # in place, as the others are
        return [top, total, weighted]

    @staticmethod
    def _whole(operand: Tensor) -> tuple[Tensor, Sequence[ir.AffineExpr]]:
        return operand, dims(operand.type.rank)

    def _by_row(self, operand: Tensor) -> tuple[Tensor, Sequence[ir.AffineExpr]]:
        """Reads a number for each query, in loops over the product's result."""
        written = self._product.indexing_maps[-1].positions
        return operand, [ir.AffineDim(written.index(loop)) for loop in self._weights_map.positions[:-1]]


def _exp_of_difference(a: Value, b: Value) -> Value:
    return emit(math.Exp(a - b))


def _larger(new: Value, old: Value) -> Value:
    return emit(MaxNumF(old, new))


def _rescaled(new: Value, scale: Value, old: Value) -> Value:
    return scale * old + new


def _shaped_like(source: Tensor, model: Tensor) -> Tensor:
    return as_shape(reshape(source, sizes_of(model)), model.type.shape)


class _Slicer:
    """Computes a tile of keys of the scores. It fuses their producers, through reshapes, as far as the product."""

    def __init__(self, start: MixedIndex, size: MixedIndex) -> None:
        self._start, self._size = start, size
        self._made: dict[tuple[Value, int], Tensor] = {}

    def along(self, whole: Tensor, dim: int, depth: int = 0) -> Tensor:
        if (whole, dim) not in self._made:
            self._made[whole, dim] = self._compute(whole, dim, depth)
        return self._made[whole, dim]

    def _compute(self, whole: Tensor, dim: int, depth: int) -> Tensor:
        op, sizes = whole.op if depth < _DEEPEST else None, replacing(sizes_of(whole), dim, self._size)
        box = Box(tuple(replacing([0] * len(sizes), dim, self._start)), tuple(sizes))
        if isinstance(op, Reshape) and (source_dim := _source_dim(op, dim)) is not None:
            return reshape(self.along(op.source, source_dim, depth + 1), sizes)
        if isinstance(op, tensor.Empty):
            return empty(sizes, whole.type.element)
        if not isinstance(op, linalg.Structured) or not _is_fusable(op):
            return slice_box(whole, box)

        def operand(value: Value, box: Box) -> Value:
            cut = [dim for dim, offset in enumerate(box.offsets) if offset != 0]
            is_factor = len(kept_loops(op)) < op.num_loops and value in op.inputs
            return self.along(value, cut[0], depth + 1) if len(cut) == 1 and not is_factor else slice_box(value, box)

        return emit_result_box(whole, box, operand).results[0]


def _is_fusable(op: linalg.Structured) -> bool:
    """Whether a tile of the op takes the same keys of each operand, and all of its other dimensions."""
    shapes = map(linalg.operand_shape, op.operand_types)
    subscripts = (
        each
        for map, shape in zip(op.indexing_maps, shapes, strict=True)
        for each in zip(map.positions, shape, strict=True)
    )
    is_simple = all(loop is not None or size == 1 for loop, size in subscripts)
    can_tile = is_plain(op) and linear_subscripts(op.indexing_maps) is not None
    return is_simple and len(op.results) == 1 and can_tile and tiling_of(op).can_fuse(op, 0)


def _source_dim(op: Reshape, dim: int) -> int | None:
    """The dimension of the source that a reshape leaves as it is, to be `dim` of its result."""
    if op.source.type.rank > op.result.type.rank:
        long = [each for each in op.reassociation[dim] if op.source.type.shape[each] != 1]
        return long[0] if len(long) == 1 else None
    at, group = next((at, group) for at, group in enumerate(op.reassociation) if dim in group)
    return at if all(op.result.type.shape[each] == 1 for each in group if each != dim) else None
