"""The code for loads and stores. The fast path checks the bounds and the state, and leaves all else to `MemRef`."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.interpreter import Code, MemRef
from pyopt.interpreter.memory.allocations import OFFSET_BITS, is_native
from pyopt.interpreter.memory.storage import Storage, storage_of
from pyopt.runtime.numbers import Integer, integer_range

_QUIETING = {"arith.addf", "arith.subf", "arith.mulf", "arith.divf", "llvm.fadd", "llvm.fsub", "llvm.fmul", "llvm.fdiv"}
"""The commonest ops that make a signalling NaN quiet. That is all that a conversion does to an `f32`."""


def emit_load(code: Code, op: ir.Op, memref: ir.Value, indices: Sequence[str]) -> None:
    """Set the op's result. Each index is an atom."""
    buffer, name, storage, fast = code.name(memref), code.name(op.results[0]), storage_of(op.results[0].type), ""
    if storage.is_plain and code.parallel:
        fast = f"p = {_address(code, memref, indices, storage)}; {_load_at(code, op, 'p', storage)}"
    elif storage.is_plain:
        cell = _cell(code, memref, indices, f"{buffer}.start")
        loaded = _loaded(f"{buffer}.cells", op.results[0], storage)
        fast = f"{name} = miss() if {buffer}.states[t := {cell}] else {loaded}"
    code.attempt(fast, f"{name} = {buffer}.load([{', '.join(indices)}], {code.bind(op)})")


def emit_store(code: Code, op: ir.Op, value: ir.Value, memref: ir.Value, indices: Sequence[str]) -> None:
    buffer, name, storage, fast = code.name(memref), code.name(value), storage_of(value.type), ""
    if storage.is_plain and code.parallel:
        fast = f"p = {_address(code, memref, indices, storage)}; {_store_at(code, op, value, 'p', storage)}"
    elif storage.is_plain:
        cell = _cell(code, memref, indices, f"{buffer}.start")
        fast = f"{buffer}.states[t := {cell}] = 0; {buffer}.cells[t] = {_stored(code, value, storage)}"
    code.attempt(fast, f"{buffer}.store([{', '.join(indices)}], {name}, {code.bind(op)})")


def emit_pointer_load(code: Code, op: ir.Op, address: str, type: ir.Type) -> None:
    """Set the op's result to the number or vector at an address, which is an atom."""
    name, storage = code.name(op.results[0]), storage_of(type)
    fast = _load_at(code, op, address, storage) if storage.is_plain else ""
    code.attempt(fast, f"{name} = {_view(code, address, type)}.load((), {code.bind(op)})")


def emit_pointer_store(code: Code, op: ir.Op, value: ir.Value, address: str, type: ir.Type) -> None:
    name, storage = code.name(value), storage_of(type)
    fast = _store_at(code, op, value, address, storage) if storage.is_plain else ""
    code.attempt(fast, f"{_view(code, address, type)}.store((), {name}, {code.bind(op)})")


def _load_at(code: Code, op: ir.Op, address: str, storage: Storage) -> str:
    read = f"{code.name(op.results[0])} = miss() if states[t] else {_loaded('cells', op.results[0], storage)}"
    return f"{_find(code, address, storage)}; {read}{_record(code, op, storage, write=False)}"


def _store_at(code: Code, op: ir.Op, value: ir.Value, address: str, storage: Storage) -> str:
    write = f"states[t] = 0; cells[t] = {_stored(code, value, storage)}"
    return f"{_find(code, address, storage)}; {write}{_record(code, op, storage, write=True)}"


def _loaded(cells: str, result: ir.Value, storage: Storage) -> str:
    """Returns an expression for the number in cell `t`."""
    cell = f"{cells}[t]" if is_native(storage.dtype) else f"{cells}.item(t)"
    if isinstance(storage.type, Integer) and storage.is_narrow:
        low, high = integer_range(storage.type)
        return f"({cell} - {low:#x} & {high - low:#x}) + {low:#x}"
    return f"n if (n := {cell}) == n else miss()" if _may_change_nan(storage.type, result.users) else cell


def _stored(code: Code, value: ir.Value, storage: Storage) -> str:
    """Returns an expression for what a cell takes."""
    name = code.name(value)
    if isinstance(storage.type, Integer) and storage.is_narrow:
        return f"{name} & {(1 << storage.type.width) - 1:#x}"
    return f"{name} if {name} == {name} else miss()" if _may_change_nan(storage.type, [value.op]) else name


def _may_change_nan(type: ir.Type, neighbours: Sequence[ir.Op | None]) -> bool:
    """Whether the conversion between a cell and a Python float matters to the ops that make or use the number."""
    if type is ir.F32:
        return not all(op is not None and op.name in _QUIETING for op in neighbours)
    return isinstance(type, ir.FloatType) and type is not ir.F64


def _find(code: Code, address: str, storage: Storage) -> str:
    """Returns statements that set `cells`, `states` and the position `t`, and in parallel code `owner`."""
    views, shift = code.bind(code.machine.memory.views(storage.dtype, code.parallel)), storage.size.bit_length() - 1
    position = f"miss() if {address} & {storage.size - 1} else ({address} & {(1 << OFFSET_BITS) - 1}) >> {shift}"
    targets = "cells, states, owner" if code.parallel else "cells, states"
    return f"{targets} = {views}[{address} >> {OFFSET_BITS}]; t = {position}"


def _record(code: Code, op: ir.Op, storage: Storage, write: bool) -> str:
    races = code.bind(code.machine.memory.races)
    return f"; {races}.touch(owner, t, {storage.size}, {write}, {code.bind(op)})" if code.parallel else ""


def _view(code: Code, address: str, type: ir.Type) -> str:
    return f"{code.bind(MemRef.at)}(machine.memory, {address}, {code.bind(type)})"


def _address(code: Code, memref: ir.Value, indices: Sequence[str], storage: Storage) -> str:
    """Returns an expression for an element's address, which misses if it might pass for one in another allocation."""
    buffer = code.name(memref)
    at = f"{buffer}.base + {storage.size} * {_cell(code, memref, indices, f'{buffer}.offset')}"
    return f"{buffer}.allocation.address + t if 0 <= (t := {at}) < {1 << OFFSET_BITS} else miss()"


def _cell(code: Code, memref: ir.Value, indices: Sequence[str], first: str) -> str:
    """Returns an expression for an element's position, counted from `first`, which misses if it is out of bounds."""
    type, buffer = memref.type, code.name(memref)
    assert isinstance(type, ir.MemRefType)
    strides = (None,) * type.rank if type.strided is None else type.strided.strides
    terms, tests = [first], []
    for dim, (index, size, stride) in enumerate(zip(indices, type.shape, strides, strict=True)):
        tests.append(f"0 <= {index} < {f'{buffer}.shape[{dim}]' if size is None else size}")
        terms.append(index if stride == 1 else f"{index} * {f'{buffer}.strides[{dim}]' if stride is None else stride}")
    return f"({' + '.join(terms)} if {' and '.join(tests) or True} else miss())"
