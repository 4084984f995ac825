"""The greedy driver: folds, erases and rewrites until nothing changes."""

from __future__ import annotations

import logging
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from pyopt.ir import Error, Op, Region, Value, is_dead
from pyopt.ir.traits import ConstantLike
from pyopt.rewrite.folding import FOLDERS, fold, realize
from pyopt.rewrite.patterns import Pattern, Patterns
from pyopt.rewrite.pool import ConstantPool
from pyopt.rewrite.regions import erase_unreachable_blocks, simplify_region
from pyopt.rewrite.rewriter import Listener, Rewriter
from pyopt.rewrite.rules import CompiledRule
from pyopt.rewrite.watching import checked, traced

_LOG = logging.getLogger("pyopt.greedy-rewriter")

# With no limit given, a sweep that makes this many rewrites is taken to be going round in circles.
_BUDGET, _BUDGET_PER_OP = 10_000, 10
_REMEMBERED_REWRITES = 64
_MOST_INDEXED_OPERANDS = 3


class Outcome(NamedTuple):
    """What `apply_greedily` did."""

    changed: bool
    converged: bool
    """False if a limit stopped the driver before a sweep had found nothing to do."""
    applied: Counter[str]
    """How often each pattern applied. Folds and the removal of dead ops count under their own names."""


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
    driver = _Driver(root, patterns, fold, max_rewrites, debug)
    sweeps, changed = 0, False
    while sweeps != max_iterations and not driver.exhausted:
        sweeps += 1
        if not driver.sweep(top_down, simplify_regions):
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
        self._constants = ConstantPool(root)
        self._tracing = _LOG.isEnabledFor(logging.DEBUG)
        self._candidates: dict[tuple[type, ...], Sequence[Pattern]] = {}
        self._dead = self._traced(Pattern("erase_dead", (Op,), lambda op, rewriter: rewriter.erase(op)))
        self._fold = self._traced(Pattern("fold", (Op,), self._fold_op))
        self._merge = self._traced(Pattern("merge_constants", (Op,), self._merge_constant), failures=False)

    @property
    def exhausted(self) -> bool:
        return self._limited and self._budget <= 0

    def sweep(self, top_down: bool, simplify_regions: bool) -> bool:
        """Visit every op, and again those near each change. Returns whether anything changed."""
        before = self.applied.total()
        ops = [op for op in self._root.walk(post_order=not top_down) if op is not self._root]
        regions = [region for op in (*ops, self._root) for region in op.regions if region.first is not region.last]
        # Unreachable code need not obey dominance, and rules could chase its cycles for ever.
        changed = sum(erase_unreachable_blocks(region) for region in regions if _is_live(region))
        if self._folds:
            for op in ops:
                if ConstantLike in op.traits:
                    self._try(op, [self._merge])
        if not self._limited:
            self._budget = _BUDGET + _BUDGET_PER_OP * len(ops)
        self._worklist.ops = dict.fromkeys(reversed(ops) if top_down else ops)
        del ops
        self._drain()
        if simplify_regions:
            changed += sum(simplify_region(region) for region in regions if _is_live(region))
        return changed > 0 or self.applied.total() > before

    def _drain(self) -> None:
        root, pending, dead = self._root, self._worklist.ops, [self._dead]
        may_stray = root.parent is not None
        while pending and not self.exhausted:
            op = pending.popitem()[0]
            if op.parent is None or op is root or (may_stray and not root.contains(op)):
                continue
            if candidates := dead if is_dead(op) else self._patterns_for(op):
                self._try(op, candidates)

    def _try(self, op: Op, candidates: Sequence[Pattern]) -> None:
        block, location = op.block, op.location
        rewriter = Rewriter(block, op, location, self._worklist)
        for pattern in candidates:
            if pattern.rewrite(op, rewriter):
                break
            rewriter.block, rewriter.anchor = block, op
        else:
            return
        self.applied[pattern.name] += 1
        if pattern is not self._dead and pattern is not self._merge:
            self._recent.append(pattern.name)
            self._budget -= pattern is not self._fold
            if self._budget < 0 and not self._limited:
                raise Error(_circling(sorted(set(self._recent))), location)

    def _patterns_for(self, op: Op) -> Sequence[Pattern]:
        """Most rules can be ruled out by the classes of the ops that give the operands, so the index holds those."""
        operands = op.operands
        indexed = len(operands) <= _MOST_INDEXED_OPERANDS and not self._tracing
        key = (type(op), *[type(operand.op) for operand in operands]) if indexed else (type(op),)
        found = self._candidates.get(key)
        if found is None:
            found = self._candidates[key] = self._built_in(type(op)) + [
                self._traced(checked(pattern, self._root) if self._debug else pattern)
                for pattern in self._patterns.matching(type(op))
                if not isinstance(pattern.rewrite, CompiledRule) or pattern.rewrite.admits(key[1:])
            ]
        return found

    def _built_in(self, op_class: type[Op]) -> list[Pattern]:
        if self._folds and ConstantLike in op_class.traits:
            return [self._merge]
        return [self._fold] if self._folds and FOLDERS.get(op_class) else []

    def _traced(self, pattern: Pattern, failures: bool = True) -> Pattern:
        return traced(pattern, _LOG, failures) if self._tracing else pattern

    def _fold_op(self, op: Op, rewriter: Rewriter) -> bool:
        def place(constant: Op) -> Value:
            constant.location = op.location
            return self._constants.place(constant, op).results[0]

        outcomes = fold(op)
        values = None if outcomes is None else realize(op, outcomes, place)
        if values is None:
            return rewriter.fail("its folder finds nothing")
        rewriter.replace(op, values)
        for value in values:
            self._worklist.released(value)
        return True

    def _merge_constant(self, op: Op, rewriter: Rewriter) -> bool:
        known = self._constants.place(op, op)
        return known is not op and rewriter.replace(op, known)


def _is_live(region: Region) -> bool:
    return not region.op.erased and region.first is not region.last


def _circling(names: Sequence[str]) -> str:
    *others, last = (f"'{name}'" for name in names)
    if not others:
        return f"the rewriting does not end: {last} keeps applying to its own result"
    return f"the rewriting does not end: {', '.join(others)} and {last} keep undoing each other"
