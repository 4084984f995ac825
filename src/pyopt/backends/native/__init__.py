"""The native engine: compiles a function with LLVM, loads it into this process, and calls it on numpy arrays."""

from pyopt.backends.native.function import NativeFunction

__all__ = ["NativeFunction"]
