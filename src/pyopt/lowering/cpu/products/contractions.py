"""Chooses the contractions, convolutions included, that are worth a GEMM kernel, and sorts their loops for it."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import partial
from math import prod

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import Op
from pyopt.lowering.cpu.nest import StridedNest, count_of, only
from pyopt.lowering.cpu.options import Targeted
from pyopt.lowering.cpu.products.arrangement import build_contraction
from pyopt.lowering.cpu.products.gemm import LARGEST_CACHED
from pyopt.lowering.cpu.products.normal_form import LEFT, OUTPUT, RIGHT, Contraction, Groups
from pyopt.manager import option
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.target import Target
from pyopt.transforms.linalg.common.overlap import is_free, rewrite_free_ops
from pyopt.transforms.linalg.matching.contractions import WIDE_SUMS, factors_of, infer_contraction_dims
from pyopt.transforms.linalg.matching.regular import estimate, is_regular
from pyopt.transforms.linalg.tiling import tile

_SMALLEST_SIDE = 4
"""With fewer rows, columns or terms, packing costs more than it saves."""
_LONG_SIDE = 128
"""With so many columns and terms, two rows are enough, unless it is a convolution."""
_STREAMED_ROWS = 4
"""A product of one row is left to the vectorizer so many terms at a time. It sums them in registers, and thus reads
as many rows of the matrix at once, which the hardware fetches side by side."""


class LinalgTileContractions(Targeted, name="linalg-tile-contractions"):
    """Turn matrix products and convolutions on memrefs into packing and a kernel of `vector.contract`."""

    panel_depth: int = option(default=1024, help="The most terms of each sum in a packed panel, which is on the stack.")

    def run(self, op: Op) -> None:
        if self.panel_depth < 1:
            raise ir.Error(f"the depth of a panel must be at least 1, not {self.panel_depth}")
        rewrite_free_ops(op, partial(self._tile, self.tune(op)), self.assume_disjoint)
        for each in op.walk(linalg.Structured):
            if (depth := _depth_of_row_product(each)) is not None and is_free(each, self.assume_disjoint):
                tile(each, [*[0] * depth, _STREAMED_ROWS], assume_disjoint=True)

    def _tile(self, target: Target, op: linalg.Structured, _: Emitter) -> bool:
        factors = factors_of(op)
        if factors is None or (isinstance(op.yielded[0].type, ir.FloatType) and not self.reassociate):
            return False
        nest = StridedNest(op)
        for left, right in (factors, factors[::-1]):
            operands = left.operand, right.operand, len(op.inputs)
            groups = _group(nest, operands)
            rows, columns, depth = map(count_of, groups[1:])
            if rows < _fewest_rows(op, columns, depth) or min(columns, depth) < _SMALLEST_SIDE:
                continue
            memories, start = [op.operands[at] for at in operands], tuple([nest.start[at] for at in operands])
            contraction = Contraction.emit((left, right), memories, start, groups)
            if not is_regular(contraction.op):  # sizes from the other operands have shown the output to overlap itself
                contraction.op.erase()
                return False
            may_copy_left = op.indexing_maps[left.operand].is_projected_permutation
            build_contraction(contraction, target, self.panel_depth, may_copy_left=may_copy_left)
            return True
        return False


def _depth_of_row_product(op: linalg.Structured) -> int | None:
    """The loop k, if the op multiplies one row by a matrix that comes from memory and is contiguous along n."""
    factors = factors_of(op)
    if op.results or factors is None:
        return None
    for left, right in (factors, factors[::-1]):
        dims = infer_contraction_dims(op, left.operand, right.operand)
        m, n, k = (prod(estimate(op.loop_ranges[loop]) for loop in group) for group in (dims.m, dims.n, dims.k))
        is_large = n >= _LONG_SIDE and n * k > LARGEST_CACHED
        if m == len(dims.k) == 1 and is_large and op.indexing_maps[right.operand].positions[-1] in dims.n:
            return dims.k[0]
    return None


def is_matrix_product(op: linalg.Structured, sums: Container[ir.Type] = WIDE_SUMS) -> bool:
    """Whether a regular op is a contraction that uses each element of both factors several times."""
    if (factors := factors_of(op, sums)) is None:
        return False
    dims = infer_contraction_dims(op, factors[0].operand, factors[1].operand)
    m, n, k = (prod(estimate(op.loop_ranges[loop]) for loop in group) for group in (dims.m, dims.n, dims.k))
    return k >= _SMALLEST_SIDE and min(m, n) >= _fewest_rows(op, max(m, n), k)


def _fewest_rows(op: linalg.Structured, columns: int, depth: int) -> int:
    is_long = min(columns, depth) >= _LONG_SIDE and all(map.is_projected_permutation for map in op.indexing_maps)
    return 2 if is_long else _SMALLEST_SIDE


def _group(nest: StridedNest, operands: Sequence[int]) -> Groups:
    """Sorts the coalesced loops for the kernel, by their strides. A loop of n with gaps in the output is no column."""
    groups = Groups([], [], [], only(nest.reductions, *operands))
    contiguous: int | None = 1
    for loop in reversed(only(nest.parallel, *operands)):
        if loop.strides[LEFT] == 0 and loop.strides[OUTPUT] == contiguous:
            groups.columns.insert(0, loop)
            contiguous = ir.static_product([contiguous, *ir.static_part([loop.size])])
        else:
            (groups.rows if loop.strides[RIGHT] == 0 else groups.batch).insert(0, loop)
    return groups
