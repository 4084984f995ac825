"""The passes that make loops of structured ops and transfers, and branches of loops.

Every pipeline runs them, so each imports its patterns and their dialects only if there is an op to lower.
"""

from __future__ import annotations

from typing import ClassVar, Literal, TypeAlias

from pyopt import lazy
from pyopt.ir import Op
from pyopt.lowering.leftovers import ops_of
from pyopt.manager import Pass, option

LoopKind: TypeAlias = Literal["scf", "affine", "parallel"]


class ConvertLinalgToLoops(Pass, name="convert-linalg-to-loops"):
    """Turn linalg ops on memrefs into nests of `scf.for`."""

    _kind: ClassVar[LoopKind] = "scf"

    def run(self, op: Op) -> None:
        if ops := ops_of("linalg", op):
            with lazy.importing():
                from pyopt.lowering.loops.linalg_to_loops import convert_linalg_to_loops

            convert_linalg_to_loops(op, self._kind, ops)


class ConvertLinalgToAffineLoops(ConvertLinalgToLoops, name="convert-linalg-to-affine-loops"):
    """Turn linalg ops on memrefs into nests of `affine.for`, or of `scf.for` where a size is no affine symbol."""

    _kind = "affine"


class ConvertLinalgToParallelLoops(ConvertLinalgToLoops, name="convert-linalg-to-parallel-loops"):
    """Turn linalg ops on memrefs into `scf.parallel`, with `scf.for` for reductions."""

    _kind = "parallel"


class LowerAffine(Pass, name="lower-affine"):
    """Turn affine ops into those of scf, arith, memref and vector."""

    def run(self, op: Op) -> None:
        if ops_of("affine", op):
            with lazy.importing():
                from pyopt.lowering.loops.affine import lower_affine

            lower_affine(op)


class ConvertVectorToSCF(Pass, name="convert-vector-to-scf"):
    """Turn transfers on memrefs into loads and stores of rows or elements, with `scf` where bounds or size need it."""

    full_unroll: bool = option(default=False, help="Unroll over the rows of even a large vector.")

    def run(self, op: Op) -> None:
        if ops_of("vector", op):
            with lazy.importing():
                from pyopt.lowering.vector.transfers import lower_transfers

            lower_transfers(op, full_unroll=self.full_unroll)


class ConvertSCFToCF(Pass, name="convert-scf-to-cf"):
    """Turn structured control flow into blocks and branches."""

    def run(self, op: Op) -> None:
        if ops_of("scf", op):
            with lazy.importing():
                from pyopt.lowering.loops.scf_to_cf import convert_scf_to_cf

            convert_scf_to_cf(op)
