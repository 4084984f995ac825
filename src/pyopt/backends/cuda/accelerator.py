"""The buffers and launches of one run, on a GPU."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.backends.cuda.driver import Driver
from pyopt.dialects import gpu, llvm
from pyopt.interpreter.engine.threads import Launch
from pyopt.interpreter.memory.allocations import Allocation, Memory
from pyopt.interpreter.memory.descriptors import Descriptor
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.interpreter.memory.storage import storage_of
from pyopt.interpreter.ops.common.kernel_arguments import is_numeric
from pyopt.interpreter.ops.common.llvm_values import store
from pyopt.runtime.numbers import Array
from pyopt.runtime.refusals import CannotRunError


class CudaAccelerator:
    """`functions` are the loaded kernels."""

    def __init__(self, driver: Driver, functions: Mapping[ir.SymbolRefAttr, object]) -> None:
        self._driver, self._call, self._functions = driver, driver.call, functions
        self._addresses: dict[Allocation, int] = {}
        self.kernel_seconds = 0.0

    def close(self) -> None:
        """Frees what the run has left on the device: its leaks, or after a fault all that was live."""
        while self._addresses:
            self._driver.api.cuMemFree(self._addresses.popitem()[1])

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

    def describe(self, buffer: MemRef) -> Descriptor:
        buffer.allocation.check(0, 0, write=False)
        if (address := self._addresses.get(buffer.allocation)) is None:
            raise CannotRunError("a kernel on a GPU can use only the buffers of 'gpu.alloc'")
        return Descriptor.of(buffer)._replace(allocated=address, aligned=address + buffer.base)

    def launch(self, launch: Launch, kernel: ir.FunctionLike, arguments: Sequence[Any]) -> None:
        assert isinstance(launch.op, gpu.LaunchFunc)
        for type in (operand.type for operand in launch.op.kernel_operands):
            if not is_numeric(type.element if isinstance(type, ir.MemRefType) else type):
                raise CannotRunError(f"a value of type {type} cannot be passed to a kernel on a GPU")
        function, shared_bytes = self._functions[launch.op.kernel], launch.dynamic_bytes
        values = [_bytes_of(*pair, launch.op) for pair in zip(arguments, kernel.signature.inputs, strict=True)]
        pointers = np.array([value.ctypes.data for value in values], np.uint64)
        if shared_bytes:
            limit = self._driver.api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self._call("cuFuncSetAttribute", function, limit, shared_bytes)
        sizes, start = (*launch.grid_size, *launch.block_size, shared_bytes), time.perf_counter()
        self._call("cuLaunchKernel", function, *sizes, 0, pointers.ctypes.data if values else 0, 0)
        self._call("cuCtxSynchronize")  # so that a fault is reported at the launch that commits it
        self.kernel_seconds += time.perf_counter() - start


def _bytes_of(value: Any, type: ir.Type, op: ir.Op) -> Array:
    memory = Memory(None)
    cell = memory.allocate(llvm.size_of(type), op)
    store(memory, cell.address, type, value, op)
    return cell.data


def _start(buffer: MemRef, *, write: bool) -> int:
    """The place of its first byte in its allocation."""
    dense = ir.dense_strides(buffer.shape)
    if any(size > 1 and own != usual for size, own, usual in zip(buffer.shape, buffer.strides, dense, strict=True)):
        raise CannotRunError("only dense buffers can be copied to or from a GPU")
    start = buffer.address - buffer.allocation.address
    buffer.allocation.check(start, start + buffer.byte_size, write=write)
    return start
