"""Writes the LLVM dialect as the text of LLVM IR. It needs no LLVM."""
