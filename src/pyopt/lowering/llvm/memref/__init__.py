"""Lowers `memref`. Importing a module adds its patterns."""

from pyopt.lowering.llvm.memref import access, copies, storage, views

__all__ = ["access", "copies", "storage", "views"]
