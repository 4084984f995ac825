"""The pass that applies the folders and canonical patterns."""

from __future__ import annotations

from typing import Literal

from pyopt.ir import Error, Op
from pyopt.ir.diagnostics import did_you_mean
from pyopt.ir.graph.analysis_cache import get_analysis
from pyopt.manager import Pass, option
from pyopt.rewrite import Patterns, apply_greedily
from pyopt.transforms.canonical import CANONICAL_PATTERNS


class Canonicalize(Pass, name="canonicalize"):
    """Fold constants, apply the identities of each dialect, and erase dead code."""

    top_down: bool = option(default=True, help="Visit ops in program order, and not in reverse")
    region_simplify: Literal["disabled", "normal", "aggressive"] = option(
        default="normal", help="Join blocks and drop their needless arguments; 'aggressive' does no more than 'normal'"
    )
    max_iterations: int = option(default=10, help="The most sweeps over all ops, or -1 for no limit")
    max_num_rewrites: int = option(default=-1, help="The most patterns to apply, or -1 for no limit")
    test_convergence: bool = option(default=False, help="Fail if a limit is reached")
    disable_patterns: tuple[str, ...] = option(default=(), help="The names of patterns to leave out")
    enable_patterns: tuple[str, ...] = option(default=(), help="The names of the only patterns to apply")
    check_patterns: bool = option(default=False, help="Check each try of a pattern against what it reports (slow)")

    def run(self, op: Op) -> None:
        if repr(self) in get_analysis(_Settled, op):
            return
        patterns = CANONICAL_PATTERNS
        if self.enable_patterns or self.disable_patterns:
            known = {pattern.name for pattern in patterns}
            for name in self.enable_patterns + self.disable_patterns:
                if name not in known:
                    raise Error(f"there is no canonical pattern '{name}'{did_you_mean(name, sorted(known))}")
            chosen = set(self.enable_patterns or known).difference(self.disable_patterns)
            patterns = Patterns(pattern for pattern in patterns if pattern.name in chosen)
        outcome = apply_greedily(
            op,
            patterns,
            top_down=self.top_down,
            simplify_regions=self.region_simplify != "disabled",
            max_iterations=None if self.max_iterations < 0 else self.max_iterations,
            max_rewrites=None if self.max_num_rewrites < 0 else self.max_num_rewrites,
            debug=self.check_patterns,
        )
        self.statistics.update(outcome.applied)
        if outcome.converged:
            get_analysis(_Settled, op).add(repr(self))
        elif self.test_convergence:
            raise op.error("was still changing when 'canonicalize' reached its limit")


class _Settled(set[str]):
    """The settings of the pass with which an op has reached a fixed point. Like any analysis, an edit drops it."""

    def __init__(self, op: Op) -> None:
        super().__init__()
