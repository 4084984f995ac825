"""From the C library: the heap, strings, ending the program, and libm."""

from __future__ import annotations

from functools import partial

import numpy as np

from pyopt import ir
from pyopt.interpreter import Machine, MemRef, defined
from pyopt.interpreter.library.routines import provides
from pyopt.interpreter.memory.allocations import Memory
from pyopt.interpreter.rules import LLVM_NAMES, RULES
from pyopt.interpreter.rules.kernels import ScalarRule, kernel_of

_WORD = 1 << 64


@provides("malloc mlirAlloc _mlir_memref_to_llvm_alloc", "word", "word")
def _malloc(machine: Machine, call: ir.Op, size: int) -> int:
    return machine.memory.allocate(int(size), call).address


@provides("aligned_alloc mlirAlignedAlloc _mlir_memref_to_llvm_aligned_alloc", "word word", "word")
def _aligned_alloc(machine: Machine, call: ir.Op, alignment: int, size: int) -> int:
    if alignment <= 0 or alignment & (alignment - 1):
        raise ir.Error(f"an alignment must be a power of two, unlike {alignment}")
    return _malloc(machine, call, size)


@provides("calloc", "word word", "word")
def _calloc(machine: Machine, call: ir.Op, count: int, size: int) -> int:
    total = (count % _WORD) * (size % _WORD)
    address = _malloc(machine, call, total)
    MemRef.at(machine.memory, address, ir.I8, [total]).write(np.zeros((), np.int8), call)
    return address


@provides("free mlirFree mlirAlignedFree _mlir_memref_to_llvm_free", "word")
def _free(machine: Machine, call: ir.Op, address: int) -> None:
    if address == _OF_A_GLOBAL:
        raise ir.Error("invalid free: the buffer is a global")
    if address:
        machine.memory.free(address, call)


_OF_A_GLOBAL = 0xDEADBEEF
"""What lowering puts in a global's descriptor as the allocated pointer."""


def read_string(memory: Memory, address: int, call: ir.Op) -> str:
    """Reads the text before the next zero byte."""
    allocation, offset = memory.locate(address)
    allocation.check(offset, offset + 1, write=False)
    zeros = np.flatnonzero(allocation.data[offset:] == 0)
    length = int(zeros[0]) if zeros.size else allocation.size - offset
    data = defined(MemRef.at(memory, address, ir.I8, [length + 1]).read(call))
    return data[:-1].tobytes().decode(errors="replace")


@provides("printString", "word")
def _print_string(machine: Machine, call: ir.Op, address: int, end: str = "") -> int:
    text, after = read_string(machine.memory, address, call), call.next
    then_aborts = isinstance(after, ir.CallLike) and after.target is ir.SymbolRefAttr("abort")
    if then_aborts and "abort" not in machine.callbacks:
        raise ir.Error(f"assertion failed: {text}")  # this pair of calls is what `cf.assert` becomes
    return machine.output.write(text + end)


provides("puts", "word", "word")(partial(_print_string, end="\n"))


@provides("putchar", "word", "word")
def _putchar(machine: Machine, _: ir.Op, character: int) -> int:
    machine.output.write(bytes([character % 256]).decode(errors="replace"))
    return character % 256


@provides("abort")
def _abort(*_: object) -> None:
    raise ir.Error("the program has aborted")


_LIBM = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs floor fma fmax fmin
    fmod log log10 log1p log2 nearbyint pow rint round roundeven rsqrt sin sinh sqrt tan tanh trunc
"""


def _compute(rule: ScalarRule, type: ir.Type, _: Machine, call: ir.Op, *operands: float) -> object:
    return kernel_of(rule, (type,) * len(operands), type).on_scalars(call, *operands)


for _name in _LIBM.split():
    _rule = RULES[LLVM_NAMES.get(_name, _name)]
    for _suffix, _type in ("", ir.F64), ("f", ir.F32):
        provides(_name + _suffix, f"{_type} " * len(_rule.reads), str(_type))(partial(_compute, _rule, _type))
