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
    buffer, name, fast = code.name(memref), code.name(op.results[0]), ""
    if cell := _cell(code, memref, indices):
        read = f"{buffer}.cells[t]" if is_native(storage_of(op.results[0].type).dtype) else f"{buffer}.cells.item(t)"
        fast = f"{name} = miss() if {buffer}.states[t := {cell}] else {read}"
    code.attempt(fast, f"{name} = {buffer}.load([{', '.join(indices)}], {code.bind(op)})")


def emit_store(code: Code, op: ir.Op, value: ir.Value, memref: ir.Value, indices: Sequence[str]) -> None:
    buffer, name, fast = code.name(memref), code.name(value), ""
    if cell := _cell(code, memref, indices):
        fast = f"{buffer}.states[t := {cell}] = 0; {buffer}.cells[t] = {name}"
    code.attempt(fast, f"{buffer}.store([{', '.join(indices)}], {name}, {code.bind(op)})")


def emit_pointer_load(code: Code, op: ir.Op, address: str, type: ir.Type) -> None:
    """Set the op's result to the number or vector at an address, which is an atom."""
    name, storage, fast = code.name(op.results[0]), storage_of(type), ""
    if found := _find(code, address, storage):
        fast = (
            f"{found}; {name} = miss() if states[t] else {'cells[t]' if is_native(storage.dtype) else 'cells.item(t)'}"
        )
    code.attempt(fast, f"{name} = {_view(code, address, type)}.load((), {code.bind(op)})")


def emit_pointer_store(code: Code, op: ir.Op, value: ir.Value, address: str, type: ir.Type) -> None:
    name, fast = code.name(value), ""
    if found := _find(code, address, storage_of(type)):
        fast = f"{found}; states[t] = 0; cells[t] = {name}"
    code.attempt(fast, f"{_view(code, address, type)}.store((), {name}, {code.bind(op)})")


def _find(code: Code, address: str, storage: Storage) -> str:
    """Statements that set `cells`, `states` and the position `t`; none if there is no fast path."""
    if code.parallel or not storage.is_plain:
        return ""
    views, shift = code.bind(code.machine.memory.views(storage.dtype)), storage.size.bit_length() - 1
    position = f"miss() if {address} & {storage.size - 1} else ({address} & {(1 << OFFSET_BITS) - 1}) >> {shift}"
    return f"cells, states = {views}[{address} >> {OFFSET_BITS}]; t = {position}"


def _view(code: Code, address: str, type: ir.Type) -> str:
    return f"{code.bind(MemRef.at)}(machine.memory, {address}, {code.bind(type)})"


def _cell(code: Code, memref: ir.Value, indices: Sequence[str]) -> str:
    """An expression for the position in `cells`, which misses if out of bounds; none if there is no fast path."""
    type, buffer = memref.type, code.name(memref)
    assert isinstance(type, ir.MemRefType)
    if code.parallel or not storage_of(type.element).is_plain:
        return ""
    strides = (None,) * type.rank if type.strided is None else type.strided.strides
    terms, tests = [f"{buffer}.start"], []
    for dim, (index, size, stride) in enumerate(zip(indices, type.shape, strides, strict=True)):
        tests.append(f"0 <= {index} < {f'{buffer}.shape[{dim}]' if size is None else size}")
        terms.append(index if stride == 1 else f"{index} * {f'{buffer}.strides[{dim}]' if stride is None else stride}")
    return f"({' + '.join(terms)} if {' and '.join(tests) or True} else miss())"
