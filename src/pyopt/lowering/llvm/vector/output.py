"""Lowers `vector.print` to calls of the print helpers that `mlir-runner` links."""

from __future__ import annotations

from functools import partial

from pyopt import ir
from pyopt.dialects import llvm, vector
from pyopt.ir import Value
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.elementwise import resize
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.lowering.llvm.vector.rows import lane_count, member
from pyopt.rewrite.emit import constant, emit

_FLOATS = (ir.F16, ir.BF16, ir.F32, ir.F64)


@LLVM_PATTERNS.on(vector.Print)
def _print(op: vector.Print, rewriter: LLVMRewriter) -> bool:
    if op.string_literal is not None:
        rewriter.call("printString", [rewriter.string(op.string_literal, "vector_print_str")])
        return rewriter.erase(op)
    if op.source is not None:
        element = ir.element_of(op.source.type)
        if not (element in _FLOATS or (isinstance(element, ir.IntegerType | ir.IndexType) and element.width <= 64)):
            return rewriter.fail(f"no helper prints {element}")
        _print_value(element, rewriter, rewriter.converted(op.source))
    if op.punctuation != "no_punctuation":
        _punctuate(rewriter, op.punctuation)
    return rewriter.erase(op)


def _punctuate(rewriter: LLVMRewriter, mark: str) -> None:
    rewriter.call(f"print{mark.title()}", [])


def _print_value(element: ir.Type, rewriter: LLVMRewriter, value: Value) -> None:
    """`element` is the scalar type before conversion, which tells whether it has a sign."""
    if isinstance(value.type, ir.VectorType):
        rewriter.call_helper("print_row", element, [value], None, partial(_print_row, element))
    elif isinstance(value.type, llvm.ArrayType):
        for index in range(value.type.length):
            _punctuate(rewriter, "comma" if index else "open")
            _print_value(element, rewriter, member(value, (index,)))
        _punctuate(rewriter, "close")
    elif element in (ir.F16, ir.BF16):
        rewriter.call(f"print{str(element).upper()}", [emit(llvm.Bitcast(value, ir.I16))])
    elif element in _FLOATS:
        rewriter.call(f"print{str(element).upper()}", [value])
    else:
        signed = isinstance(element, ir.IntegerType) and element.sign != "u" and element.width > 1
        rewriter.call("printI64" if signed else "printU64", [resize(value, ir.I64, signed=signed)])


def _print_row(element: ir.Type, rewriter: LLVMRewriter, row: Value) -> None:
    def print_lane(mark: str, lane: Value) -> None:
        _punctuate(rewriter, mark)
        _print_value(element, rewriter, emit(llvm.ExtractElement(row, lane)))

    print_lane("open", constant(0))
    rewriter.loop(lane_count(row.type) - 1, lambda i: print_lane("comma", i + 1))
    _punctuate(rewriter, "close")
