"""Lowers `func`."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import func, llvm
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.functions import convention
from pyopt.lowering.llvm.functions.bare_pointers import BarePointers
from pyopt.lowering.llvm.functions.c_interface import EMIT_C_INTERFACE, add_c_interface
from pyopt.lowering.llvm.rewriter import LLVMRewriter


@LLVM_PATTERNS.on(func.Func)
def _function(op: func.Func, rewriter: LLVMRewriter) -> bool:
    bare, (inputs, results) = BarePointers(rewriter, op), (op.signature.inputs, op.signature.results)
    if not (rewriter.require_types(inputs + results) and bare.require_static(inputs + results)):
        return False
    signature = ir.FunctionType(bare.types(inputs), bare.types(results))
    if _is_variadic(op) and EMIT_C_INTERFACE in op.attributes:
        return rewriter.fail("a variadic function cannot have a C interface")
    type = convention.function_type(rewriter.types, signature, _is_variadic(op))
    function = llvm.Func(op.sym_name, type, sym_visibility=op.sym_visibility, no_inline=op.no_inline)
    _copy_attributes(rewriter, op, signature, function)
    rewriter.insert(function).body.take_blocks(op.body)
    rewriter.erase(op)
    if not function.is_external:
        entry, *others = function.body
        old = entry.replace_arguments(type.inputs)
        with rewriter.at(entry, entry.first) as start:
            new = convention.receive_arguments(start, signature.inputs, entry.arguments)
        for before, after in zip(old, BarePointers(start, function).restore(inputs, new), strict=True):
            after.name = before.name
            rewriter.replace_uses(before, after)
        for block in others:  # a branch converts the blocks that it reaches
            if not block.uses and all(map(rewriter.types.find, block.argument_types)):
                rewriter.convert_block(block)
    if EMIT_C_INTERFACE in op.attributes:
        add_c_interface(rewriter, function, signature)
    return True


def _is_variadic(function: ir.Op | None) -> bool:
    if isinstance(function, llvm.Func):
        return function.function_type.variadic
    return function is not None and function.attributes.get("func.varargs") is ir.TRUE


def _copy_attributes(rewriter: LLVMRewriter, old: func.Func, signature: ir.FunctionType, new: llvm.Func) -> None:
    for key, attribute in _surviving(old.attributes).items():
        own = "linkage" if key == "llvm.linkage" else key
        if (field := new.schema.properties.get(own)) is None:
            new.attributes[key] = attribute
        elif field.kind.accepts(attribute):
            new.properties[own] = attribute
        else:
            raise old.error(f"needs '{key}' to be {field.kind.description}, not {attribute}")
    parameters: list[dict[str, ir.Attribute]] = []
    for type, attributes in zip(signature.inputs, old.argument_attributes(), strict=True):
        # Those of a memref describe the pointer that is read through.
        count = len(convention.parameter_types(rewriter.types, type))
        parameters += [_surviving(attributes) if position == min(1, count - 1) else {} for position in range(count)]
    new.set_argument_attributes(parameters)
    if len(old.signature.results) == 1:
        new.set_result_attributes([_surviving(old.result_attributes()[0])])


def _surviving(attributes: dict[str, ir.Attribute]) -> dict[str, ir.Attribute]:
    """Drops the attributes of a dialect that lowering leaves behind, such as `bufferization.writable`."""
    return {key: value for key, value in attributes.items() if not key.startswith(("bufferization.", "func."))}


@LLVM_PATTERNS.on(func.Return)
def _return(op: func.Return, rewriter: LLVMRewriter) -> bool:
    if isinstance(op.parent_op, func.Func):
        return rewriter.fail("its function has not been lowered")
    values = BarePointers(rewriter, op.parent_op).strip(op.values)
    return rewriter.replace(op, llvm.Return(convention.pass_results(rewriter, values)))


@LLVM_PATTERNS.on(func.Call, func.CallIndirect)
def _call(op: func.Call | func.CallIndirect, rewriter: LLVMRewriter) -> bool:
    callee = rewriter.symbols.lookup(op, op.target) if op.target else None
    bare = BarePointers(rewriter, callee)
    if not bare.require_static(op.operand_types + op.result_types):
        return False
    operands, types = convention.pass_arguments(rewriter, bare.strip(op.operands)), bare.types(op.result_types)
    call = llvm.Call(op.target, operands, convention.result_type(rewriter.types, types))
    if _is_variadic(callee):
        call.variadic_type = call.callee_type.replace(variadic=True)
    results = convention.receive_results(rewriter, types, rewriter.insert(call).results)
    return rewriter.replace(op, bare.restore(op.result_types, results))


@LLVM_PATTERNS.on(func.Constant)
def _function_address(op: func.Constant, rewriter: LLVMRewriter) -> bool:
    bare, type = BarePointers(rewriter, rewriter.symbols.lookup(op, op.value)), op.result.type
    if isinstance(type, ir.FunctionType) and any(map(bare.is_bare, type.inputs + type.results)):
        return rewriter.fail("an indirect call would not know that its function has 'llvm.bareptr'")
    return rewriter.replace(op, llvm.AddressOf(op.value))
