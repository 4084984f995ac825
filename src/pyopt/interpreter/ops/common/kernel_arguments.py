"""How the operands of a `gpu.launch_func` reach a kernel whose signature has been lowered."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects import gpu, llvm
from pyopt.interpreter import MemRef
from pyopt.interpreter.memory.allocations import Memory
from pyopt.interpreter.memory.descriptors import Descriptor
from pyopt.interpreter.memory.storage import storage_of
from pyopt.interpreter.ops.common.llvm_values import load
from pyopt.runtime.numbers import Number


def kernel_arguments(
    memory: Memory,
    op: gpu.LaunchFunc,
    kernel: ir.FunctionLike,
    operands: Sequence[Any],
    describe: Callable[[MemRef], Descriptor],
) -> list[Any]:
    """Gives a value for each parameter. A memref becomes the words of its descriptor, or else a bare pointer."""
    inputs = kernel.signature.inputs
    if not isinstance(kernel, llvm.Func) and len(inputs) == len(operands):
        return list(operands)
    passed: list[tuple[Any, ir.Type]] = []
    for value, operand in zip(operands, op.kernel_operands, strict=True):
        if not isinstance(value, MemRef):
            passed.append((value, operand.type))
        elif len(inputs) == len(operands):
            passed.append((describe(value).aligned + value.offset * value.storage.size, ir.INDEX))
        else:
            passed += ((word, ir.INDEX) for word in describe(value).words)
    if len(passed) != len(inputs):
        raise ir.Error(f"@{kernel.sym_name} takes {len(inputs)} arguments, but the launch passes {len(passed)}")
    return [_reinterpreted(memory, *argument, type, op) for argument, type in zip(passed, inputs, strict=True)]


def _reinterpreted(memory: Memory, value: Any, source: ir.Type, target: ir.Type, op: ir.Op) -> Any:
    """Passes a value through memory, as a driver does: a `ui8` of 200 arrives as an `i8` of -56, a `tf32` as bits."""
    if source is target or (source is ir.INDEX and (target is ir.I64 or isinstance(target, llvm.PointerType))):
        return value
    if not is_numeric(source) or llvm.size_of(target) > storage_of(source).size:
        raise ir.Error(f"a value of type {source} cannot be passed for a parameter of type {target}")
    cell = MemRef.allocate(memory, ir.MemRefType((), source), (), op, "argument")
    cell.store((), value, op)
    value = load(memory, cell.address, target, op)
    memory.release(cell.allocation, op)
    return value


def is_numeric(type: ir.Type) -> bool:
    """Whether it is a number or a vector of them, whose bytes mean the same to the host and to a device."""
    return isinstance(type.element if isinstance(type, ir.VectorType) else type, Number)
