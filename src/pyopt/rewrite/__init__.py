"""Patterns, the rewriter that they edit through, and the drivers that apply them."""

from pyopt.rewrite.casts import reconcile_casts
from pyopt.rewrite.conversion import ConversionRewriter, convert
from pyopt.rewrite.legality import ConversionTarget, TypeConverter
from pyopt.rewrite.patterns import Pattern, Patterns
from pyopt.rewrite.rewriter import Listener, Rewriter

__all__ = [
    "ConversionRewriter",
    "ConversionTarget",
    "Listener",
    "Pattern",
    "Patterns",
    "Rewriter",
    "TypeConverter",
    "convert",
    "reconcile_casts",
]
