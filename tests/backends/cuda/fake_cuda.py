"""A stand-in for `cuda.bindings.driver`. It has a memory of its own, and simulates kernels on the bytes it is given."""

import ctypes
import enum
import functools
import io
import re
import sys
import threading
from types import SimpleNamespace

import numpy as np

from pyopt import ir
from pyopt.backends import cuda, device
from pyopt.dialects import llvm
from pyopt.interpreter.engine.machine import MAX_STEPS, Machine
from pyopt.interpreter.engine.threads import Launch, run_kernel
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.interpreter.ops.common.llvm_values import load

Code = enum.IntEnum(
    "Code",
    {
        "CUDA_SUCCESS": 0,
        "CUDA_ERROR_NO_DEVICE": 100,
        "CUDA_ERROR_INVALID_CONTEXT": 201,
        "CUDA_ERROR_INVALID_PTX": 218,
        "CUDA_ERROR_LAUNCH_FAILED": 719,
    },
)
PRIMARY = "the primary context"
_PARAMETER = re.compile(r"\.param (?:\.align \d+ )?\.[a-z](\d+) [^\[\n]*(?:\[(\d+)\])?")


def entry_point(needs_context=True):
    def decorate(function):
        @functools.wraps(function)
        def call(self, *arguments):
            if needs_context and getattr(self.thread, "context", None) != PRIMARY:
                return Code.CUDA_ERROR_INVALID_CONTEXT, None
            result = function(self, *arguments) if function.__name__ not in self.failures else None
            return self.failures.get(function.__name__, Code.CUDA_SUCCESS), result

        return call

    return decorate


class FakeDriver:
    """Each function that is a key of `failures` gives that code, and does nothing."""

    CUdevice_attribute = SimpleNamespace(
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR=8, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR=7
    )
    CUfunction_attribute = SimpleNamespace(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES=8)
    CUjit_option = SimpleNamespace(CU_JIT_ERROR_LOG_BUFFER=5, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES=6)

    def __init__(self, monkeypatch, **failures):
        self.failures, self.thread, self.references = failures, threading.local(), 0
        self.machine = Machine(io.StringIO(), {}, MAX_STEPS, None)
        self.modules, self.launches, self.uploads, self._sources = [], [], [], {}
        monkeypatch.setitem(sys.modules, "cuda.bindings.driver", self)
        monkeypatch.setattr(cuda, "compile_kernels", self._compile)

    def _compile(self, kernels, form):
        """Nothing here can run PTX, so it keeps the IR that the PTX was made from."""
        ptx = device.compile_kernels(kernels, form)
        self._sources[ptx + b"\0"] = self._origin = kernels.module
        return ptx

    @property
    def holds_nothing(self):
        return not (self.references or self.modules or self.machine.memory.unfreed())

    def cuInit(self, flags):
        return (self.failures.get("cuInit", Code.CUDA_SUCCESS),)

    @entry_point(needs_context=False)
    def cuDeviceGet(self, ordinal):
        return ordinal

    @entry_point(needs_context=False)
    def cuDeviceGetAttribute(self, attribute, device):
        return attribute

    @entry_point(needs_context=False)
    def cuDevicePrimaryCtxRetain(self, device):
        self.references += 1
        return PRIMARY

    @entry_point(needs_context=False)
    def cuDevicePrimaryCtxRelease(self, device):
        self.references -= 1

    @entry_point(needs_context=False)
    def cuCtxGetCurrent(self):
        return getattr(self.thread, "context", None)

    @entry_point(needs_context=False)
    def cuCtxSetCurrent(self, context):
        self.thread.context = context

    @entry_point()
    def cuCtxSynchronize(self):
        """A launch has ended when it returns."""

    @entry_point()
    def cuModuleLoadData(self, ptx):
        self.modules.append(ptx)
        return ptx

    def cuModuleLoadDataEx(self, ptx, count, options, values):
        log = values[options.index(self.CUjit_option.CU_JIT_ERROR_LOG_BUFFER)]
        log[:24] = b"line 5; fatal: too new\n\0"
        return Code.CUDA_ERROR_INVALID_PTX, None

    @entry_point()
    def cuModuleUnload(self, ptx):
        self.modules.remove(ptx)

    @entry_point()
    def cuModuleGetFunction(self, ptx, name):
        """The kernel, and the size of each parameter as the PTX declares it."""
        declared = ptx.decode().partition(f".entry {name.decode()}(")[2].partition(")")[0]
        sizes = [int(bits) // 8 * int(length or 1) for bits, length in _PARAMETER.findall(declared)]
        return ir.SymbolTable(self._sources[ptx]).get(name.decode()), sizes

    @entry_point()
    def cuFuncSetAttribute(self, function, attribute, value):
        """Any size of shared memory is taken."""

    @entry_point()
    def cuMemAlloc(self, size):
        assert size
        return self.machine.memory.allocate(size, self._origin, "device").address

    @entry_point()
    def cuMemFree(self, address):
        self.machine.memory.free(address, self._origin, "device")

    @entry_point()
    def cuMemcpyHtoD(self, target, source, size):
        self.uploads.append(ctypes.string_at(source, size))
        self._bytes(target, size).write(np.frombuffer(self.uploads[-1], np.int8), self._origin)

    @entry_point()
    def cuMemcpyDtoH(self, target, source, size):
        allocation, offset = self.machine.memory.locate(source)
        allocation.check(offset, offset + size, write=False)
        ctypes.memmove(target, allocation.data[offset:].ctypes.data, size)

    @entry_point()
    def cuMemcpyDtoD(self, target, source, size):
        self.machine.memory.copy(target, source, size, self._origin)

    @entry_point()
    def cuLaunchKernel(self, function, *arguments):
        (kernel, sizes), (*shape, shared_bytes, _, parameters, _) = function, arguments
        pointers = (ctypes.c_void_p * len(sizes)).from_address(parameters)
        passed = [ctypes.string_at(pointer, size) for pointer, size in zip(pointers, sizes, strict=True)]
        self.launches.append(SimpleNamespace(shape=shape, parameters=passed))
        values = list(map(self._argument, passed, kernel.signature.inputs, kernel.argument_attributes()))
        launch = Launch(kernel, tuple(shape[:3]), tuple(shape[3:]), shared_bytes, 32)
        run_kernel(self.machine, launch, lambda thread: self.machine.compiled(kernel.body)(values))

    def _argument(self, data, type, attributes):
        assert len(data) == llvm.size_of(attributes.get("llvm.byval", type))
        address = self.machine.memory.allocate(len(data), self._origin, "argument").address
        self._bytes(address, len(data)).write(np.frombuffer(data, np.int8), self._origin)
        return address if "llvm.byval" in attributes else load(self.machine.memory, address, type, self._origin)

    def _bytes(self, address, size):
        return MemRef.at(self.machine.memory, address, ir.I8, [size])
