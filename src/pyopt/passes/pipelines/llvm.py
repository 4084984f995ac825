"""The pipeline from any level to the LLVM dialect."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.bufferize.deallocation.lowering import ConvertBufferizationToMemRef
from pyopt.dialects import bufferization, memref
from pyopt.lowering.expansions import ExpandPluginOps
from pyopt.lowering.leftovers import ops_of
from pyopt.lowering.llvm.passes import ConvertToLLVM, ReconcileUnrealizedCasts
from pyopt.lowering.loops.passes import ConvertLinalgToLoops, ConvertSCFToCF, ConvertVectorToSCF, LowerAffine
from pyopt.manager import Pass, Pipeline
from pyopt.passes.pipelines.bufferize import BufferizePipeline, uses_types
from pyopt.transforms.canonicalize import Canonicalize
from pyopt.transforms.housekeeping import EraseSchedule
from pyopt.transforms.signatures import RecordSignatures


class LowerToLLVMPipeline(Pipeline, name="lower-to-llvm-pipeline"):
    """Lower any level to the LLVM dialect alone, by plain loops. Tensors are bufferized first."""

    def passes(self, op: ir.Op) -> Sequence[Pass]:
        return [*passes_to_buffers(op), *passes_from_buffers()]


class LowerBuffersToLLVM(Pipeline, name="test-lower-to-llvm"):
    """As MLIR's tests do: lower code on buffers to the LLVM dialect, and leave what cannot be lowered."""

    def passes(self, op: ir.Op) -> Sequence[Pass]:
        return [*passes_from_buffers()[:-1], ConvertToLLVM(), ReconcileUnrealizedCasts()]


def passes_to_buffers(op: ir.Op) -> list[Pass]:
    bufferize = BufferizePipeline(split_at_peak=False)  # the thin parts of a convolution are slow
    is_unfinished = uses_types(op, ir.TENSOR_TYPES) or _awaits_deallocation(op)
    start: list[Pass] = [bufferize] if is_unfinished else [RecordSignatures(), Canonicalize()]
    start += [EraseSchedule()] if ops_of("transform", op) else []
    return [*start, ConvertBufferizationToMemRef(), ExpandPluginOps()]


def _awaits_deallocation(root: ir.Op) -> bool:
    """Whether the code is as One-Shot Bufferize leaves it: with aligned allocations, and not one free."""

    ops = list(root.walk())
    allocates = any(isinstance(op, memref.Alloc) and op.alignment for op in ops)
    return allocates and not any(isinstance(op, memref.Dealloc | bufferization.Dealloc) for op in ops)


def passes_from_buffers() -> list[Pass]:
    return [ConvertLinalgToLoops(), LowerAffine(), ConvertVectorToSCF(), ConvertSCFToCF(), ConvertToLLVM(full=True)]
