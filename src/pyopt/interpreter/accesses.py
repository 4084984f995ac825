"""The code for loads and stores. The fast path checks the bounds and the state, and leaves all else to `MemRef`."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.interpreter.codegen import Code
from pyopt.interpreter.memory import OFFSET_BITS, is_native
from pyopt.interpreter.memrefs import MemRef
from pyopt.interpreter.storage import Storage, storage_of


def emit_load(code: Code, op: ir.Op, memref: ir.Value, indices: Sequence[str]) -> None:
    """Set the op's result. Each index is an atom."""
    buffer, name, storage, fast = code.name(memref), code.name(op.results[0]), storage_of(op.results[0].type), ""
    if storage.is_plain and code.parallel:
        fast = f"p = {_address(code, memref, indices, storage)}; {_load_at(code, op, 'p', storage)}"
    elif storage.is_plain:
        cell = _cell(code, memref, indices, f"{buffer}.start")
        fast = f"{name} = miss() if {buffer}.states[t := {cell}] else {buffer}.{_read(storage)}"
    code.attempt(fast, f"{name} = {buffer}.load([{', '.join(indices)}], {code.bind(op)})")


def emit_store(code: Code, op: ir.Op, value: ir.Value, memref: ir.Value, indices: Sequence[str]) -> None:
    buffer, name, storage, fast = code.name(memref), code.name(value), storage_of(value.type), ""
    if storage.is_plain and code.parallel:
        fast = f"p = {_address(code, memref, indices, storage)}; {_store_at(code, op, name, 'p', storage)}"
    elif storage.is_plain:
        fast = (
            f"{buffer}.states[t := {_cell(code, memref, indices, f'{buffer}.start')}] = 0; {buffer}.cells[t] = {name}"
        )
    code.attempt(fast, f"{buffer}.store([{', '.join(indices)}], {name}, {code.bind(op)})")


def emit_pointer_load(code: Code, op: ir.Op, address: str, type: ir.Type) -> None:
    """Set the op's result to the number or vector at an address, which is an atom."""
    name, storage = code.name(op.results[0]), storage_of(type)
    fast = _load_at(code, op, address, storage) if storage.is_plain else ""
    code.attempt(fast, f"{name} = {_view(code, address, type)}.load((), {code.bind(op)})")


def emit_pointer_store(code: Code, op: ir.Op, value: ir.Value, address: str, type: ir.Type) -> None:
    name, storage = code.name(value), storage_of(type)
    fast = _store_at(code, op, name, address, storage) if storage.is_plain else ""
    code.attempt(fast, f"{_view(code, address, type)}.store((), {name}, {code.bind(op)})")


def _load_at(code: Code, op: ir.Op, address: str, storage: Storage) -> str:
    read = f"{code.name(op.results[0])} = miss() if states[t] else {_read(storage)}"
    return f"{_find(code, address, storage)}; {read}{_record(code, op, storage, write=False)}"


def _store_at(code: Code, op: ir.Op, name: str, address: str, storage: Storage) -> str:
    return f"{_find(code, address, storage)}; states[t] = 0; cells[t] = {name}{_record(code, op, storage, write=True)}"


def _read(storage: Storage) -> str:
    return "cells[t]" if is_native(storage.dtype) else "cells.item(t)"


def _find(code: Code, address: str, storage: Storage) -> str:
    """Statements that set `cells`, `states` and the position `t`, and in parallel code the allocation `owner`."""
    views, shift = code.bind(code.machine.memory.views(storage.dtype, code.parallel)), storage.size.bit_length() - 1
    position = f"miss() if {address} & {storage.size - 1} else ({address} & {(1 << OFFSET_BITS) - 1}) >> {shift}"
    return f"cells, states{', owner' * code.parallel} = {views}[{address} >> {OFFSET_BITS}]; t = {position}"


def _record(code: Code, op: ir.Op, storage: Storage, write: bool) -> str:
    races = code.bind(code.machine.memory.races)
    return f"; {races}.touch(owner, t, {storage.size}, {write}, {code.bind(op)})" if code.parallel else ""


def _view(code: Code, address: str, type: ir.Type) -> str:
    return f"{code.bind(MemRef.at)}(machine.memory, {address}, {code.bind(type)})"


def _address(code: Code, memref: ir.Value, indices: Sequence[str], storage: Storage) -> str:
    """An expression for an element's address, which misses if it might pass for one in another allocation."""
    buffer = code.name(memref)
    at = f"{buffer}.base + {storage.size} * {_cell(code, memref, indices, f'{buffer}.offset')}"
    return f"{buffer}.allocation.address + t if 0 <= (t := {at}) < {1 << OFFSET_BITS} else miss()"


def _cell(code: Code, memref: ir.Value, indices: Sequence[str], first: str) -> str:
    """An expression for an element's position, counted from `first`, which misses if it is out of bounds."""
    type, buffer = memref.type, code.name(memref)
    assert isinstance(type, ir.MemRefType)
    strides = (None,) * type.rank if type.strided is None else type.strided.strides
    terms, tests = [first], []
    for dim, (index, size, stride) in enumerate(zip(indices, type.shape, strides, strict=True)):
        tests.append(f"0 <= {index} < {f'{buffer}.shape[{dim}]' if size is None else size}")
        terms.append(index if stride == 1 else f"{index} * {f'{buffer}.strides[{dim}]' if stride is None else stride}")
    return f"({' + '.join(terms)} if {' and '.join(tests) or True} else miss())"
