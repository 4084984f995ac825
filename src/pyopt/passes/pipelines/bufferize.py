"""The pipelines from tensors to buffers that are all freed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pyopt.analysis import get_analysis
from pyopt.bufferize.deallocation.insertion import OwnershipBasedBufferDeallocation, OwnershipOptions
from pyopt.bufferize.deallocation.lowering import ConvertBufferizationToMemRef, LowerDeallocations
from pyopt.bufferize.deallocation.marks import MarkProgramBuffers, MarkSharedResults
from pyopt.bufferize.one_shot.driver import OneShotBufferize
from pyopt.ir import FunctionLike, Op, RegionBranch, Type, Unregistered
from pyopt.ir.registry import dialect_of
from pyopt.ir.traits import Loop
from pyopt.lowering.leftovers import FRONT_END_PASSES
from pyopt.manager import Pass, Pipeline, option
from pyopt.manager.base import find_pass
from pyopt.memory.buffers.allocations import BufferLoopHoisting
from pyopt.memory.buffers.early_frees import OptimizeAllocationLiveness
from pyopt.memory.buffers.results import DropEquivalentBufferResults
from pyopt.memory.buffers.rotation import RotateLoopBuffers
from pyopt.memory.tensors.assembly import AssembleInPlace
from pyopt.memory.tensors.concats import NestConcats
from pyopt.memory.tensors.empty_tensors import EliminateEmptyTensors
from pyopt.memory.tensors.fusion import FuseForMemory
from pyopt.memory.tensors.loops import RecycleLoopBuffers
from pyopt.memory.tensors.rearrangements import FoldRearrangements
from pyopt.memory.tensors.rematerialization import RematerializeDestinations
from pyopt.memory.tensors.reuse import ReuseDeadInputs
from pyopt.memory.tensors.scheduling import ScheduleForMemory
from pyopt.memory.tensors.splitting import SplitAtPeak
from pyopt.memory.tensors.stencils import DoubleBufferStencils
from pyopt.transforms.canonicalize import Canonicalize
from pyopt.transforms.linalg.forms.decomposition import LinalgDecomposePacks
from pyopt.transforms.linalg.forms.from_elementwise import ConvertElementwiseToLinalg
from pyopt.transforms.signatures import RecordSignatures

_COPYING_OUT = {"bufferization.materialize_in_destination", "tensor.parallel_insert_slice"}


class BufferizePipeline(Pipeline, name="bufferize-pipeline"):
    """Turn tensors into as few buffers and copies as can be, all freed, with identity layouts in function types."""

    split_at_peak: bool = option(default=True, help="Split convolutions for a lower peak, though they may run slower.")

    def passes(self, op: Op) -> Iterator[Pass]:
        yield from passes_to_linalg(op)
        kinds = {type(nested) for nested in op.walk()}
        copies_out = any(kind.name in _COPYING_OUT for kind in kinds)
        has_packs = any(kind.name in ("linalg.pack", "linalg.unpack") for kind in kinds)
        has_loops = any(issubclass(kind, RegionBranch) and Loop in kind.traits for kind in kinds)
        yield from [
            RecordSignatures(),
            MarkProgramBuffers(),
            ConvertElementwiseToLinalg(reuse_operands=False),  # an operand may be an argument
            Canonicalize(),
            FoldRearrangements(),
            *([LinalgDecomposePacks(), Canonicalize()] if has_packs else []),  # now, or their transposes would fold
            FuseForMemory(),
            RematerializeDestinations(),
            NestConcats(),
            ScheduleForMemory(),
            *([DoubleBufferStencils()] if has_loops else []),
            RecycleLoopBuffers(),
            ReuseDeadInputs(),
            *([SplitAtPeak()] if self.split_at_peak else []),
            AssembleInPlace(),
            # For `insert_slice`, the last pass has weighed the cost. Eliminating more there adds copies to stencils.
            *([EliminateEmptyTensors()] if copies_out else []),
            OneShotBufferize(
                bufferize_function_boundaries=True,
                allow_return_allocs_from_loops=True,
                function_boundary_type_conversion="identity-layout-map",
                precise_analysis=True,
            ),
            Canonicalize(),  # shows that a loop's result is the buffer that it started with
            DropEquivalentBufferResults(),
            Canonicalize(),
            OwnershipBasedBufferDeallocation(lower_certain=True),
            ConvertBufferizationToMemRef(),
            OptimizeAllocationLiveness(),
            RotateLoopBuffers(),
            BufferLoopHoisting(),
            *([Canonicalize()] if has_loops else []),  # drops the ownership flags that those two have made constant
        ]


def passes_to_linalg(root: Op) -> list[Pass]:
    """The passes that remove the dialects which frameworks export, where `root` has any."""
    dialects = {dialect_of(op.name) for op in root.walk() if not isinstance(op, Unregistered)}
    flags = dict.fromkeys(FRONT_END_PASSES[dialect] for dialect in sorted(dialects & FRONT_END_PASSES.keys()))
    # JAX makes a function of each call of its library, and sizes and broadcasts must be seen across those.
    inline: list[Pass] = [find_pass("inline")(default_pipeline="")] if "stablehlo" in dialects else []
    return [*inline, *(find_pass(flag)() for flag in flags)]


def lower_front_ends(root: Op) -> None:
    for step in passes_to_linalg(root):
        step.run(root)


def uses_types(root: Op, kinds: tuple[type[Type], ...]) -> bool:
    return any(isinstance(type, kinds) for type in get_analysis(_types_within, root))


def _types_within(root: Op) -> set[Type]:
    types: set[Type] = set()
    for op in root.walk():
        types.update(op.operand_types, op.result_types)
        if isinstance(op, FunctionLike):
            types.update(op.signature.inputs, op.signature.results)
    return types


class BufferDeallocationPipeline(OwnershipOptions, Pipeline, name="buffer-deallocation-pipeline"):
    """Free every buffer exactly once, with memref.dealloc."""

    def passes(self, op: Op) -> Sequence[Pass]:
        insertion = OwnershipBasedBufferDeallocation(
            private_function_dynamic_ownership=self.private_function_dynamic_ownership, lower_certain=True
        )
        return [MarkSharedResults(), insertion, LowerDeallocations()]
