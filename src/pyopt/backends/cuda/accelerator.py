"""The buffers and launches of one run, on a GPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.backends.cuda.driver import Driver
from pyopt.dialects import gpu
from pyopt.interpreter.memory import Allocation
from pyopt.interpreter.memrefs import MemRef
from pyopt.interpreter.numbers import Array
from pyopt.interpreter.refusals import CannotRunError
from pyopt.interpreter.storage import storage_of
from pyopt.interpreter.values import as_shaped


class CudaAccelerator:
    """`functions` are the loaded kernels."""

    def __init__(self, driver: Driver, functions: Mapping[ir.SymbolRefAttr, object]) -> None:
        self._driver, self._call, self._functions = driver, driver.call, functions
        self._addresses: dict[Allocation, int] = {}

    def allocate(self, buffer: MemRef) -> None:
        self._addresses[buffer.allocation] = int(self._call("cuMemAlloc", max(buffer.allocation.size, 1)))

    def free(self, buffer: MemRef) -> None:
        self._call("cuMemFree", self._addresses.pop(buffer.allocation))

    def copy(self, source: MemRef, target: MemRef, op: ir.Op) -> None:
        if source.shape != target.shape:
            raise ir.Error(f"the shape {source.shape} cannot be copied to the shape {target.shape}")
        if not (size := source.byte_size):
            return
        read, written = _start(source, write=False), _start(target, write=True)
        here, there = (self._addresses.get(buffer.allocation) for buffer in (source, target))
        if here is not None and there is not None:
            self._call("cuMemcpyDtoD", there + written, here + read, size)
        elif there is not None:
            self._call("cuMemcpyHtoD", there + written, source.allocation.data[read:].ctypes.data, size)
        elif here is not None:
            data = np.empty(size, np.int8)
            self._call("cuMemcpyDtoH", data.ctypes.data, here + read, size)
            MemRef(target.allocation, storage_of(ir.I8), (size,), base=written).write(data, op)
        else:
            target.copy_from(source, op)

    def launch(
        self, op: ir.Op, grid: Sequence[int], block: Sequence[int], shared_bytes: int, operands: Sequence[Any]
    ) -> None:
        assert isinstance(op, gpu.LaunchFunc)
        function = self._functions[op.kernel]
        values = [word for pair in zip(operands, op.kernel_operands, strict=True) for word in self._parameters(*pair)]
        pointers = np.array([value.ctypes.data for value in values], np.uint64)
        if shared_bytes:
            limit = self._driver.api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self._call("cuFuncSetAttribute", function, limit, shared_bytes)
        self._call("cuLaunchKernel", function, *grid, *block, shared_bytes, 0, pointers.ctypes.data if values else 0, 0)
        self._call("cuCtxSynchronize")  # so that a fault is reported at the launch that commits it

    def _parameters(self, value: Any, operand: ir.Value) -> list[Array]:
        if not isinstance(value, MemRef):
            scalar = as_shaped(value, operand.type)
            if not isinstance(scalar, np.ndarray) or scalar.ndim:
                raise CannotRunError(
                    f"a kernel on a GPU takes only buffers and defined scalars, not this {operand.type}"
                )
            return [scalar]
        value.allocation.check(0, 0, write=False)
        if (address := self._addresses.get(value.allocation)) is None:
            raise CannotRunError("a kernel on a GPU can use only the buffers of 'gpu.alloc'")
        words = (address, address + value.base, value.offset, *value.shape, *value.strides)
        return [np.array(word, np.int64) for word in words]


def _start(buffer: MemRef, *, write: bool) -> int:
    """The place of its first byte in its allocation."""
    dense = ir.dense_strides(buffer.shape)
    if any(size > 1 and own != usual for size, own, usual in zip(buffer.shape, buffer.strides, dense, strict=True)):
        raise CannotRunError("only dense buffers can be copied to or from a GPU")
    start = buffer.address - buffer.allocation.address
    buffer.allocation.check(start, start + buffer.byte_size, write=write)
    return start
