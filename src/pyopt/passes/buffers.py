"""The passes that decide where the buffers of memref IR are allocated and freed."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.ir import Op
from pyopt.manager import Pass, Pipeline, option

__all__ = [
    "BufferDeallocationPipeline",
    "ConvertBufferizationToMemRef",
    "ExpandRealloc",
    "LowerDeallocations",
    "OwnershipBasedBufferDeallocation",
]

_DYNAMIC_OWNERSHIP = "Let a private function return a flag with each memref, rather than clone one that it does not own"


class OwnershipBasedBufferDeallocation(Pass, name="ownership-based-buffer-deallocation"):
    """Free each buffer that the program neither frees nor returns, and clone what a function returns but does not own."""

    private_function_dynamic_ownership: bool = option(default=False, help=_DYNAMIC_OWNERSHIP)

    def run(self, op: Op) -> None:
        from pyopt.bufferize.deallocation.insertion import insert_deallocations

        insert_deallocations(op, private_function_dynamic_ownership=self.private_function_dynamic_ownership)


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
        return [OwnershipBasedBufferDeallocation(private_function_dynamic_ownership=dynamic), LowerDeallocations()]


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
