"""The pipelines from loops and structured ops to the kernels of a GPU."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.lowering.gpu.buffers.placement import GPUPlaceBuffers, manages_memory
from pyopt.lowering.gpu.kernels.independence import AffineParallelize
from pyopt.lowering.gpu.kernels.launches import ConvertParallelLoopsToGPU
from pyopt.lowering.gpu.kernels.outlining import GPUKernelOutlining, GPULaunchSinkIndexComputations
from pyopt.lowering.gpu.kernels.structured import GPUGuardOverlaps, GPULinalgToParallelLoops
from pyopt.lowering.gpu.llvm.driver import ConvertGPUToNVVM, ConvertGPUToROCDL
from pyopt.lowering.gpu.matmul.contractions import GPULowerContractions
from pyopt.lowering.gpu.options import Contracting, Launching, Trusting
from pyopt.lowering.loops.passes import LowerAffine
from pyopt.manager import Pass, Pipeline
from pyopt.passes.pipelines.bufferize import uses_types
from pyopt.passes.pipelines.llvm import passes_to_buffers
from pyopt.transforms.canonicalize import Canonicalize
from pyopt.transforms.cse import CSE
from pyopt.transforms.inlining import Inline
from pyopt.transforms.scf.parallel import SCFForallToParallel


class ConvertAffineForToGPU(Trusting, Launching, Pipeline, name="convert-affine-for-to-gpu"):
    """Turn the loops of a nest that are provably parallel into a gpu.launch. The others stay sequential."""

    def passes(self, op: ir.Op) -> Sequence[Pass]:
        return [self.configured(AffineParallelize), LowerAffine(), self.configured(ConvertParallelLoopsToGPU)]


class GPUPipeline(Contracting, Launching, Trusting, Pipeline, name="gpu-pipeline"):
    """Lower tensors or buffers to host code on memrefs, and kernels in the LLVM dialect and NVVM or ROCDL."""

    def passes(self, op: ir.Op) -> Sequence[Pass]:
        # Bufferization makes no overlaps but those element for element, so only the program's own memrefs need tests.
        has_memrefs = uses_types(op, ir.MEMREF_TYPES)
        disjoint = self.assume_disjoint or not manages_memory(op)  # placing the buffers asserts it
        guards = [GPUGuardOverlaps(assume_disjoint=disjoint)] if has_memrefs else []
        return [
            Inline(),
            *passes_to_buffers(op),
            AffineParallelize(assume_disjoint=disjoint),
            LowerAffine(),
            *guards,
            self.configured(GPULowerContractions),
            GPULinalgToParallelLoops(),
            SCFForallToParallel(),
            self.configured(ConvertParallelLoopsToGPU),
            GPUPlaceBuffers(assume_disjoint=self.assume_disjoint or not has_memrefs),
            Canonicalize(),
            CSE(),
            GPULaunchSinkIndexComputations(),
            GPUKernelOutlining(),
            self.configured(ConvertGPUToNVVM if self.target == "nvptx" else ConvertGPUToROCDL),
            Canonicalize(),
        ]
