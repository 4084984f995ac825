"""The pipeline from tensors to buffers."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.ir import MEMREF_TYPES, CallLike, FunctionLike, Op, RegionBranch, Type
from pyopt.ir.traits import Loop
from pyopt.manager import Pass, Pipeline, option
from pyopt.passes import buffers, memory
from pyopt.passes.bufferization import OneShotBufferize
from pyopt.passes.cleanup import Canonicalize
from pyopt.passes.empty_tensors import EliminateEmptyTensors
from pyopt.passes.lowering import ConvertElementwiseToLinalg
from pyopt.passes.signatures import RecordSignatures

__all__ = ["BufferizePipeline"]

_ASSEMBLING = {"tensor.concat", "tensor.pad", "tensor.insert_slice"}
_WINDOWED = ("linalg.conv_", "linalg.depthwise_conv_", "linalg.pooling_")
_COPYING_OUT = {"bufferization.materialize_in_destination", "tensor.parallel_insert_slice"}


class BufferizePipeline(Pipeline, name="bufferize-pipeline"):
    """Turn tensors into as few buffers and copies as can be, all freed, with identity layouts in function types."""

    split_at_peak: bool = option(default=True, help="Split convolutions for a lower peak, though they may run slower.")

    def passes(self, op: Op) -> Sequence[Pass]:
        # The IR is verified after every pass, so one that has nothing to work on is left out.
        kinds = {type(nested) for nested in op.walk()}
        names = {kind.name for kind in kinds}
        has_loops = any(issubclass(kind, RegionBranch) and Loop in kind.traits for kind in kinds)
        has_calls = any(issubclass(kind, CallLike) for kind in kinds)
        splits = self.split_at_peak and any(name.startswith(_WINDOWED) for name in names)
        return [
            RecordSignatures(),
            *([buffers.MarkProgramBuffers()] if uses_types(op, MEMREF_TYPES) else []),
            ConvertElementwiseToLinalg(reuse_operands=False),  # an operand may be an argument
            Canonicalize(),
            memory.FoldRearrangements(),
            memory.FuseForMemory(),
            memory.RematerializeDestinations(),
            *[memory.NestConcats()] * ("tensor.concat" in names),
            memory.ScheduleForMemory(),
            *[memory.RecycleLoopBuffers()] * has_loops,
            memory.ReuseDeadInputs(),
            *[memory.SplitAtPeak()] * splits,
            *[memory.AssembleInPlace()] * (splits or bool(names & _ASSEMBLING)),
            *[EliminateEmptyTensors()] * bool(names & _COPYING_OUT),
            OneShotBufferize(
                bufferize_function_boundaries=True,
                allow_return_allocs_from_loops=True,
                function_boundary_type_conversion="identity-layout-map",
                precise_analysis=True,
            ),
            Canonicalize(),  # shows that a loop's result is the buffer that it started with
            *[buffers.DropEquivalentBufferResults(), Canonicalize()] * has_calls,
            buffers.OwnershipBasedBufferDeallocation(),
            buffers.ConvertBufferizationToMemRef(),
            buffers.OptimizeAllocationLiveness(),
            *[buffers.RotateLoopBuffers(), buffers.BufferLoopHoisting(), Canonicalize()] * has_loops,
        ]


def uses_types(root: Op, kinds: tuple[type[Type], ...]) -> bool:
    types: set[Type] = set()
    for op in root.walk():
        types.update(op.operand_types, op.result_types)
        if isinstance(op, FunctionLike):
            types.update(op.signature.inputs, op.signature.results)
    return any(isinstance(type, kinds) for type in types)
