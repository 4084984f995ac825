"""The pipeline that makes fast code for a CPU."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.ir import Op
from pyopt.lowering.cpu.fusion import LinalgTileAndFuse
from pyopt.lowering.cpu.options import RecordTarget, Targeted
from pyopt.lowering.cpu.outlining import OutlineDeepLoops, OutlineKernels, OutlineParallelLoops
from pyopt.lowering.cpu.products.attention import LinalgTileAttention
from pyopt.lowering.cpu.products.contractions import LinalgTileContractions
from pyopt.lowering.cpu.products.packed import LinalgLowerPackedContractions
from pyopt.lowering.cpu.softmax import LinalgDecomposeSoftmax
from pyopt.lowering.cpu.tensors.online_softmax import LinalgOnlineSoftmax
from pyopt.lowering.cpu.tensors.packing import LinalgPackFactors
from pyopt.lowering.cpu.tensors.sums import LinalgWidenSums
from pyopt.lowering.cpu.vectorize import LinalgVectorize
from pyopt.lowering.loops.overlap_guards import LinalgGuardOverlaps
from pyopt.manager import Pass, Pipeline, option
from pyopt.memory.tensors.rearrangements import FoldRearrangements
from pyopt.passes.pipelines.bufferize import passes_to_linalg, uses_types
from pyopt.passes.pipelines.llvm import passes_from_buffers, passes_to_buffers
from pyopt.target import find_target
from pyopt.transforms.canonicalize import Canonicalize
from pyopt.transforms.math.polynomials import MathPolynomialApproximation


class CPUPipeline(Targeted, Pipeline, name="cpu-pipeline"):
    """Lower any level to the LLVM dialect alone, with fusion, tiling and vectorization."""

    approximate: bool = option(default=True, help="Use inline polynomials for exp, log, tanh and erf.")
    parallel: bool = option(default=True, help="Prepare large parallel loops for the native engine's threads.")

    def passes(self, op: Op) -> Sequence[Pass]:
        return [
            *self.passes_on_tensors(op),
            *passes_to_buffers(op),
            *self.passes_on_buffers(op),
            *passes_from_buffers(),
        ]

    def passes_on_tensors(self, op: Op) -> list[Pass]:
        """The passes that precede bufferization of `op`."""
        if not uses_types(op, ir.TENSOR_TYPES):
            return []
        tuned = map(self.configured, (LinalgWidenSums, LinalgOnlineSoftmax, LinalgPackFactors))
        return [*passes_to_linalg(op), Canonicalize(), FoldRearrangements(), *tuned]

    def passes_on_buffers(self, op: Op) -> list[Pass]:
        """The passes that follow bufferization of `op`, and precede lowering."""
        target = self.target_for(op)
        # Bufferization makes no overlaps but those element for element, so only the program's own memrefs need guards.
        guards = [LinalgGuardOverlaps()] if not self.assume_disjoint and uses_types(op, ir.MEMREF_TYPES) else []
        return [
            RecordTarget(target=target),
            LinalgDecomposeSoftmax(),
            *guards,
            LinalgTileAttention(assume_disjoint=not guards),
            LinalgLowerPackedContractions(reassociate=self.reassociate, assume_disjoint=not guards),
            LinalgTileAndFuse(assume_disjoint=True),
            OutlineKernels(),
            LinalgTileContractions(reassociate=self.reassociate, assume_disjoint=True),
            *([OutlineParallelLoops()] if self.parallel else []),
            OutlineDeepLoops(),
            LinalgVectorize(reassociate=self.reassociate, assume_disjoint=True),
            *([MathPolynomialApproximation(fma=find_target(target).has_fma)] if self.approximate else []),
        ]
