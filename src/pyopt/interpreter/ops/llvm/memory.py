"""The stack, addresses, and the ops and intrinsics that touch memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.interpreter import Code, Machine, MemRef, emits, evaluates
from pyopt.interpreter.engine.evaluators import does_nothing
from pyopt.interpreter.memory.allocations import MAX_ALLOCATION, Memory
from pyopt.interpreter.memory.boxes import read_masked, write_masked
from pyopt.interpreter.memory.storage import storage_of
from pyopt.interpreter.ops.common.accesses import emit_pointer_load, emit_pointer_store
from pyopt.interpreter.ops.common.llvm_values import held, is_direct, lane_type, load, store
from pyopt.interpreter.rules import LLVM_NAMES, RULES
from pyopt.interpreter.rules.combining import apply
from pyopt.interpreter.rules.kernels import ScalarRule, kernel_of
from pyopt.interpreter.values.poison import POISON, Shaped, Undefined, as_shaped, as_value, defined
from pyopt.interpreter.values.vectors import poison
from pyopt.runtime.refusals import refusal


@evaluates(llvm.Alloca)
def _alloca(machine: Machine, op: llvm.Alloca, count: int) -> int:
    size = count % (1 << llvm.bit_width(op.count.type)) * llvm.size_of(op.element_type)
    return machine.memory.allocate(size, op, "stack").address


@evaluates(llvm.StackSave)
def _stack_save(machine: Machine) -> int:
    return len(machine.memory.stack)


@evaluates(llvm.StackRestore)
def _stack_restore(machine: Machine, op: ir.Op, saved: int) -> None:
    if not 0 <= saved <= len(machine.memory.stack):
        raise ir.Error("the stack cannot be restored to this pointer: it was not saved, or is gone")
    machine.memory.unwind(saved, op)


class _WildPointer(Undefined):
    """A pointer so far from its allocation that, as a number, it would pass for one into another."""

    __slots__ = ()

    def fault(self, use: str = "use of") -> ir.Error:
        error = ir.Error(f"out of bounds: {use} a pointer that is {MAX_ALLOCATION >> 30} GiB or more off its buffer")
        return error.note("it comes from here", self.origin.location)


@emits(llvm.GetElementPtr)
def _element_pointer(code: Code, op: llvm.GetElementPtr) -> None:
    fixed, steps = _steps(op)
    name, fast = code.name(op.result), ""
    is_scalar = isinstance(op.result.type, llvm.PointerType) and all(index.type is not ir.I1 for index, _ in steps)
    if is_scalar and abs(fixed) < (reach := MAX_ALLOCATION // (1 + len(steps))):
        terms = [code.name(op.base), *(f"{code.name(index)} * {size}" for index, size in steps)]
        tests = [f"{-(limit := reach // size)} < {code.name(index)} < {limit}" for index, size in steps]
        if fixed or not steps:  # adding even 0 sends an undefined base down the slow path
            terms.append(str(fixed))
        fast = f"{name} = {' + '.join(terms)} if {' and '.join(tests) or True} else miss()"
    code.attempt(fast, f"{name} = {code.call(_advance, op, *op.operands)}")


def _steps(op: llvm.GetElementPtr) -> tuple[int, list[tuple[ir.Value, int]]]:
    """Returns the bytes that the constant indices add, and the bytes for each unit of each other index that counts."""
    fixed, steps, type = 0, [], op.element_type
    for level, index in enumerate(op.indices):
        if level and isinstance(type, llvm.StructType):
            assert isinstance(index, int)
            fixed, type = fixed + llvm.member_offsets(type)[index], type.members[index]
            continue
        if level:
            assert isinstance(type, llvm.ArrayType | ir.VectorType)
            type = type.element
        if isinstance(index, int):
            fixed += index * llvm.size_of(type)
        elif llvm.size_of(type):
            steps.append((index, llvm.size_of(type)))
    return fixed, steps


def _advance(op: llvm.GetElementPtr, *operands: Any) -> Any:
    values, (fixed, steps) = dict(zip(op.operands, operands, strict=True)), _steps(op)
    distance = _word(fixed)
    for index, size in steps:
        count = kernel_of(RULES["extsi"], (lane_type(index),), ir.I64)(op, values[index])
        distance = apply("addi", ir.I64, op, distance, apply("muli", ir.I64, op, count, _word(size)))
    base, address = operands[0], as_value(apply("addi", ir.I64, op, operands[0], distance), op.result.type)
    if isinstance(base, _WildPointer):
        return base if isinstance(address, Undefined) else address
    if isinstance(address, int) and base >= MAX_ALLOCATION and abs(address - base) >= MAX_ALLOCATION:
        return _WildPointer(POISON, op)
    return address


def _word(number: int) -> Shaped:
    return np.array(number % (1 << 64), np.uint64).view(np.int64)


@emits(llvm.Load)
def _load(code: Code, op: llvm.Load) -> None:
    type = op.result.type
    _emit_alignment_check(code, op, type)
    if op.ordering != "not_atomic" or _seeds_compare_exchange(op):
        code.assign(op.result, code.call(_load_atomically, code.machine.memory, op.address, type, op))
    elif _is_direct_scalar(type):
        emit_pointer_load(code, op, code.name(op.address), held(type))
    else:
        code.assign(op.result, code.call(load, code.machine.memory, op.address, type, op))


def _seeds_compare_exchange(op: llvm.Load) -> bool:
    """Whether the load only gives the first guess to a loop that retries a `cmpxchg`. MLIR leaves that load plain."""
    branch = op.next
    if not isinstance(branch, llvm.Br) or list(op.result.users) != [branch]:
        return False
    return any(isinstance(user, llvm.CmpXchg) and user.parent is branch.successors[0] for user in op.address.users)


def _load_atomically(memory: Memory, address: int, type: ir.Type, op: ir.Op) -> Any:
    if memory.is_in_kernel and address % llvm.alignment_of(type):
        _misaligned(memory, address, llvm.alignment_of(type))
    with memory.races.atomically():
        return load(memory, address, type, op)


@emits(llvm.Store)
def _store(code: Code, op: llvm.Store) -> None:
    type = op.value.type
    _emit_alignment_check(code, op, type)
    if op.ordering != "not_atomic":
        code.line(code.call(_store_atomically, code.machine.memory, op.address, type, op.value, op))
    elif _is_direct_scalar(type):
        emit_pointer_store(code, op, op.value, code.name(op.address), held(type))
    else:
        code.line(code.call(store, code.machine.memory, op.address, type, op.value, op))


def _store_atomically(memory: Memory, address: int, type: ir.Type, value: Any, op: ir.Op) -> None:
    with memory.races.atomically():
        store(memory, address, type, value, op)


def _is_direct_scalar(type: ir.Type) -> bool:
    return is_direct(type) and not isinstance(type, ir.VectorType)


def _emit_alignment_check(code: Code, op: llvm.Load | llvm.Store, type: ir.Type) -> None:
    """Checks alignment where hardware traps.

    A CPU traps only on the aligned moves of vectors. A GPU traps on any access.
    """
    if isinstance(type, ir.VectorType) or code.machine.memory.is_in_kernel:
        alignment = op.alignment or llvm.alignment_of(type)
        fault = code.call(_misaligned, code.machine.memory, op.address, alignment)
        code.line(f"if {code.name(op.address)} % {alignment:d}: {fault}")


def _misaligned(memory: Memory, address: int, alignment: int) -> None:
    allocation, offset = memory.locate(address)
    raise allocation.misaligned(offset, alignment)


_ATOMIC_RULES = {name: RULES[key] for name, key in LLVM_NAMES.items()} | {
    "nand": ScalarRule("ss", lambda old, new: ~(old & new)),
    "uinc_wrap": ScalarRule("uu", lambda old, new: np.where(old >= new, 0, old + 1)),
    "udec_wrap": ScalarRule("uu", lambda old, new: np.where((old == 0) | (old > new), new, old - 1)),
    "usub_cond": ScalarRule("uu", lambda old, new: np.where(old >= new, old - new, old)),
    "usub_sat": ScalarRule("uu", lambda old, new: np.where(old >= new, old - new, 0)),
}


@evaluates(llvm.AtomicRMW)
def _atomic_rmw(machine: Machine, op: llvm.AtomicRMW, address: int, value: Any) -> Any:
    memory, type, lane = machine.memory, op.result.type, lane_type(op.result)
    old = _load_atomically(memory, address, type, op)
    if op.operation != "xchg":
        value = as_value(kernel_of(_ATOMIC_RULES[op.operation], (lane, lane), lane)(op, old, value), type)
    _store_atomically(memory, address, type, value, op)
    return old


@evaluates(llvm.CmpXchg)
def _compare_exchange(machine: Machine, op: llvm.CmpXchg, address: int, expected: int, value: int) -> tuple[int, bool]:
    memory, type = machine.memory, op.value.type
    old = _load_atomically(memory, address, type, op)
    if stored := old == expected:
        _store_atomically(memory, address, type, value, op)
    return old, stored


does_nothing(llvm.Fence, llvm.Prefetch)  # accesses take effect in order, and there is no cache


@evaluates(llvm.Memcpy, llvm.Memmove)
def _copy(machine: Machine, op: ir.Op, dest: int, source: int, length: int) -> None:
    machine.memory.copy(dest, source, _byte_count(op, length), op, may_overlap=isinstance(op, llvm.Memmove))


@evaluates(llvm.Memset)
def _fill(machine: Machine, op: ir.Op, dest: int, value: int, length: int) -> None:
    if length:
        MemRef.at(machine.memory, dest, ir.I8, [_byte_count(op, length)]).write(as_shaped(value, ir.I8), op)


def _byte_count(op: ir.Op, length: int) -> int:
    return length % (1 << llvm.bit_width(op.operands[2].type))


@evaluates(llvm.MaskedLoad)
def _masked_load(machine: Machine, op: llvm.MaskedLoad, address: int, mask: Shaped, pass_through: Shaped | None) -> Any:
    others, lanes = poison(held(op.result.type), op) if pass_through is None else pass_through, defined(mask)
    if not lanes.any():
        return others
    return read_masked(_lanes_at(machine, op, address, op.result, lanes.size), [0], lanes, others, op)


@evaluates(llvm.MaskedStore)
def _masked_store(machine: Machine, op: llvm.MaskedStore, value: Shaped, address: int, mask: Shaped) -> None:
    if (lanes := defined(mask)).any():
        write_masked(_lanes_at(machine, op, address, op.value, lanes.size), [0], lanes, value, op)


def _lanes_at(machine: Machine, op: ir.Op, address: int, vector: ir.Value, count: int) -> MemRef:
    """Views the lanes at an address.

    LLVM packs narrow lanes if it makes one access of a masked op, and not if it makes one for each lane.
    """
    if count > 1 and storage_of(held(vector.type)).is_packed:
        raise refusal(op, f"cannot be run: LLVM does not fix where the lanes of {vector.type} lie under a mask")
    return MemRef.at(machine.memory, address, lane_type(vector), [count])
