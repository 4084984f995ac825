"""Constants and globals."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.dialects.llvm.constants import flattened
from pyopt.interpreter import Code, Machine, MemRef, emits
from pyopt.interpreter.memory.spaces import WORKGROUP
from pyopt.interpreter.memory.storage import storage_of
from pyopt.interpreter.ops.common.llvm_values import filled, is_direct, member_types, nested, store
from pyopt.interpreter.values.constants import constant
from pyopt.interpreter.values.poison import POISON, Undefined, as_shaped, defined
from pyopt.runtime.numbers import Array, Integer, from_bits, signed, to_bits, wrapped

_AS_IS: dict[ir.Type, ir.Type] = {ir.INDEX: ir.I64}
"""A number of one type that is held just as one of another."""


@emits(llvm.Constant)
def _constant(code: Code, op: llvm.Constant) -> None:
    code.define(op.result, _value(op.value, op.result.type))


@emits(llvm.Zero)
def _zero(code: Code, op: llvm.Zero) -> None:
    code.define(op.result, 0 if isinstance(op.result.type, llvm.PointerType) else filled(op.result.type, 0))


@emits(llvm.Poison, llvm.Undef)
def _poison(code: Code, op: llvm.Poison | llvm.Undef) -> None:
    """Defines poison. No answer may depend on the bits of an undef, so it is held to the same rules."""
    code.define(op.result, filled(op.result.type, Undefined(POISON, op)))


@emits(llvm.AddressOf)
def _address_of(code: Code, op: llvm.AddressOf) -> None:
    machine, definition = code.machine, code.machine.symbols.lookup(op, op.global_name)
    assert definition is not None
    if machine.thread is not None and isinstance(definition, llvm.Global) and definition.address_space == WORKGROUP:
        size = llvm.size_of(definition.global_type)  # one that is external and empty is sized by the launch
        is_dynamic = definition.is_external and not size
        buffer = "dynamic_bytes()" if is_dynamic else f"shared_bytes({code.bind(definition)}, {size})"
        code.assign(op.result, f"machine.thread.block.{buffer}.address")
        return
    if definition not in machine.globals:
        with machine.memory.races.ignored():
            _define(machine, definition)
    code.define(op.result, machine.globals[definition])


def _define(machine: Machine, op: ir.Op) -> None:
    """Give a global its memory. A function gets an empty allocation, whose origin tells a call where to go."""
    if not isinstance(op, llvm.Global):
        machine.globals[op] = machine.memory.allocate(0, op, "global").address
        return
    if op.is_external:
        raise ir.Error(f"the global @{op.sym_name} is declared here, but defined elsewhere")
    memory, type = machine.memory, op.global_type
    allocation = memory.allocate(llvm.size_of(type), op, "global")
    address = machine.globals[op] = allocation.address  # at once, since the initializer may refer to it
    count, scalar = flattened(type)
    is_dense = is_direct(scalar) and count * storage_of(scalar).size == allocation.size
    if isinstance(op.value, ir.ElementsAttr | ir.StringAttr) and is_dense:
        MemRef.at(memory, address, scalar, [count]).write(_scalars(op.value, scalar).ravel(), op)
    elif op.value is not None:
        store(memory, address, type, _value(op.value, type), op)
    elif not op.initializer.empty:
        _initialize(machine, op, address)
    if op.constant:
        allocation.freeze()


def _initialize(machine: Machine, op: llvm.Global, address: int) -> None:
    """Runs an initializer. An undef leaves the memory uninitialized, as in the `memref.global` that it stands for."""
    source = op.initializer.entry.terminator.operands[0].op
    if isinstance(source, llvm.Zero):
        MemRef.at(machine.memory, address, ir.I8, [llvm.size_of(op.global_type)]).write(np.zeros((), np.int8), op)
    elif not isinstance(source, llvm.Undef):
        store(machine.memory, address, op.global_type, machine.compiled(op.initializer)(())[0], op)


def _value(attribute: ir.Attribute, type: ir.Type) -> Any:
    if isinstance(attribute, ir.ArrayAttr):
        assert isinstance(type, llvm.StructType | llvm.ArrayType)
        return tuple(map(_value, attribute.elements, member_types(type)))
    if isinstance(attribute, ir.IntegerAttr | ir.FloatAttr) and type is _AS_IS.get(attribute.type, attribute.type):
        return constant(attribute)
    return nested(_scalars(attribute, flattened(type)[1]), type)


def _scalars(attribute: ir.Attribute, type: ir.Type) -> Array:
    """Converts the numbers of an attribute to a scalar type."""
    if isinstance(attribute, ir.StringAttr):
        return np.frombuffer(attribute.value.encode(errors="surrogateescape"), np.int8)
    assert isinstance(attribute, ir.IntegerAttr | ir.FloatAttr | ir.ElementsAttr)
    given = ir.element_of(attribute.type)
    array = np.atleast_1d(defined(as_shaped(constant(attribute), given)))
    if given is type or not isinstance(type, Integer):
        return array
    return wrapped(signed(array, given), type) if isinstance(given, Integer) else from_bits(to_bits(array, given), type)
