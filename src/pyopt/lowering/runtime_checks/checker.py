"""What a rule is given, and where its checks go.

A check that cannot be proved is written in terms of the earliest values that determine it, and moves up its block to
meet them. So the checks of a model with dynamic shapes gather at its top, and do not stand between ops that could fuse.
A check never passes an op with unknown effects, so faults keep their order, among themselves and with output.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.ir import DimSize, Effect, LinearForm, Op, Value
from pyopt.ir.effects import all_effects
from pyopt.ir.traits import ConstantLike
from pyopt.lowering.runtime_checks.arithmetic import Integer, emit_condition, resized
from pyopt.lowering.runtime_checks.conditions import ALWAYS, Comparison, Condition, comparisons, decided, simplified
from pyopt.lowering.runtime_checks.faults import Fault
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit import Emitter, as_value, insert, size_of
from pyopt.target import index_bits

MakeAssertion: TypeAlias = Callable[[Value, Fault, Callable[[], list[Value]]], Op]
"""Takes the condition, the fault, and a function that gives the indices from which its message is computed."""

_Rule = TypeVar("_Rule", bound=Callable[[Any, "CheckBuilder"], None])

RULES = Patterns()


def checks(*roots: type[Op] | str, first: bool = False) -> Callable[[_Rule], _Rule]:
    """Decorates a function `(op, checker)` that states what the op requires. An op may have several, in any order
    but for those that go `first`."""

    def register(rule: _Rule) -> _Rule:
        RULES.add(Pattern(rule.__name__, roots, lambda op, checker: bool(rule(op, checker)), benefit=2 if first else 1))
        return rule

    return register


class _Scope:
    """What is known at a point in a block."""

    def __init__(self, outer: _Scope | None) -> None:
        self.outer = outer
        self.checked: set[Condition] = set()
        self.barrier: Op | None = None
        """The latest op that no check may precede."""

    def knows(self, condition: Condition) -> bool:
        return condition in self.checked or (self.outer is not None and self.outer.knows(condition))


class CheckBuilder:
    """Takes the ops of each block in order."""

    def __init__(self, root: Op, make_assertion: MakeAssertion) -> None:
        self.bounds = ValueBounds()
        self.symbols = ir.SymbolTables()
        self._make_assertion = make_assertion
        self._pool = ConstantPool(root)
        self._word: Integer = ir.INDEX if index_bits(root) == 64 else ir.I64
        self._sizes: dict[DimSize, Value] = {}
        self._scope = _Scope(None)
        self._op = self._place = root

    @contextmanager
    def block(self) -> Iterator[None]:
        """Checks made within this context are not known outside it."""
        outer, self._scope = self._scope, _Scope(self._scope)
        yield
        self._scope = outer

    def check(self, op: Op, place: Op) -> None:
        """Inserts the checks of `op` before `place`, which is the op itself or one that holds it.

        The rules build just before `place`. What no check needs in the end is erased.
        """
        self._op, self._place = op, place
        with self._emitter(place):
            for rule in RULES.matching(type(op)):
                rule.rewrite(op, self)

    def passed(self, op: Op) -> None:
        """Tells that the op, and all within it, has its checks."""
        if any(effect is Effect.UNKNOWN for effect, _ in all_effects(op)):
            self._scope.barrier = op

    # What rules call.

    def proves(self, condition: Condition) -> bool:
        return simplified(condition, self._decide) == ALWAYS

    def require(self, condition: Condition, words: str, *subjects: object) -> None:
        """The op faults unless the condition holds. `words` has a `{}` for each subject."""
        condition = simplified(condition, self._decide)
        if condition == ALWAYS or self._scope.knows(condition):
            return
        subjects = tuple(map(self._traced_subject, subjects))
        unknowns = list(dict.fromkeys(leaf for subject in subjects for leaf in _leaves(subject)))
        needed = [leaf for each in comparisons(condition) for side in each[1:] for leaf in _leaves(side)]
        with self._emitter(self._earliest_place([*needed, *unknowns])):
            assertion = self._make_assertion(
                emit_condition(condition, self.bounds, self._materialize, self._word),
                Fault(words, subjects, unknowns, self._op.location),
                lambda: [resized(self._materialize(leaf), ir.INDEX) for leaf in unknowns],
            )
            self._scope.barrier = insert(assertion)
        self._scope.checked.add(condition)
        if not isinstance(condition, Comparison) and condition.operator == "and":
            self._scope.checked.update(condition.parts)

    # Placement.

    def _decide(self, comparison: Comparison) -> Condition:
        predicate, lhs, rhs = comparison[0], self._traced(comparison.lhs), self._traced(comparison.rhs)
        traced = Comparison(predicate, lhs, rhs)
        if self._scope.knows(traced) or (predicate == "eq" and self._scope.knows(Comparison("eq", rhs, lhs))):
            return ALWAYS
        return decided(traced, self.bounds)

    def _traced(self, form: LinearForm) -> LinearForm:
        """The form over earlier values. One that the program has computed from several is not computed again."""

        def earliest(leaf: Value | DimSize) -> LinearForm:
            traced = self.bounds.form(leaf)
            return traced if isinstance(leaf, DimSize) or len(traced.leaves()) <= 1 else LinearForm.of(leaf)

        return form.substitute(earliest)

    def _traced_subject(self, subject: object) -> object:
        if isinstance(subject, list | tuple):
            return [self._traced_subject(each) for each in subject]
        return self._traced(LinearForm.of(subject)) if isinstance(subject, LinearForm | Value) else subject

    def _earliest_place(self, leaves: list[Value | DimSize]) -> Op:
        block, latest = self._place.block, self._scope.barrier
        for leaf in leaves:
            definer = self._materialize(leaf).op
            if definer is not None and definer.parent is block and (latest is None or latest.is_before(definer)):
                latest = definer
        return _place_after(latest, block)

    def _materialize(self, leaf: Value | DimSize) -> Value:
        """A size is asked for once, where its tensor or memref is defined."""
        if isinstance(leaf, Value):
            return leaf
        if leaf not in self._sizes:
            with self._emitter(_place_after(leaf.shaped.op, leaf.shaped.block)):
                self._sizes[leaf] = as_value(size_of(*leaf))
        return self._sizes[leaf]

    def _emitter(self, place: Op) -> Emitter:
        emitter = Emitter(place, self._pool)
        emitter.location = self._op.location
        return emitter


def _place_after(op: Op | None, block: ir.Block) -> Op:
    """The op before which to insert. Constants are passed over, since what is inserted may use them."""
    place = op.next if op else block.first
    while place is not None and ConstantLike in place.traits:
        place = place.next
    assert place is not None
    return place


def _leaves(subject: object) -> list[Value | DimSize]:
    if isinstance(subject, list):
        return [leaf for each in subject for leaf in _leaves(each)]
    return subject.leaves() if isinstance(subject, LinearForm) else []
