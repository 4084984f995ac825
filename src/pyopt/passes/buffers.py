"""The passes that decide where the buffers of memref IR are allocated and freed."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.ir import Op
from pyopt.manager import Pass, Pipeline, option

__all__ = [
    "BufferDeallocationPipeline",
    "BufferDeallocationSimplification",
    "BufferHoisting",
    "BufferLoopHoisting",
    "BufferResultsToOutParams",
    "ConvertBufferizationToMemRef",
    "DropEquivalentBufferResults",
    "ExpandRealloc",
    "LowerDeallocations",
    "MarkProgramBuffers",
    "MarkSharedResults",
    "OptimizeAllocationLiveness",
    "OwnershipBasedBufferDeallocation",
    "PromoteBuffersToStack",
    "RotateLoopBuffers",
]

_DYNAMIC_OWNERSHIP = "Let a private function return a flag with each memref, rather than clone one that it does not own"


class MarkProgramBuffers(Pass, name="mark-program-buffers"):
    """Before bufferization, mark the program's own memrefs, so that deallocation keeps their aliasing and frees."""

    def run(self, op: Op) -> None:
        from pyopt.bufferize.deallocation.marks import mark_program_buffers

        mark_program_buffers(op)


class MarkSharedResults(Pass, name="mark-shared-results"):
    """Keep deallocation from cloning a returned memref whose aliasing a caller relies on."""

    def run(self, op: Op) -> None:
        from pyopt.bufferize.deallocation.marks import mark_shared_results

        mark_shared_results(op)


class OwnershipBasedBufferDeallocation(Pass, name="ownership-based-buffer-deallocation"):
    """Free each buffer that is neither freed nor returned, and clone what a function returns but does not own."""

    private_function_dynamic_ownership: bool = option(default=False, help=_DYNAMIC_OWNERSHIP)

    def run(self, op: Op) -> None:
        from pyopt.bufferize.deallocation.insertion import insert_deallocations

        insert_deallocations(op, private_function_dynamic_ownership=self.private_function_dynamic_ownership)


class BufferDeallocationSimplification(Pass, name="buffer-deallocation-simplification"):
    """Split each bufferization.dealloc into parts that cannot alias, so that fewer addresses are compared."""

    def run(self, op: Op) -> None:
        from pyopt.bufferize.deallocation.simplification import simplify_deallocations

        simplify_deallocations(op)


class LowerDeallocations(Pass, name="bufferization-lower-deallocations"):
    """Turn each bufferization.dealloc into comparisons of addresses and memref.dealloc."""

    def run(self, op: Op) -> None:
        from pyopt.bufferize.deallocation.lowering import lower_dealloc
        from pyopt.dialects import bufferization

        for dealloc in op.walk(bufferization.Dealloc):
            lower_dealloc(dealloc)


class BufferDeallocationPipeline(Pipeline, name="buffer-deallocation-pipeline", aliases=["buffer-deallocation"]):
    """Free every buffer exactly once, with memref.dealloc."""

    private_function_dynamic_ownership: bool = option(default=False, help=_DYNAMIC_OWNERSHIP)

    def passes(self, op: Op) -> Sequence[Pass]:
        dynamic = self.private_function_dynamic_ownership
        deallocate = OwnershipBasedBufferDeallocation(private_function_dynamic_ownership=dynamic)
        return [MarkSharedResults(), deallocate, LowerDeallocations()]


class ConvertBufferizationToMemRef(Pass, name="convert-bufferization-to-memref"):
    """Turn bufferization.clone into an allocation and a copy, and lower bufferization.dealloc."""

    def run(self, op: Op) -> None:
        from pyopt.bufferize.deallocation.lowering import lower_clone, lower_dealloc
        from pyopt.dialects import bufferization

        for nested in op.walk():
            if isinstance(nested, bufferization.Clone):
                lower_clone(nested)
            elif isinstance(nested, bufferization.Dealloc):
                lower_dealloc(nested)


class ExpandRealloc(Pass, name="expand-realloc"):
    """Turn memref.realloc into a test, an allocation and a copy."""

    emit_deallocs: bool = option(default=True, help="Free the old buffer when a new one is made")

    def run(self, op: Op) -> None:
        from pyopt.bufferize.deallocation.realloc import expand_realloc
        from pyopt.dialects import memref

        for realloc in op.walk(memref.Realloc):
            expand_realloc(realloc, free_source=self.emit_deallocs)


class OptimizeAllocationLiveness(Pass, name="optimize-allocation-liveness"):
    """Move each memref.dealloc up to the last use of its buffer."""

    def run(self, op: Op) -> None:
        from pyopt.memory.buffers.early_frees import free_early

        free_early(op)


class BufferHoisting(Pass, name="buffer-hoisting"):
    """Move an allocation that leaves its branch up to where the branches part."""

    def run(self, op: Op) -> None:
        from pyopt.memory.buffers.allocations import hoist_to_dominators

        hoist_to_dominators(op)


class BufferLoopHoisting(Pass, name="buffer-loop-hoisting"):
    """Allocate once, before a loop, a buffer that each trip uses only for itself."""

    def run(self, op: Op) -> None:
        from pyopt.memory.buffers.allocations import hoist_from_loops

        hoist_from_loops(op)


class RotateLoopBuffers(Pass, name="rotate-loop-buffers"):
    """Hand each buffer that a loop frees to its next allocation of that size. Run it after deallocation."""

    def run(self, op: Op) -> None:
        from pyopt.memory.buffers.rotation import rotate_buffers

        self.statistics["rotated"] += rotate_buffers(op)


class PromoteBuffersToStack(Pass, name="promote-buffers-to-stack"):
    """Put on the stack the small buffers that are made outside loops and do not outlive their scope."""

    max_alloc_size_in_bytes: int = option(default=1024, help="The size of the largest buffer to promote")
    max_rank_of_allocated_memref: int = option(
        default=1, help="The highest rank of a buffer to promote whose dynamic sizes come from memref.rank"
    )

    def run(self, op: Op) -> None:
        from pyopt.memory.buffers.allocations import promote_to_stack

        promote_to_stack(op, max_bytes=self.max_alloc_size_in_bytes, max_rank=self.max_rank_of_allocated_memref)


class DropEquivalentBufferResults(Pass, name="drop-equivalent-buffer-results"):
    """Remove each result of a private function that is one of its arguments."""

    def run(self, op: Op) -> None:
        from pyopt.memory.buffers.results import drop_equivalent_results

        drop_equivalent_results(op)


class BufferResultsToOutParams(Pass, name="buffer-results-to-out-params"):
    """Have functions write their memref results to buffers that the caller passes."""

    add_result_attr: bool = option(default=False, help="Mark each new argument with bufferize.result")
    hoist_static_allocs: bool = option(default=False, help="Use the new argument in place of a static allocation")
    hoist_dynamic_allocs: bool = option(default=False, help="Likewise, for an allocation whose sizes are arguments")
    modify_public_functions: bool = option(default=False, help="Change public functions too")

    def run(self, op: Op) -> None:
        from pyopt.memory.buffers.results import results_to_out_parameters

        results_to_out_parameters(
            op,
            mark=self.add_result_attr,
            hoist_static=self.hoist_static_allocs,
            hoist_dynamic=self.hoist_dynamic_allocs,
            also_public=self.modify_public_functions,
        )
