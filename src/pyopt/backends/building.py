"""Pieces of the IR that the back ends add to a module of the LLVM dialect, built at the insertion point."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeGuard

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.rewrite.emit import emit, insert


def word(number: int) -> ir.Value:
    return emit(llvm.Constant.of(number))


def member_address(pointer: ir.Value, type: llvm.StructType, index: int) -> ir.Value:
    """The address of a member, by its offset in bytes, so that the LLVM IR does not spell out the whole struct."""
    return emit(llvm.GetElementPtr(pointer, [llvm.member_offsets(type)[index]], ir.I8))


def load_member(pointer: ir.Value, type: llvm.StructType, index: int, *, invariant: bool = False) -> ir.Value:
    return emit(llvm.Load(member_address(pointer, type, index), type.members[index], invariant=invariant))


def stack_slot(user: ir.Op, type: ir.Type) -> ir.Value:
    """Allocates one value at the start of the function that holds `user`."""
    entry = user.block.region.entry
    with ir.Builder(entry, entry.first, user.location):
        return emit(llvm.Alloca(word(1), type))


def referent(op: ir.Op | None) -> str | None:
    """The function that an op calls, or the symbol whose address it takes."""
    if isinstance(op, llvm.AddressOf):
        return op.global_name
    return op.callee if isinstance(op, llvm.Call) else None


def calls(op: ir.Op | None, *names: str) -> TypeGuard[llvm.Call]:
    return isinstance(op, llvm.Call) and op.callee in names


def hide_definitions(module: ir.Op) -> None:
    """Makes each definition internal, and numbers it.

    Under its own name, a function called `exp` would take the calls that LLVM means for the C library's.
    """
    symbols, names = ir.SymbolTable(module), dict[str, str]()
    for op in module.regions[0].entry:
        if isinstance(op, llvm.Func | llvm.Global) and not op.is_external:
            names[op.sym_name] = symbols.fresh_name(f"defined.{len(names)}")
            op.sym_name, op.linkage, op.linker_visibility = names[op.sym_name], "internal", ""
    for op in module.walk():
        if isinstance(op, llvm.Call) and op.callee in names:
            op.callee = names[op.callee]
        elif isinstance(op, llvm.AddressOf) and op.global_name in names:
            op.global_name = names[op.global_name]


def procedure(name: str, inputs: tuple[ir.Type, ...], body: Callable[..., object], **fields: Any) -> llvm.Func:
    """A function with no result, which `body(*arguments)` fills. `fields` go to `llvm.Func`."""
    function = llvm.Func(name, llvm.FunctionType(llvm.VOID, inputs), block := ir.Block(inputs), **fields)
    with ir.Builder(block, location=function.location):
        body(*block.arguments)
        insert(llvm.Return())
    return function
