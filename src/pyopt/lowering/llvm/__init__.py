"""Lowering to the LLVM dialect. The patterns for a dialect are in the module of its name, which loads on first need."""

from pyopt.lowering.llvm.descriptors import Descriptor, dense_strides
from pyopt.lowering.llvm.driver import LLVM_PATTERNS, lower_to_llvm
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.lowering.llvm.types import LLVMTypeConverter

__all__ = ["LLVM_PATTERNS", "Descriptor", "LLVMRewriter", "LLVMTypeConverter", "dense_strides", "lower_to_llvm"]
