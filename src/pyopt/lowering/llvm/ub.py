"""Lowers `ub`."""

from __future__ import annotations

from pyopt.dialects import llvm, ub
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.rewriter import LLVMRewriter


@LLVM_PATTERNS.on(ub.Poison)
def _poison(op: ub.Poison, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(op, llvm.Poison(rewriter.types(op.result.type)))


@LLVM_PATTERNS.on(ub.Unreachable)
def _unreachable(op: ub.Unreachable, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(op, llvm.Unreachable())
