"""Writes the LLVM dialect as the text of LLVM IR. It needs no LLVM."""

from pyopt.backends.llvm_ir.module import to_llvm_ir

__all__ = ["to_llvm_ir"]
