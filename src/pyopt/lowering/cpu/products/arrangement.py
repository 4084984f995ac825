"""Arranges a contraction for a kernel, so that its large operands are read in the order that they have in memory."""

from __future__ import annotations

from pyopt.lowering.cpu.nest import count_of, only
from pyopt.lowering.cpu.products.dots import build_dots
from pyopt.lowering.cpu.products.gemm import LARGEST_CACHED, build_gemm
from pyopt.lowering.cpu.products.micro_kernel import lanes_of
from pyopt.lowering.cpu.products.normal_form import LEFT, OUTPUT, RIGHT, Contraction, Groups
from pyopt.target import Target
from pyopt.transforms.linalg.matching.regular import estimate
from pyopt.transforms.linalg.promotion import promote
from pyopt.transforms.linalg.tiling import tile

_FAR = 128
"""A stride, in elements, at which the hardware no longer prefetches."""
_MANY_COLUMNS = 128
_FEW_VECTORS = 4
"""With no more vectors' worth of rows, reading the right factor costs more than multiplying by it."""
_MOST_DOTTED_ROWS = 8
_SHORTEST_DOT = 16
"""In vectors. Summing the lanes of a shorter one takes too much of the time."""
_STREAMS = 16
"""How many rows of the right factor the hardware can prefetch at once."""


def build_contraction(contraction: Contraction, target: Target, panel_depth: int, *, may_copy_left: bool) -> None:
    """Replaces the op by a kernel."""
    _, rows, columns, depth = contraction.groups
    lanes = lanes_of(contraction.element, target)
    is_thin = count_of(rows) <= _FEW_VECTORS * lanes and count_of(columns + depth) > LARGEST_CACHED
    is_wide = count_of(columns) >= _MANY_COLUMNS
    is_deep = len(depth) == 1 and depth[0].strides[:OUTPUT] == (1, 1) and count_of(depth) >= _SHORTEST_DOT * lanes
    if is_deep and count_of(rows) <= _MOST_DOTTED_ROWS:
        build_dots(contraction, target)
        return
    streams_right = is_thin and is_wide and len(depth) == 1
    if streams_right and depth[0].strides[RIGHT] == 1:
        # A small batch through a linear layer: pack the batch, and not the weights.
        contraction = _promoted(_transposed(contraction), OUTPUT)
    else:
        if may_copy_left and is_wide and (contraction.factors[LEFT].casts or estimate(depth[-1].strides[LEFT]) >= _FAR):
            # The kernel reads the left factor once for each panel, and would convert it or cross it against the grain.
            contraction = _promoted(contraction, LEFT)
        if streams_right:
            # In bands of k, the right factor is swept along its rows and not down its columns.
            sizes = [*[0] * (contraction.op.num_loops - 1), _STREAMS]
            contraction = contraction.reread(tile(contraction.op, sizes, assume_disjoint=True).op)
    build_gemm(contraction, target, panel_depth)


def _transposed(contraction: Contraction) -> Contraction:
    """Turns C += A B into C' += B' A', whose output must yet be made contiguous along its columns."""
    op, order = contraction.op, (RIGHT, LEFT, OUTPUT)
    batch, rows, columns, depth = (only(group, *order) for group in contraction.groups)
    memories, start = [op.operands[at] for at in order], tuple([contraction.start[at] for at in order])
    transposed = Contraction.emit(contraction.factors[::-1], memories, start, Groups(batch, columns, rows, depth))
    op.erase()
    return transposed


def _promoted(contraction: Contraction, operand: int) -> Contraction:
    """Copies one operand to a dense buffer, in the order of the groups. The copy of a factor does its casts."""
    return contraction.reread(promote(contraction.op, [operand], convert=True, on_stack=False, assume_disjoint=True).op)
