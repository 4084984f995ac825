"""Patterns, the rewriter that they edit through, and the drivers that apply them."""

from pyopt.rewrite.casts import reconcile_casts
from pyopt.rewrite.conversion import ConversionRewriter, convert
from pyopt.rewrite.folding import FOLDERS, MATERIALIZERS, Constants, Folded, constant_of, fold, scalar_of
from pyopt.rewrite.greedy import Outcome, apply_greedily
from pyopt.rewrite.legality import ConversionTarget, TypeConverter
from pyopt.rewrite.patterns import Pattern, Patterns
from pyopt.rewrite.rewriter import Listener, Rewriter
from pyopt.rewrite.rules.rule_sets import Rules
from pyopt.rewrite.rules.terms import Rule, RuleError, Term, Variable, constants, match, variables
from pyopt.rewrite.structural import STRUCTURAL_PATTERNS, retype

__all__ = [
    "FOLDERS",
    "MATERIALIZERS",
    "STRUCTURAL_PATTERNS",
    "Constants",
    "ConversionRewriter",
    "ConversionTarget",
    "Folded",
    "Listener",
    "Outcome",
    "Pattern",
    "Patterns",
    "Rewriter",
    "Rule",
    "RuleError",
    "Rules",
    "Term",
    "TypeConverter",
    "Variable",
    "apply_greedily",
    "constant_of",
    "constants",
    "convert",
    "fold",
    "match",
    "reconcile_casts",
    "retype",
    "scalar_of",
    "variables",
]
