"""The greedy driver: folds, erases and rewrites until nothing changes."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from pyopt.ir import Attribute, Block, Error, Op, Region, Value, is_dead
from pyopt.ir.repair import repairing
from pyopt.ir.traits import ConstantLike
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.folding import FOLDERS, evaluate_constant_expressions, fold, realize
from pyopt.rewrite.patterns import Pattern, Patterns, check_patterns, unreported
from pyopt.rewrite.regions import erase_unreachable_blocks, simplify_region
from pyopt.rewrite.rewriter import Listener, Rewriter
from pyopt.rewrite.rules.rule_sets import CompiledRule
from pyopt.rewrite.watching import checked, debug_log, describe, describe_constant, traced

# With no limit given, a sweep that makes this many rewrites is taken to be going round in circles.
_BUDGET, _BUDGET_PER_OP = 10_000, 10
_REMEMBERED_REWRITES = 64
_MOST_INDEXED_OPERANDS = 3

_uses = attrgetter("uses")


class Outcome(NamedTuple):
    """What `apply_greedily` did."""

    changed: bool
    converged: bool
    """False if a limit stopped the driver before a sweep had found nothing to do."""
    applied: Counter[str]
    """How often each pattern applied. Folds count as "fold", and dead ops and repeated constants as "erase"."""


def apply_greedily(
    root: Op,
    patterns: Patterns,
    *,
    top_down: bool = True,
    fold: bool = True,
    simplify_regions: bool = True,
    max_iterations: int | None = 10,
    max_rewrites: int | None = None,
    debug: bool = False,
) -> Outcome:
    """Apply patterns to the ops within `root`, erase dead ops, and if `fold`, fold ops and merge equal constants.

    `max_iterations` bounds the sweeps over all ops, and `max_rewrites` the patterns applied in all. Without the
    latter, patterns that never settle are an error that names them. `debug` checks each try of a pattern, slowly.
    """
    check_patterns(patterns)
    driver = _Driver(root, patterns, fold, max_rewrites, debug)
    sweeps, changed = 0, False
    while sweeps != max_iterations and not driver.exhausted:
        sweeps += 1
        with repairing(root):
            swept = driver.sweep(top_down, simplify_regions)
        if not swept:
            return Outcome(changed, not driver.exhausted, driver.applied)
        changed = True
    return Outcome(changed, False, driver.applied)


class _Worklist(Listener):
    """A stack with no repeats, which gains the ops whose surroundings change."""

    def __init__(self) -> None:
        self.ops: dict[Op, None] = {}

    def inserted(self, op: Op) -> None:
        if op.regions:
            self.ops.update(dict.fromkeys(reversed(list(op.walk()))))
        else:
            self.ops[op] = None

    def modified(self, op: Op) -> None:
        if op.next is None:  # what a region yields matters to the op that holds it
            self._push_holder(op)
        self.ops[op] = None

    def released(self, value: Value) -> None:
        # The op may now be dead, or its last user may match a pattern that needs a single use.
        if value.op is not None and len(uses := value.uses) <= 2:
            for user, _ in uses:
                self.ops[user] = None
            self.ops[value.op] = None

    def erasing(self, op: Op) -> None:
        if op.previous is None and op.next is not None and op.next.next is None:  # only a terminator will be left
            self._push_holder(op)
        for doomed in op.walk() if op.regions else (op,):
            for operand in doomed.operands:
                self.released(operand)

    def _push_holder(self, op: Op) -> None:
        if (holder := op.parent_op) is not None:
            self.ops[holder] = None


class _Driver:
    def __init__(self, root: Op, patterns: Patterns, folds: bool, max_rewrites: int | None, debug: bool) -> None:
        self.applied: Counter[str] = Counter()
        self._root, self._patterns, self._folds, self._debug = root, patterns, folds, debug
        self._limited = max_rewrites is not None
        self._budget = max_rewrites or 0
        self._recent: deque[str] = deque(maxlen=_REMEMBERED_REWRITES)
        self._worklist = _Worklist()
        self._rewriter = Rewriter(Block(), listener=self._worklist)
        self._constants = ConstantPool(root)
        self._log = debug_log("pyopt.greedy-rewriter")
        self._candidates: dict[tuple[type, ...], Sequence[Pattern]] = {}
        self._fold = self._traced(Pattern("fold", (Op,), self._fold_op))

    @property
    def exhausted(self) -> bool:
        return self._limited and self._budget <= 0

    def sweep(self, top_down: bool, simplify_regions: bool) -> bool:
        """Visit every op, and again those near each change. Returns whether anything changed."""
        before = self.applied.total()
        ops = list(self._root.walk(post_order=not top_down))
        regions = [region for op in ops if op.regions for region in op.regions if region.first is not region.last]
        # Unreachable code need not obey dominance, and rules could chase its cycles for ever.
        changed = sum(erase_unreachable_blocks(region) for region in regions if _is_live(region))
        if not self._limited:
            self._budget = _BUDGET + _BUDGET_PER_OP * len(ops)
        if self._folds and not self.exhausted:
            self._fold_constant_expressions(ops)
        self._worklist.ops = {op: None for op in (reversed(ops) if top_down else ops) if op.parent is not None}
        del ops
        with self._rewriter:
            self._drain()
        if simplify_regions:
            changed += sum(simplify_region(region) for region in regions if _is_live(region))
        self._constants.gather()
        return bool(changed) or self.applied.total() > before

    def _fold_constant_expressions(self, ops: Sequence[Op]) -> None:
        """Last first, so that no constant op is made for a value that only other folds use."""
        folded = 0
        for op, outcomes in reversed(evaluate_constant_expressions(op for op in ops if op is not self._root)):
            if self._log:
                self._log.debug(
                    "%s: %s folds to %s", op.location, describe(op), ", ".join(map(describe_constant, outcomes))
                )
            if not any(map(_uses, op.results)):
                op.erase()
                folded += 1
            else:
                folded += self._replace_folded(op, outcomes, self._rewriter)
        self.applied += Counter(fold=folded)

    def _drain(self) -> None:
        root, worklist, pending = self._root, self._worklist, self._worklist.ops
        may_stray, erased = root.parent is not None, 0
        while pending and (self._budget > 0 or not self._limited):
            op = pending.popitem()[0]
            if op.parent is None or op is root or (may_stray and not root.contains(op)):
                continue
            if is_dead(op):
                if self._log:
                    self._log.debug("%s: %s is dead", op.location, describe(op))
                worklist.erasing(op)
                op.erase()
                erased += 1
            elif self._folds and ConstantLike in op.traits and (known := self._constants.place(op, op)) is not op:
                self._rewriter.replace(op, known)
                erased += 1
            elif candidates := self._patterns_for(op):
                self._try(op, candidates)
        self.applied += Counter(erase=erased)

    def _try(self, op: Op, candidates: Sequence[Pattern]) -> None:
        rewriter, block, location = self._rewriter, op.block, op.location
        for pattern in candidates:
            rewriter.block, rewriter.anchor, rewriter.location = block, op, location
            if pattern.rewrite(op, rewriter):
                self.applied[pattern.name] += 1
                self._recent.append(pattern.name)
                self._budget -= pattern is not self._fold
                if self._budget < 0:
                    raise Error(_circling(sorted(set(self._recent))), location)
                return
            if op.erased:
                raise unreported(pattern, location)

    def _patterns_for(self, op: Op) -> Sequence[Pattern]:
        """Most rules can be ruled out by the classes of the ops that give the operands, so the index holds those."""
        operands = op.operands
        indexed = 0 < len(operands) <= _MOST_INDEXED_OPERANDS and not self._log
        key = (type(op), *[type(operand.op) for operand in operands]) if indexed else (type(op),)
        found = self._candidates.get(key)
        if found is None:
            found = self._candidates[key] = ([self._fold] if self._folds and FOLDERS.get(type(op)) else []) + [
                self._traced(checked(pattern, self._root) if self._debug else pattern)
                for pattern in self._patterns.matching(type(op))
                if not isinstance(pattern.rewrite, CompiledRule) or pattern.rewrite.admits(key[1:])
            ]
        return found

    def _traced(self, pattern: Pattern) -> Pattern:
        return traced(pattern, self._log) if self._log else pattern

    def _fold_op(self, op: Op, rewriter: Rewriter) -> bool:
        outcomes = fold(op)
        return (
            rewriter.fail("its folder finds nothing")
            if outcomes is None
            else self._replace_folded(op, outcomes, rewriter)
        )

    def _replace_folded(self, op: Op, outcomes: Sequence[Value | Attribute], rewriter: Rewriter) -> bool:
        values = realize(op, outcomes, lambda constant: self._constants.place(constant, op).results[0])
        if values is None:
            return rewriter.fail("no op can stand for its constant")
        rewriter.replace(op, values)
        for value in values:
            if not value.uses:
                self._worklist.released(value)
        return True


def _is_live(region: Region) -> bool:
    return not region.op.erased and region.first is not region.last


def _circling(names: Sequence[str]) -> str:
    *others, last = (f"'{name}'" for name in names)
    if not others:
        return f"the rewriting does not end: {last} keeps applying to its own result"
    return f"the rewriting does not end: {', '.join(others)} and {last} keep undoing each other"
