"""The passes that simplify a program without changing its level."""

from __future__ import annotations

from typing import Literal

from pyopt.ir import Error, Op
from pyopt.ir.diagnostics import did_you_mean
from pyopt.manager import Pass, option

__all__ = [
    "CSE", "SCCP", "Canonicalize", "Inline", "LinalgFuseElementwiseOps", "LinalgGeneralizeNamedOps",
    "LoopInvariantCodeMotion", "MathUpliftToFMA", "SymbolDCE",
]  # fmt: skip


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
        from pyopt.rewrite import Patterns, apply_greedily
        from pyopt.transforms import CANONICAL_PATTERNS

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
        if self.test_convergence and not outcome.converged:
            raise op.error("was still changing when 'canonicalize' reached its limit")


class CSE(Pass, name="cse"):
    """Replace each op by an earlier one that computes the same."""

    def run(self, op: Op) -> None:
        from pyopt.transforms.cse import eliminate_common_subexpressions

        self.statistics["removed"] += eliminate_common_subexpressions(op)


class Inline(Pass, name="inline"):
    """Replace calls by the bodies of their callees, and erase the private functions that this leaves unused."""

    default_pipeline: Literal["canonicalize", ""] = option(default="canonicalize", help="What to run around inlining")

    def run(self, op: Op) -> None:
        from pyopt.transforms.inlining import inline_calls
        from pyopt.transforms.symbol_dce import erase_dead_symbols

        if self.default_pipeline:
            Canonicalize().run(op)  # which makes indirect calls direct
        inlined = inline_calls(op)
        self.statistics["inlined"] += len(inlined)
        if inlined:
            erase_dead_symbols(op, set(inlined))
            if self.default_pipeline:
                Canonicalize().run(op)


class SymbolDCE(Pass, name="symbol-dce"):
    """Erase the private functions and globals that nothing public refers to."""

    def run(self, op: Op) -> None:
        from pyopt.transforms.symbol_dce import erase_dead_symbols

        self.statistics["erased"] += erase_dead_symbols(op)


class SCCP(Pass, name="sccp"):
    """Find the values that are constant along every path that can be taken, even through loops and calls."""

    def run(self, op: Op) -> None:
        from pyopt.transforms.sccp import propagate_constants

        self.statistics["replaced"] += propagate_constants(op)


class LoopInvariantCodeMotion(Pass, name="loop-invariant-code-motion"):
    """Move ops that are the same in every iteration, and cannot fault, out of their loops."""

    def run(self, op: Op) -> None:
        from pyopt.transforms.licm import hoist_loop_invariants

        self.statistics["moves"] += hoist_loop_invariants(op)


class MathUpliftToFMA(Pass, name="math-uplift-to-fma"):
    """Turn `a * b + c` into `math.fma`, where both ops have the fast-math flag `contract`."""

    def run(self, op: Op) -> None:
        from pyopt.rewrite import apply_greedily
        from pyopt.transforms.math.fma import FMA_RULES

        self.statistics.update(apply_greedily(op, FMA_RULES).applied)


class LinalgGeneralizeNamedOps(Pass, name="linalg-generalize-named-ops"):
    """Turn every structured op into `linalg.generic`."""

    def run(self, op: Op) -> None:
        from pyopt.transforms.linalg.generalize import generalize_named_ops

        generalize_named_ops(op)


class LinalgFuseElementwiseOps(Pass, name="linalg-fuse-elementwise-ops"):
    """Fuse each parallel `linalg.generic` on tensors into the generic op that is its only user."""

    def run(self, op: Op) -> None:
        from pyopt.transforms.linalg.elementwise_fusion import fuse_elementwise_ops

        self.statistics["fused"] += fuse_elementwise_ops(op)
