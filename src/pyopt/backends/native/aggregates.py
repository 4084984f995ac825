"""Passes long lists of arguments and results through memory, one member at a time.

LLVM takes quadratic time to allocate and schedule values that are all live at once, as arguments are on entry. Its time
for each `insertvalue`, `extractvalue` and return also grows with the size of the struct.

    llvm.func @f() -> struct<(A, B)>            llvm.func @f(%out: ptr)
      %0 = insertvalue %a, poison[0]              store %a, %out
      %1 = insertvalue %b, %0[1]                  store %b, %out + size_of(A)
      return %1                                   return
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial

from pyopt import ir
from pyopt.backends.building import load_member, member_address, procedure, stack_slot
from pyopt.dialects import llvm
from pyopt.rewrite.emit import emit, insert

_MOST_MEMBERS = 32
_MOST_PARAMETERS = 160


def read_from_frame(function: llvm.Func, frame: llvm.StructType, positions: Iterable[int]) -> None:
    """If the function has many parameters, loads these where they are used, through a new one that points to a `frame`.

    No op of the module may refer to the function.
    """
    entry, attributes = function.body.entry, function.argument_attributes()
    if len(attributes) <= _MOST_PARAMETERS or function.function_type.variadic:
        return
    pointer = _add_pointer(function, function.function_type.result)
    for position in positions:
        parameter = entry.arguments[position]
        if attributes[position]:
            continue
        for user in parameter.users:
            with ir.Builder.before(user):
                value = load_member(pointer, frame, position, invariant=True)
            user.set_operands([value if operand is parameter else operand for operand in user.operands])


def return_through_memory(module: ir.Op) -> None:
    """Rewrites each function that returns a large struct and is only called directly, and its calls."""
    escaping = {op.global_name for op in module.walk(llvm.AddressOf)}
    storing = cache(partial(_define_store, ir.SymbolTable(module)))
    changed: dict[str, llvm.StructType] = {}
    for function in module.walk(llvm.Func):
        type = function.function_type.result
        if not isinstance(type, llvm.StructType) or type.packed or len(type.members) <= _MOST_MEMBERS:
            continue
        if not (function.is_external or function.function_type.variadic or function.sym_name in escaping):
            changed[function.sym_name] = type
            _store_results(function, type, storing)
    for call in module.walk(llvm.Call):
        if call.callee is not None and call.callee in changed:
            with ir.Builder.before(call):
                _load_results(call, changed[call.callee])


def _add_pointer(function: llvm.Func, result: ir.Type) -> ir.Value:
    """Gives the function a last parameter, through which it may read and write, and a new result type."""
    attributes = function.argument_attributes()
    pointer = function.body.entry.add_argument(llvm.PTR, function.location)
    function.function_type = llvm.FunctionType(result, function.body.entry.argument_types)
    function.memory_effects = None
    function.set_argument_attributes([*attributes, {}])
    return pointer


def _define_store(symbols: ir.SymbolTable, type: ir.Type) -> str:
    """A function that stores its second argument. Merging and scheduling a long run of stores is quadratic too."""

    def store(address: ir.Value, value: ir.Value) -> None:
        insert(llvm.Store(value, address))

    return symbols.insert(procedure("store", (llvm.PTR, type), store, linkage="internal", no_inline=True))


def _store_results(function: llvm.Func, type: llvm.StructType, storing: Callable[[ir.Type], str]) -> None:
    out, function.res_attrs = _add_pointer(function, llvm.VOID), None
    for exit in function.walk(llvm.Return):
        rest = exit.operands[0]
        exit.set_operands([])
        members: dict[int, ir.Value] = {}
        while isinstance(insertion := rest.op, llvm.InsertValue) and len(insertion.position) == 1 and not rest.uses:
            members.setdefault(insertion.position[0], insertion.value)
            rest = insertion.container
            insertion.erase()
        with ir.Builder.before(exit):
            for index in range(len(type.members)):
                member = members.get(index) or emit(llvm.ExtractValue(rest, [index]))
                insert(llvm.Call(storing(member.type), [member_address(out, type, index), member]))


def _load_results(call: llvm.Call, type: llvm.StructType) -> None:
    result, store = call.results[0], call.next
    is_plain_store = isinstance(store, llvm.Store) and not (store.volatile or store.alignment)
    if store is not None and is_plain_store and list(result.users) == [store]:
        out = store.operands[1]
        store.erase()
    else:
        out = stack_slot(call, type)
    direct = llvm.Call(call.callee, [*call.operands, out], calling_convention=call.calling_convention)
    if call.arg_attrs:
        direct.arg_attrs = (*call.arg_attrs, ir.DictionaryAttr(()))
    insert(direct)
    for user in list(result.users):
        if isinstance(user, llvm.ExtractValue):
            index, *inner = user.position
            member = load_member(out, type, index)
            user.replace_with([emit(llvm.ExtractValue(member, inner)) if inner else member])
    if result.uses:
        result.replace_uses(emit(llvm.Load(out, type)))
    call.erase()
