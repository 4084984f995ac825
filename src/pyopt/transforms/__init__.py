"""Transformations that keep a program at its level: canonicalization, CSE, inlining, fusion and their like."""

from pyopt.transforms.canonical import CANONICAL_PATTERNS, emit_folded

__all__ = ["CANONICAL_PATTERNS", "emit_folded"]
