"""The single steps from which a user makes a schedule for a CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyopt.ir import Op
from pyopt.manager import Pass, option

if TYPE_CHECKING:
    from pyopt.transforms.linalg.selection import Selection

__all__ = [
    "LinalgInterchange",
    "LinalgPackOperands",
    "LinalgPad",
    "LinalgTile",
    "LinalgVectorizeTiles",
    "SCFForLoopPeeling",
    "SCFLoopUnroll",
]


class Reordering(Pass):
    assume_disjoint: bool = option(
        default=False, help="Take it that an output overlaps no other operand, except element for element."
    )


class _Step(Reordering):
    ops: tuple[str, ...] = option(default=(), help="Only the ops of these names, such as `linalg.matmul`.")

    def _select(self, root: Op) -> Selection:
        from pyopt.transforms.linalg.selection import Selection

        return Selection(self.name, root, self.ops, self.assume_disjoint)


class LinalgTile(_Step, name="linalg-tile"):
    """Cut structured ops on memrefs into loops around smaller ones."""

    tile_sizes: tuple[int, ...] = option(default=(), help="One for each loop; 0, or none, leaves a loop whole.")
    interchange: tuple[int, ...] = option(default=(), help="The order of the new loops, outermost first.")

    def run(self, op: Op) -> None:
        from pyopt.transforms.linalg.tiling import tile_ops

        tile_ops(self._select(op), self.tile_sizes, self.interchange)


class LinalgInterchange(_Step, name="linalg-interchange"):
    """Reorder the loops of structured ops on memrefs, which become `linalg.generic`."""

    order: tuple[int, ...] = option(default=(), help="The new order of the first loops, outermost first.")

    def run(self, op: Op) -> None:
        from pyopt.transforms.linalg.interchange import interchange_loops

        interchange_loops(self._select(op), self.order)


class LinalgPackOperands(_Step, name="linalg-pack-operands"):
    """Give structured ops on memrefs dense copies of some of their operands. An output is copied back."""

    operands: tuple[int, ...] = option(default=(), help="Their positions, from 0; the outputs follow the inputs.")
    permutation: tuple[int, ...] = option(default=(), help="The order of an operand's first dimensions in its copy.")

    def run(self, op: Op) -> None:
        from pyopt.transforms.linalg.packing import pack_operands

        pack_operands(self._select(op), self.operands, self.permutation)


class LinalgPad(_Step, name="linalg-pad"):
    """Round up the loops of structured ops on memrefs, which then run on padded copies of their operands."""

    multiples: tuple[int, ...] = option(default=(), help="One for each loop; 0, or none, leaves a loop as it is.")

    def run(self, op: Op) -> None:
        from pyopt.transforms.linalg.padding import pad_ops

        pad_ops(self._select(op), self.multiples)


class LinalgVectorizeTiles(_Step, name="linalg-vectorize-tiles"):
    """Turn small structured ops on memrefs into transfers, arithmetic, `vector.contract` and reductions."""

    most_elements: int = option(default=256, help="The size of the largest vector. Larger reductions remain loops.")
    reassociate: bool = option(default=True, help="Let sums and products of floats be regrouped, and use FMA in them.")

    def run(self, op: Op) -> None:
        from pyopt.transforms.linalg.vectorization import vectorize_tiles

        vectorize_tiles(self._select(op), self.most_elements, reassociate=self.reassociate)


class SCFForLoopPeeling(Pass, name="scf-for-loop-peeling"):
    """Move the last, partial step of each `scf.for` to a loop of its own, so that all other tiles are whole."""

    peel_front: bool = option(default=False, help="Move the first trip instead.")
    skip_partial: bool = option(default=True, help="Do not peel the loops within a trip that was moved.")

    def run(self, op: Op) -> None:
        from pyopt.transforms.scf.peeling import peel_loops

        peel_loops(op, front=self.peel_front, skip_partial=self.skip_partial)


class SCFLoopUnroll(Pass, name="scf-loop-unroll"):
    """Unroll each innermost `scf.for` that has a constant step. A second loop does the trips that are left over."""

    unroll_factor: int = option(default=4, help="How many trips become one.")

    def run(self, op: Op) -> None:
        from pyopt.transforms.scf.unrolling import unroll_loops

        unroll_loops(op, self.unroll_factor)
