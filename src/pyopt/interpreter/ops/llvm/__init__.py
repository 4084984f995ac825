"""The `llvm` dialect. A pointer is an integer, a vector is an array, and a struct or an LLVM array is a tuple."""

from pyopt.interpreter.ops.llvm import aggregates, arithmetic, constants, control, convention, intrinsics, memory  # noqa: F401 (they register)
