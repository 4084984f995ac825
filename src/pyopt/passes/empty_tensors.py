"""The passes that deal with `tensor.empty` before bufferization."""

from __future__ import annotations

from pyopt.ir import Op
from pyopt.manager import Pass

__all__ = ["EliminateEmptyTensors", "EmptyTensorToAllocTensor"]


class EliminateEmptyTensors(Pass, name="eliminate-empty-tensors"):
    """Compute a tensor that starts as `tensor.empty` in the place to which it is later copied."""

    def run(self, op: Op) -> None:
        from pyopt.memory.tensors.empty_tensors import eliminate_empty_tensors

        self.statistics["eliminated"] += eliminate_empty_tensors(op)


class EmptyTensorToAllocTensor(Pass, name="empty-tensor-to-alloc-tensor"):
    """Turn each `tensor.empty` into `bufferization.alloc_tensor`."""

    def run(self, op: Op) -> None:
        from pyopt.memory.tensors.empty_tensors import empty_tensors_to_allocations

        empty_tensors_to_allocations(op)
