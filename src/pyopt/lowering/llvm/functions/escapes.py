"""Escape analysis: the SSA values that may hold the address of some stack memory."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt import ir
from pyopt.dialects import func, llvm, memref
from pyopt.ir import Effect, Op, Value
from pyopt.ir.graph.symbols import symbol_scope
from pyopt.ir.traits import Terminator

_HOLDING_TYPES = (*ir.MEMREF_TYPES, *ir.TENSOR_TYPES, llvm.PointerType, llvm.StructType, llvm.ArrayType)
_TO_INTEGER = (llvm.PtrToInt, memref.ExtractAlignedPointerAsIndex)
_KEEPS_NO_POINTER = ("free", "memcmp", "memcpy", "memmove", "memrefCopy", "memset", "printf", "printString", "puts")


def holders(source: Value, symbols: ir.SymbolTables) -> set[Value] | None:
    """`source` and the values that may point into the same memory, in callees too.

    None if the address escapes: if it may be stored, or is given to code that cannot be seen. For an unranked memref
    the memory is its descriptor, of which a ranked memref holds nothing.
    """
    is_descriptor = isinstance(source.type, ir.UnrankedMemRefType)
    found, pending = {source}, [source]
    while pending:
        value = pending.pop()
        for user, position in value.uses:
            if _captures(user, position, symbols):
                return None
            for receiver in _receivers(user, position, symbols):
                if receiver in found or (is_descriptor and isinstance(receiver.type, ir.MemRefType)):
                    continue
                is_address = isinstance(user, _TO_INTEGER) or not _is_pointer(value.type)
                if _is_pointer(receiver.type) or (is_address and receiver.type is not ir.I1):
                    found.add(receiver)
                    pending.append(receiver)
    return found


def _is_pointer(type: ir.Type) -> bool:
    return isinstance(type, _HOLDING_TYPES) or isinstance(ir.element_of(type), llvm.PointerType)


def _parameters(call: ir.CallLike, position: int, symbols: ir.SymbolTables) -> list[Value] | None:
    """The arguments of the callees that may receive an operand, or None if unseen code may keep it."""
    callees: list[Op | None]
    if isinstance(call, func.CallIndirect):
        type, position = call.operands[0].type, position - 1
        callees = [op for op in symbol_scope(call).walk(func.Func) if op.function_type is type]
    else:
        callees = [symbols.lookup(call, call.target) if call.target else None]
    found: list[Value] = []
    for callee in callees:
        if not isinstance(callee, ir.FunctionLike):
            return None
        if callee.is_external:  # by MLIR's convention, a function only borrows a memref
            if not isinstance(callee, func.Func) and callee.symbol not in _KEEPS_NO_POINTER:
                return None
        elif position < len(callee.signature.inputs):
            found.append(callee.regions[0].entry.arguments[position])
        else:
            return None
    return found


def _captures(user: Op, position: int, symbols: ir.SymbolTables) -> bool:
    if isinstance(user, ir.CallLike):
        return _parameters(user, position, symbols) is None
    if isinstance(user, llvm.Store):
        return position == 0
    if Terminator in user.traits:
        return False
    effects = user.effects()
    kinds, buffers = {kind for kind, _ in effects}, {buffer for _, buffer in effects}
    return Effect.UNKNOWN in kinds or (Effect.WRITE in kinds and user.operands[position] not in buffers)


def _receivers(user: Op, position: int, symbols: ir.SymbolTables) -> Iterator[Value]:
    """The values that may be made from an operand."""
    if isinstance(user, ir.Branch):
        for successor, span in zip(user.successors, user.forwarded(), strict=True):
            if position in span:
                yield successor.arguments[position - span.start]
    elif isinstance(user, ir.CallLike):
        yield from user.results
        yield from _parameters(user, position, symbols) or ()
    elif not isinstance(user, llvm.Load):  # an address that can be loaded has escaped already
        owner = user.block.region.op if Terminator in user.traits else user
        if not isinstance(owner, ir.FunctionLike):
            yield from owner.results
            yield from (argument for region in owner.regions for block in region for argument in block.arguments)
