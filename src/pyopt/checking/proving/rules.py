"""Proves declarative rules on scalars, type by type.

Each instance of the left side is rewritten by the rule itself, and the result must refine it. A constant is made
symbolic where the rule only adds, multiplies or masks with it. Otherwise it takes every value in turn, or if there are
too many, those at the edges, which proves nothing about the rest.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from pyopt import ir
from pyopt.checking.against import check_against
from pyopt.checking.edges import Edges
from pyopt.checking.findings import MismatchError, UncheckedError
from pyopt.checking.proving.instances import TYPES, Choices, generalized, instance, typings
from pyopt.checking.proving.outcomes import UnknownError
from pyopt.checking.proving.refinement import CounterexampleError, Refinement
from pyopt.checking.proving.solver import Solver
from pyopt.checking.proving.terms import Terms, sort_of
from pyopt.checking.subjects import Subject
from pyopt.rewrite import Pattern, Rewriter
from pyopt.rewrite.rules.rule_sets import CompiledRule
from pyopt.rewrite.rules.terms import Rule, RuleError, Variable
from pyopt.runtime.calling import entry_function

_MOST_CONSTANTS, _SAMPLES = 256, 64


class RuleProof(NamedTuple):
    """An instance of a rule counts under its widest type. If both lists are empty, no instance could be made."""

    proved: list[ir.Type]
    unknown: list[ir.Type]
    """The solver ran out of time, or only some constants were tried."""


def prove_rules(rules: Iterable[Pattern], *, time_limit: float = 2) -> dict[str, RuleProof]:
    """Proves each of some `Rules`, with so many seconds for each instance. Raises `MismatchError` at a wrong one."""
    proofs = {}
    for pattern in rules:
        if not isinstance(pattern.rewrite, CompiledRule):
            raise ir.MisuseError(f"the pattern '{pattern.name}' is a function, and only rules can be proved")
        proofs[pattern.name] = _prove_rule(pattern.name, pattern.rewrite.rule, time_limit)
    return proofs


def _prove_rule(name: str, rule: Rule, seconds: float) -> RuleProof:
    verdicts: dict[ir.Type, bool] = {}
    general, too_hard = generalized(rule), set[type]()
    if general and any(
        isinstance(key, Variable) and key.constant for each in typings(rule.source, None, {}) for key in each
    ):
        with suppress(RuleError, ir.Error):  # its counterexample may not be one of the rule itself
            proof = _prove_rule(name, general, seconds)
            if (
                proof.proved
                and not proof.unknown
                and all(isinstance(each, ir.IntegerType | ir.IndexType) for each in proof.proved)
            ):
                return proof
    compiled = CompiledRule(name, rule)
    for choices in sorted(typings(rule.source, None, {}), key=lambda each: TYPES.index(_widest(each))):
        widest = _widest(choices)
        assignments, is_complete = _assignments(choices)
        for constants in assignments:
            if (pair := _rewritten(compiled, choices, constants)) is not None:
                is_proved = type(widest) not in too_hard and _holds(name, *pair, seconds)
                too_hard |= set() if is_proved else {type(widest)}
                verdicts[widest] = verdicts.get(widest, True) and is_proved and is_complete
        if not is_complete and verdicts:
            verdicts[widest] = False
    return RuleProof(*([each for each in verdicts if verdicts[each] is wanted] for wanted in (True, False)))


def _widest(choices: Choices) -> ir.Type:
    types = [type for each in choices.values() if isinstance(each, tuple) for type in each]
    return max(types, key=TYPES.index)  # type: ignore[no-any-return]


def _assignments(choices: Choices) -> tuple[Iterator[dict[Variable, float]], bool]:
    """The values to give the constants, and whether those are all that they can have."""
    sorts = {key: sort_of(type) for key, type in choices.items() if isinstance(key, Variable) and key.constant}
    lists: Iterable[Sequence[float]]
    if is_complete := math.prod(1 << sort.width for sort in sorts.values()) <= _MOST_CONSTANTS:
        lists = product(*(range(1 << sort.width) for sort in sorts.values()))
    else:
        edges, generator = Edges(), np.random.default_rng(0)
        lists = dict.fromkeys(
            zip(*(edges.draw(sort, (_SAMPLES,), generator).tolist() for sort in sorts.values()), strict=True)
        )
    return (dict(zip(sorts, numbers, strict=True)) for numbers in lists), is_complete


def _rewritten(
    compiled: CompiledRule, choices: Choices, constants: dict[Variable, float]
) -> tuple[ir.Op, ir.Op] | None:
    """The instance before and after the rule, unless that does not apply."""
    try:
        after, root = instance(compiled.rule.source, choices, constants)
    except ir.Error:  # a number in the rule does not fit this type
        return None
    before = after.clone()
    with Rewriter(root.block, root) as rewriter:
        if not compiled(root, rewriter):
            return None
    ir.verify(after)
    return before, after


def _holds(name: str, before: ir.Op, after: ir.Op, seconds: float) -> bool:
    entries = [(Subject(module), "rule") for module in (before, after)]
    try:
        Refinement(Terms(), Solver(seconds), entries, entry_function(before).signature).prove(
            False, may_be_vacuous=True
        )
    except UnknownError:
        return False
    except CounterexampleError as found:
        try:
            check_against(before, after, inputs=found.case)
        except MismatchError as error:
            error.message = f"the rule '{name}' is wrong: {error.message.partition(': ')[2]}"
            raise error.note(f"it was applied to:\n{entry_function(before)}") from None
        except UncheckedError:
            pass
        return False
    return True
