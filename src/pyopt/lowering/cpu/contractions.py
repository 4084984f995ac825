"""Recognizes contractions, convolutions included, by their payloads and strides, and sorts their loops."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import prod

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import Op
from pyopt.lowering.cpu.arrangement import build_contraction
from pyopt.lowering.cpu.gemm import LEFT, OUTPUT, RIGHT, Contraction, Groups
from pyopt.lowering.cpu.nest import StridedNest, count_of, only
from pyopt.lowering.cpu.options import Targeted
from pyopt.manager import option
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.target import Target, find_target
from pyopt.transforms.linalg.overlap import rewrite_free_ops
from pyopt.transforms.linalg.payloads import factors_of
from pyopt.transforms.linalg.regular import estimate, kept_loops

_SMALLEST_SIDE = 4
"""With fewer rows, columns or terms, packing costs more than it saves."""
_LONG_SIDE = 128
"""With so many columns and terms, two rows are enough, unless it is a convolution."""


class LinalgTileContractions(Targeted, name="linalg-tile-contractions"):
    """Turn matrix products and convolutions on memrefs into packing and a kernel of `vector.contract`."""

    panel_depth: int = option(default=1024, help="The most terms of each sum in a packed panel, which is on the stack.")

    def run(self, op: Op) -> None:
        tile_contractions(
            op,
            find_target(self.target),
            panel_depth=self.panel_depth,
            reassociate=self.reassociate,
            assume_disjoint=self.assume_disjoint,
        )


def is_matrix_product(op: linalg.Structured) -> bool:
    """Whether a regular op is a contraction that uses each element of both factors several times."""
    factors, sizes = factors_of(op), op.loop_ranges
    if factors is None or len(kept := kept_loops(op)) == op.num_loops:
        return False
    used = [{loop for result in op.indexing_maps[each.operand].results for loop in result.dims} for each in factors]
    rows, columns = sorted(prod(estimate(sizes[loop]) for loop in kept if loop not in own) for own in used)
    return rows >= _fewest_rows(op, columns, prod(estimate(n) for loop, n in enumerate(sizes) if loop not in kept))


def _fewest_rows(op: linalg.Structured, columns: int, depth: int) -> int:
    is_long = min(columns, depth) >= _LONG_SIDE and all(map.is_projected_permutation for map in op.indexing_maps)
    return 2 if is_long else _SMALLEST_SIDE


def tile_contractions(root: Op, target: Target, *, panel_depth: int, reassociate: bool, assume_disjoint: bool) -> None:
    if panel_depth < 1:
        raise ir.Error(f"the depth of a panel must be at least 1, not {panel_depth}")
    rewrite_free_ops(root, partial(_tile, target, panel_depth, reassociate), assume_disjoint)


def _tile(target: Target, panel_depth: int, reassociate: bool, op: linalg.Structured, emitter: Emitter) -> bool:
    factors, element = factors_of(op), op.yielded[0].type
    if factors is None or (isinstance(element, ir.FloatType) and not reassociate):
        return False
    nest = StridedNest(emitter, op)
    for left, right in (factors, factors[::-1]):
        operands = left.operand, right.operand, len(op.inputs)
        groups = _group(nest, operands)
        rows, columns, depth = map(count_of, groups[1:])
        if rows < _fewest_rows(op, columns, depth) or min(columns, depth) < _SMALLEST_SIDE:
            continue
        buffers, start = [nest.buffers[at] for at in operands], tuple([nest.start[at] for at in operands])
        build_contraction(
            emitter,
            Contraction(left, right, element, buffers, start, groups),
            target,
            panel_depth,
            may_copy_left=op.indexing_maps[left.operand].is_projected_permutation,
        )
        return True
    return False


def _group(nest: StridedNest, operands: Sequence[int]) -> Groups:
    groups = Groups([], [], [], only(nest.reductions, *operands))
    contiguous: int | None = 1
    for loop in reversed(only(nest.parallel, *operands)):
        if loop.strides[LEFT] == 0 and loop.strides[OUTPUT] == contiguous:
            groups.columns.insert(0, loop)
            contiguous = ir.static_product([contiguous, *ir.static_part([loop.size])])
        else:
            (groups.rows if loop.strides[RIGHT] == 0 else groups.rest).insert(0, loop)
    return groups
