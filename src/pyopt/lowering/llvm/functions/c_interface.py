"""The `_mlir_ciface_` functions, which pass descriptors and struct results by address, as C can."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.lowering.llvm.descriptors import field_positions
from pyopt.lowering.llvm.functions.convention import receive_arguments
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.rewrite.emit import constant, emit, insert

EMIT_C_INTERFACE = "llvm.emit_c_interface"

_LONGEST_OPTIMIZED_CALL = 256
"""In arguments. LLVM takes far more than linear time to optimize a call, and a model's weights make thousands."""


def add_c_interface(rewriter: LLVMRewriter, function: llvm.Func, signature: ir.FunctionType) -> None:
    """Let C call a function that has a body, or define one that has none. `signature` is that before lowering."""
    name, result = f"_mlir_ciface_{function.sym_name}", function.function_type.result
    if taken := rewriter.symbol_table.get(name):
        raise function.error(f"needs the name @{name} for its C interface").note("it is taken here", taken.location)
    inputs = [llvm.PTR if isinstance(type, ir.MEMREF_TYPES) else rewriter.types(type) for type in signature.inputs]
    if isinstance(result, llvm.StructType):
        inputs, result = [llvm.PTR, *inputs], llvm.VOID
    interface = llvm.Func(name, llvm.FunctionType(result, tuple(inputs)), attributes={EMIT_C_INTERFACE: ir.UNIT})
    interface.sym_visibility = function.sym_visibility
    insert(interface)
    if function.is_external:
        function.linkage = "private"
        with _enter(rewriter, function) as inner:
            _call_out(inner, interface, signature, function.function_type.result)
    else:
        with _enter(rewriter, interface) as inner:
            _call_in(inner, function, signature)
        if len(function.function_type.inputs) > _LONGEST_OPTIMIZED_CALL:
            interface.no_inline = interface.optimize_none = True


def _enter(rewriter: LLVMRewriter, function: llvm.Func) -> LLVMRewriter:
    function.body.insert(ir.Block(function.function_type.inputs))
    return rewriter.at(function.body.entry)


def _call_in(rewriter: LLVMRewriter, function: llvm.Func, signature: ir.FunctionType) -> None:
    by_address = isinstance(function.function_type.result, llvm.StructType)
    parameters, passed = rewriter.block.arguments, []
    for type, parameter in zip(signature.inputs, parameters[1:] if by_address else parameters, strict=True):
        if isinstance(type, ir.MEMREF_TYPES):
            struct = emit(llvm.Load(parameter, rewriter.types(type)))
            positions = field_positions(type.rank) if isinstance(type, ir.MemRefType) else [(0,), (1,)]
            passed += [emit(llvm.ExtractValue(struct, position)) for position in positions]
        else:
            passed.append(parameter)
    returned = insert(llvm.Call(function.sym_name, passed, *function.function_type.results)).result
    if by_address:
        insert(llvm.Store(returned, parameters[0]))
    insert(llvm.Return(None if by_address else returned))


def _call_out(rewriter: LLVMRewriter, interface: llvm.Func, signature: ir.FunctionType, result: ir.Type) -> None:
    def slot(type: ir.Type) -> ir.Value:
        return emit(llvm.Alloca(constant(1), type))

    by_address = isinstance(result, llvm.StructType)
    passed = [slot(result)] if by_address else []
    arguments = receive_arguments(rewriter, signature.inputs, rewriter.block.arguments)
    for type, argument in zip(signature.inputs, arguments, strict=True):
        if isinstance(type, ir.MEMREF_TYPES):
            passed.append(slot(argument.type))
            insert(llvm.Store(argument, passed[-1]))
        else:
            passed.append(argument)
    returned = insert(llvm.Call(interface.sym_name, passed, *interface.function_type.results)).result
    insert(llvm.Return(emit(llvm.Load(passed[0], result)) if by_address else returned))
