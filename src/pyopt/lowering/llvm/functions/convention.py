"""MLIR's calling convention: a memref argument is passed as its fields, and several results go in one struct."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.ir import Value
from pyopt.lowering.llvm.descriptors import Descriptor, UnrankedDescriptor, pack
from pyopt.lowering.llvm.emitter import tentative
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.lowering.llvm.types import LLVMTypeConverter
from pyopt.rewrite.emit import as_value


def parameter_types(types: LLVMTypeConverter, type: ir.Type) -> Sequence[ir.Type]:
    """The parameters that one argument becomes."""
    if isinstance(type, ir.MemRefType):
        return [types.pointer_type(type)] * 2 + [types.index] * (1 + 2 * type.rank)
    return types.unranked.members if isinstance(type, ir.UnrankedMemRefType) else [types(type)]


def result_type(types: LLVMTypeConverter, results: Sequence[ir.Type]) -> ir.Type | None:
    converted = tuple(map(types, results))
    return llvm.StructType(converted) if len(converted) > 1 else next(iter(converted), None)


def function_type(types: LLVMTypeConverter, signature: ir.FunctionType, variadic: bool = False) -> llvm.FunctionType:
    parameters = [parameter for type in signature.inputs for parameter in parameter_types(types, type)]
    return llvm.FunctionType(result_type(types, signature.results) or llvm.VOID, tuple(parameters), variadic)


def pass_arguments(rewriter: LLVMRewriter, arguments: Iterable[Value]) -> list[Value]:
    """The operands of a call, from its arguments as they were before lowering."""
    passed: list[Value] = []
    for argument in arguments:
        if isinstance(argument.type, ir.MemRefType):
            passed += map(as_value, rewriter.descriptor(argument).fields)
        elif isinstance(argument.type, ir.UnrankedMemRefType):
            passed += rewriter.unranked(argument)
        else:
            passed.append(rewriter.converted(argument))
    return passed


def receive_arguments(rewriter: LLVMRewriter, types: Iterable[ir.Type], parameters: Iterable[Value]) -> list[Value]:
    """The converted arguments of these `types`, put together again."""
    received, remaining = [], iter(parameters)
    for type in types:
        fields = [next(remaining) for _ in parameter_types(rewriter.types, type)]
        if isinstance(type, ir.MemRefType):
            received.append(rewriter.memref(type, Descriptor.of(fields)))
        elif isinstance(type, ir.UnrankedMemRefType):
            received.append(UnrankedDescriptor(*fields).pack())
        else:
            received += fields
    return received


def pass_results(rewriter: LLVMRewriter, results: Sequence[Value]) -> Value | None:
    """What a function returns. The descriptor behind an unranked memref moves to the heap, to outlive the frame."""
    values = []
    for result in results:
        if isinstance(result.type, ir.UnrankedMemRefType):
            values.append(rewriter.unranked(result).move_to_heap().pack())
        else:
            values.append(rewriter.converted(result))
    if len(values) < 2:
        return next(iter(values), None)
    struct = llvm.StructType(tuple([value.type for value in values]))
    return pack(struct, [[position] for position in range(len(values))], values)


def receive_results(rewriter: LLVMRewriter, types: Sequence[ir.Type], returned: Sequence[Value]) -> list[Value]:
    """The converted results of a call. The descriptor behind an unranked memref moves to the stack."""
    values = list(returned)
    if len(types) > 1:
        values = [tentative(llvm.ExtractValue(returned[0], [position])) for position in range(len(types))]
    for position, type in enumerate(types):
        if isinstance(type, ir.UnrankedMemRefType):
            heap = UnrankedDescriptor.unpack(values[position])
            values[position] = heap.move_to_stack().pack()
    return values
