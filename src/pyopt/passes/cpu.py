"""The passes that make fast code for a CPU, and the pipeline that runs them."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.ir import Op
from pyopt.manager import Pass, Pipeline, option
from pyopt.passes.bufferize_pipeline import uses_types
from pyopt.passes.pipelines import passes_from_buffers, passes_to_buffers
from pyopt.passes.schedule import Reordering
from pyopt.target import TargetName, find_target

__all__ = [
    "CPUPipeline",
    "LinalgDecomposeSoftmax",
    "LinalgGuardOverlaps",
    "LinalgTileAndFuse",
    "LinalgTileContractions",
    "LinalgVectorize",
    "MathPolynomialApproximation",
    "OutlineKernels",
    "OutlineParallelLoops",
]


class _Targeted(Reordering):
    target: TargetName = option(default="host", help="The processor whose vector registers the code is shaped for.")
    reassociate: bool = option(default=True, help="Let sums and products of floats be regrouped, and use FMA in them.")


class LinalgDecomposeSoftmax(Pass, name="linalg-decompose-softmax"):
    """Turn `linalg.softmax` on memrefs of f32 or f64 into structured ops."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.cpu.softmax import decompose_softmax

        decompose_softmax(op)


class LinalgGuardOverlaps(Pass, name="linalg-guard-overlaps"):
    """Where the operands of a structured op may overlap, test that at run time, and use plain loops if they do."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.loops.overlap_guards import guard_overlaps

        guard_overlaps(op)


class LinalgTileAndFuse(Reordering, name="linalg-tile-and-fuse"):
    """Run consecutive structured ops on memrefs in one parallel loop over their rows, with temporaries on the stack."""

    tile_bytes: int = option(default=128 << 10, help="About how much memory one iteration touches.")
    products: bool = option(default=False, help="Fuse matrix products and convolutions too. Each tile packs anew.")

    def run(self, op: Op) -> None:
        from pyopt.lowering.cpu.fusion import tile_and_fuse

        tile_and_fuse(op, self.tile_bytes, products=self.products, assume_disjoint=self.assume_disjoint)


class LinalgTileContractions(_Targeted, name="linalg-tile-contractions"):
    """Turn matrix products and convolutions on memrefs into packing and a kernel of `vector.contract`."""

    panel_depth: int = option(default=1024, help="The most terms of each sum in a packed panel, which is on the stack.")

    def run(self, op: Op) -> None:
        from pyopt.lowering.cpu.contractions import tile_contractions

        tile_contractions(
            op,
            find_target(self.target),
            panel_depth=self.panel_depth,
            reassociate=self.reassociate,
            assume_disjoint=self.assume_disjoint,
        )


class LinalgVectorize(_Targeted, name="linalg-vectorize"):
    """Turn structured ops on memrefs into loops over vectors, merging and reordering their loops to suit."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.cpu.vectorize import vectorize

        vectorize(op, find_target(self.target), reassociate=self.reassociate, assume_disjoint=self.assume_disjoint)


class MathPolynomialApproximation(Pass, name="math-polynomial-approximation"):
    """Replace `exp`, `log`, `tanh` and `erf` on floats of up to 32 bits by inline polynomials."""

    fma: bool = option(default=True, help="Use `math.fma`, which is slow on a processor that lacks it.")

    def run(self, op: Op) -> None:
        from pyopt.transforms.math.polynomials import approximate_functions

        approximate_functions(op, fma=self.fma)


class OutlineKernels(Pass, name="outline-kernels"):
    """Move large structured ops and parallel loops into functions, one for all that are alike."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.cpu.outlining import outline_kernels

        outline_kernels(op)


class OutlineDeepLoops(Pass, name="outline-deep-loops"):
    """Cut nests of more than ten loops into functions, which LLVM optimizes much sooner."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.cpu.outlining import outline_deep_loops

        outline_deep_loops(op)


class OutlineParallelLoops(Pass, name="outline-parallel-loops"):
    """Move large `scf.parallel` loops into functions whose work the native engine divides among threads."""

    least_work: int = option(default=100_000, help="A loop that runs about fewer instructions stays where it is.")

    def run(self, op: Op) -> None:
        from pyopt.lowering.cpu.outlining import outline_parallel_loops

        outline_parallel_loops(op, self.least_work)


class CPUPipeline(_Targeted, Pipeline, name="cpu-pipeline"):
    """Lower any level to the LLVM dialect alone, with fusion, tiling and vectorization."""

    approximate: bool = option(default=True, help="Use inline polynomials for exp, log, tanh and erf.")
    parallel: bool = option(default=True, help="Prepare large parallel loops for the native engine's threads.")

    def passes(self, op: Op) -> Sequence[Pass]:
        # Bufferization makes no overlaps but those element for element, so only the program's own memrefs need guards.
        guards = [LinalgGuardOverlaps()] if not self.assume_disjoint and uses_types(op, ir.MEMREF_TYPES) else []
        return [
            *passes_to_buffers(op),
            LinalgDecomposeSoftmax(),
            *guards,
            LinalgTileAndFuse(assume_disjoint=True),
            OutlineKernels(),
            LinalgTileContractions(target=self.target, reassociate=self.reassociate, assume_disjoint=True),
            *[OutlineParallelLoops()] * self.parallel,
            OutlineDeepLoops(),
            LinalgVectorize(target=self.target, reassociate=self.reassociate, assume_disjoint=True),
            *[MathPolynomialApproximation(fma=find_target(self.target).has_fma)] * self.approximate,
            *passes_from_buffers(),
        ]
