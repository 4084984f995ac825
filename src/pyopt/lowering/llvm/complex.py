"""Lowers `complex`. A number is a struct of its two parts."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import complex as dialect
from pyopt.dialects import llvm
from pyopt.ir import Value
from pyopt.lowering.complex.formulas import FORMULAS, Formulas, Parts
from pyopt.lowering.llvm.descriptors import pack
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.rewrite import Pattern
from pyopt.rewrite.emit import emit


def _parts(z: Value, rewriter: LLVMRewriter) -> Parts:
    return Parts(*(rewriter.tentative(llvm.ExtractValue(rewriter.converted(z), [at])) for at in (0, 1)))


def _replace(op: ir.Op, result: Parts | Value, rewriter: LLVMRewriter) -> bool:
    type = rewriter.types(op.results[0].type)
    return rewriter.replace(op, pack(type, [(0,), (1,)], result) if isinstance(result, Parts) else result)


def formula_patterns(formulas: Formulas, benefit: int = 1) -> list[Pattern]:
    def rewrite(op: ir.Op, rewriter: LLVMRewriter) -> bool:
        return _replace(op, formulas[op.name](*(_parts(z, rewriter) for z in op.operands)), rewriter)

    return [Pattern("formula", tuple(formulas), rewrite, benefit)]


LLVM_PATTERNS.extend(formula_patterns(FORMULAS | {"complex.re": lambda z: z.real, "complex.im": lambda z: z.imag}))


@LLVM_PATTERNS.on(dialect.Create)
def _create(op: dialect.Create, rewriter: LLVMRewriter) -> bool:
    return _replace(op, Parts(*map(rewriter.converted, op.operands)), rewriter)


@LLVM_PATTERNS.on(dialect.Constant)
def _constant(op: dialect.Constant, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(op, llvm.Constant(op.properties["value"], rewriter.types(op.result.type)))


@LLVM_PATTERNS.on(dialect.Bitcast)
def _bitcast(op: dialect.Bitcast, rewriter: LLVMRewriter) -> bool:
    """By way of a vector of the two parts."""
    source, type = rewriter.converted(op.operand), op.result.type
    if op.operand.type is type:
        return rewriter.replace(op, source)
    lanes = [rewriter.constant(lane, ir.I32) for lane in (0, 1)]
    if isinstance(type, ir.ComplexType):
        pair = emit(llvm.Bitcast(source, ir.VectorType((2,), rewriter.types(type.element))))
        return _replace(op, Parts(*(emit(llvm.ExtractElement(pair, lane)) for lane in lanes)), rewriter)
    parts = _parts(op.operand, rewriter)
    pair = emit(llvm.Poison(ir.VectorType((2,), parts.real.type)))
    for lane, part in zip(lanes, parts, strict=True):
        pair = emit(llvm.InsertElement(pair, part, lane))
    return rewriter.replace(op, llvm.Bitcast(pair, rewriter.types(type)))
