"""The passes that take parallel loops and contractions to the kernels of a GPU, and their pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

from pyopt import ir
from pyopt.manager import Pass, Pipeline, option
from pyopt.passes.bufferize_pipeline import uses_types
from pyopt.passes.cleanup import CSE, Canonicalize, Inline
from pyopt.passes.lowering import LowerAffine, SCFForallToParallel
from pyopt.passes.pipelines import passes_to_buffers

__all__ = [
    "AffineParallelize",
    "ConvertAffineForToGPU",
    "ConvertGPUToNVVM",
    "ConvertGPUToROCDL",
    "ConvertParallelLoopsToGPU",
    "GPUGuardOverlaps",
    "GPUKernelOutlining",
    "GPULaunchSinkIndexComputations",
    "GPULinalgToParallelLoops",
    "GPULowerContractions",
    "GPUMapParallelLoops",
    "GPUPipeline",
    "GPUPlaceBuffers",
    "SCFParallelLoopTiling",
]


def _like(pipeline: Pass, step: type[Pass]) -> Pass:
    """A pass with those of its options that the pipeline has too."""
    return step(**{field: getattr(pipeline, field) for field in step.options if field in pipeline.options})


def _require_positive(step: Pass, *fields: str) -> None:
    for field in fields:
        value = getattr(step, field)
        if min(value if isinstance(value, tuple) else [value], default=1) < 1:
            raise ir.Error(f"the option '{step.options[field].name}' of '{step.name}' must be positive")


class _Trusting(Pass):
    assume_disjoint: bool = option(
        default=False, help="Promise that no argument of a function overlaps itself, another, or a global."
    )


class AffineParallelize(_Trusting, name="affine-parallelize"):
    """Turn each affine.for and scf.for whose iterations are provably independent into a parallel loop."""

    def run(self, op: ir.Op) -> None:
        from pyopt.lowering.gpu.kernels.independence import parallelize_loops

        parallelize_loops(op, assume_disjoint=self.assume_disjoint)


class GPUGuardOverlaps(_Trusting, name="gpu-guard-overlaps"):
    """Where the operands of a linalg op may overlap, test that at run time, and use sequential loops if they do."""

    def run(self, op: ir.Op) -> None:
        from pyopt.lowering.loops.overlap_guards import guard_overlaps

        guard_overlaps(op, op.walk(), disjoint_arguments=self.assume_disjoint)


class GPULinalgToParallelLoops(Pass, name="gpu-linalg-to-parallel-loops"):
    """Turn each linalg op on memrefs, and each strided copy, into one scf.parallel with its reductions inside."""

    def run(self, op: ir.Op) -> None:
        from pyopt.lowering.gpu.kernels.structured import expose_parallelism

        expose_parallelism(op)


class SCFParallelLoopTiling(Pass, name="scf-parallel-loop-tiling"):
    """Split each innermost scf.parallel into a loop over tiles and a loop within one."""

    parallel_loop_tile_sizes: tuple[int, ...] = option(default=(), help="In iterations; those not given are 1.")
    no_min_max_bounds: bool = option(default=False, help="Keep the last tile whole, and guard its body.")

    def run(self, op: ir.Op) -> None:
        from pyopt.lowering.gpu.kernels.loops import tile_parallel_loops

        _require_positive(self, "parallel_loop_tile_sizes")
        tile_parallel_loops(op, self.parallel_loop_tile_sizes, guard=self.no_min_max_bounds)


class GPUMapParallelLoops(Pass, name="gpu-map-parallel-loops"):
    """Give each outermost scf.parallel to blocks, and the next within it to threads, by a mapping attribute."""

    mapping_policy: Literal["outermost-first", "innermost-first"] = option(
        default="outermost-first", help="Which dimension goes to x."
    )

    def run(self, op: ir.Op) -> None:
        from pyopt.lowering.gpu.kernels.mappings import map_parallel_loops

        map_parallel_loops(op, innermost_first=self.mapping_policy == "innermost-first")


class _Launching(Pass):
    block_size: int = option(default=256, help="Threads in a block, where no mapping says.")
    grid_stride: bool = option(default=False, help="Bound the grid and loop over the rest, in place of a guard.")
    max_blocks: int = option(default=1024, help="With grid-stride, the most blocks along an axis.")


class ConvertParallelLoopsToGPU(_Launching, name="convert-parallel-loops-to-gpu"):
    """Turn each outermost scf.parallel into a gpu.launch, by its mapping or with one thread for each iteration."""

    def run(self, op: ir.Op) -> None:
        from pyopt.lowering.gpu.kernels.launches import convert_parallel_loops

        _require_positive(self, "block_size", "max_blocks")
        convert_parallel_loops(op, block_size=self.block_size, max_blocks=self.max_blocks if self.grid_stride else None)


class ConvertAffineForToGPU(_Trusting, _Launching, Pipeline, name="convert-affine-for-to-gpu"):
    """Turn the loops of a nest that are provably parallel into a gpu.launch. The others stay sequential."""

    def passes(self, op: ir.Op) -> Sequence[Pass]:
        return [_like(self, AffineParallelize), LowerAffine(), _like(self, ConvertParallelLoopsToGPU)]


class GPUPlaceBuffers(_Trusting, name="gpu-place-buffers"):
    """Keep the buffers that launches use on the device, and move the host's float arithmetic there too."""

    def run(self, op: ir.Op) -> None:
        from pyopt.lowering.gpu.buffers.placement import place_buffers

        place_buffers(op, assume_disjoint=self.assume_disjoint)


class GPULaunchSinkIndexComputations(Pass, name="gpu-launch-sink-index-computations"):
    """Copy constants and sizes into each gpu.launch, so that they do not become arguments of its kernel."""

    def run(self, op: ir.Op) -> None:
        from pyopt.lowering.gpu.kernels.outlining import sink_index_computations

        sink_index_computations(op)


class GPUKernelOutlining(Pass, name="gpu-kernel-outlining"):
    """Turn each gpu.launch into a gpu.func in a gpu.module, and a gpu.launch_func."""

    def run(self, op: ir.Op) -> None:
        from pyopt.lowering.gpu.kernels.outlining import outline_kernels

        outline_kernels(op)


class _ForChip(Pass):
    chip: str | None = option(default=None, help="By default sm_90 or gfx942.")


class _ConvertKernels(_ForChip):
    vendor: ClassVar[Literal["nvptx", "amdgpu"]]

    def run(self, op: ir.Op) -> None:
        from pyopt.lowering.gpu.devices import find_device
        from pyopt.lowering.gpu.llvm.driver import lower_kernels

        lower_kernels(op, find_device(self.vendor, self.chip))


class ConvertGPUToNVVM(_ConvertKernels, name="convert-gpu-to-nvvm"):
    """Lower each gpu.module to the LLVM and NVVM dialects, and check its launches against the chip's limits."""

    vendor = "nvptx"


class ConvertGPUToROCDL(_ConvertKernels, name="convert-gpu-to-rocdl"):
    """Lower each gpu.module to the LLVM and ROCDL dialects, and check its launches against the chip's limits."""

    vendor = "amdgpu"


class _Contracting(_ForChip):
    target: Literal["nvptx", "amdgpu"] = option(default="nvptx", help="The vendor's instruction set.")
    pad: bool = option(default=True, help="Pad a matrix product with zeros to fit the matrix instruction.")
    double_buffer: bool = option(default=False, help="Load a product's next tiles while the current ones are used.")
    remarks: bool = option(default=True, help="Say which route each matrix product takes, and why.")


class GPULowerContractions(_Contracting, name="gpu-lower-contractions"):
    """Turn matrix products on memrefs into launches that use the matrix instruction, or else into loops of FMAs."""

    def run(self, op: ir.Op) -> None:
        from pyopt.lowering.gpu.devices import find_device
        from pyopt.lowering.gpu.matmul.contractions import lower_contractions

        device = find_device(self.target, self.chip)
        lower_contractions(op, device, pad=self.pad, double_buffer=self.double_buffer, remarks=self.remarks)


class GPUPipeline(_Contracting, _Launching, _Trusting, Pipeline, name="gpu-pipeline"):
    """Lower tensors or buffers to host code on memrefs, and kernels in the LLVM dialect and NVVM or ROCDL."""

    def passes(self, op: ir.Op) -> Sequence[Pass]:
        from pyopt.lowering.gpu.buffers.placement import manages_memory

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
            _like(self, GPULowerContractions),
            GPULinalgToParallelLoops(),
            SCFForallToParallel(),
            _like(self, ConvertParallelLoopsToGPU),
            GPUPlaceBuffers(assume_disjoint=self.assume_disjoint or not has_memrefs),
            Canonicalize(),
            CSE(),
            GPULaunchSinkIndexComputations(),
            GPUKernelOutlining(),
            _like(self, ConvertGPUToNVVM if self.target == "nvptx" else ConvertGPUToROCDL),
            Canonicalize(),
        ]
