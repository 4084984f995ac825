"""Ships a function as plain C: a header, an object that calls no allocator, and a program that runs it."""

from pyopt.backends.export.driver import Export, export

__all__ = ["Export", "export"]
