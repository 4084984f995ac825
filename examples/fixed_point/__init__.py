"""A small language of fixed-point numbers, as a plugin. docs/language.md goes through it, a chapter for each file."""

from . import buffers, dialect, lowering, ranges, rules

__all__ = ["buffers", "dialect", "lowering", "ranges", "rules"]
