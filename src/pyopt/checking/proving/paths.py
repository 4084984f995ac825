"""Case splits. Where a run needs to know a symbolic value, it takes one case, and is run again for the others.

Both programs follow one path, the source first. What the source needs in order to be defined is assumed, and what the
target needs must then be shown.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pyopt import ir
from pyopt.checking.proving.outcomes import BoundError, FaultError, UnknownError
from pyopt.checking.proving.solver import Solver
from pyopt.checking.proving.terms import SMTTerm, Terms

_TARGET_LEEWAY = 8
"""A target may go so many times as far as the bound. Beyond that it may never end, so nothing is known."""


class SymbolicPath:
    def __init__(self, terms: Terms, solver: Solver, bound: int, choices: list[int]) -> None:
        """`choices` are the answers to the first questions, from an earlier run."""
        self.terms, self.solver, self._bound = terms, solver, bound
        self.in_target = False
        self.conditions: dict[SMTTerm, None] = {}
        self.obligations: dict[SMTTerm, None] = {}
        self.others: list[list[int]] = []
        """The choices that lead to the cases which this path has not taken."""
        self._choices, self._asked, self._guard = choices, 0, terms.true
        self._numbers: dict[SMTTerm, int] = {}

    @property
    def has_split(self) -> bool:
        return self._asked > 0

    def require(self, condition: SMTTerm) -> None:
        """The program has a fault unless the condition holds, and is not poison."""
        self.require_defined(condition)
        self._need(condition)

    def require_defined(self, term: SMTTerm) -> None:
        if term.may_be_poison:
            self._need(self.terms.apply("defined", ir.I1, term))

    def _need(self, condition: SMTTerm) -> None:
        if condition is self.terms.false and self._guard is self.terms.true:
            raise FaultError
        if self._guard is not self.terms.true:
            condition = self.terms.select(self._guard, condition, self.terms.true)
        if condition is not self.terms.true and condition not in self.conditions:
            (self.obligations if self.in_target else self.conditions)[condition] = None

    @contextmanager
    def only_if(self, condition: SMTTerm) -> Iterator[None]:
        """Runs ops without effects as if the condition held. A fault among them means that it must not."""
        outer, self._guard = self._guard, self.terms.select(self._guard, condition, self.terms.false)
        try:
            yield
        except FaultError:
            self._need(self.terms.false)
        finally:
            self._guard = outer

    def decide(self, condition: SMTTerm) -> bool:
        self.require_defined(condition)
        if condition.bits is not None:
            return bool(condition.bits)
        opposite = self.terms.negated(condition)
        if condition in self.conditions or opposite in self.conditions:
            return condition in self.conditions
        if self._asked == len(self._choices):
            can_fail = self.solver.may_hold([*self.conditions, opposite])
            if can_fail and self.solver.may_hold([*self.conditions, condition]):
                self.others.append([*self._choices, True])
            self._choices.append(not can_fail)
        self.conditions[condition if (holds := bool(self._next())) else opposite] = None
        return holds

    def _next(self) -> int:
        self._asked += 1
        return self._choices[self._asked - 1]

    def number(self, term: SMTTerm, most: int | None = None) -> int:
        """The value of an integer. The program has a fault beyond ±`most`, and without that the proof has a bound."""
        if (number := term.number) is not None:
            return number
        if term not in self._numbers:
            terms, limit = self.terms, self._limit if most is None else most
            wide = terms.resized(term, ir.I64) if term.sort.width < 64 else term
            is_near = terms.binary("cmpi.ule", terms.binary("addi", wide, limit), 2 * limit)
            if most is not None:
                self.require_defined(term)
            if not self.decide(is_near):
                raise FaultError if most is not None else self._beyond()
            self._numbers[term] = self._enumerate(term)
        return self._numbers[term]

    def _enumerate(self, term: SMTTerm) -> int:
        while True:
            if self._asked == len(self._choices):
                if (bits := self.solver.example(self.conditions, term)) is None:
                    raise BoundError  # no input takes this path
                self._choices.append(bits)
            candidate = self.terms.constant(self._next(), term.sort)
            if self.decide(self.terms.binary("cmpi.eq", term, candidate)):
                return candidate.number or 0

    @property
    def _limit(self) -> int:
        return self._bound * (_TARGET_LEEWAY if self.in_target else 1)

    def count_trip(self, trips: int) -> None:
        """Ends the path after too many trips that depend on the inputs."""
        if trips > self._limit:
            raise self._beyond()

    def _beyond(self) -> Exception:
        if self.in_target and self.solver.may_hold(self.conditions):
            return UnknownError("a size or a loop of the later program has no bound where the earlier one's have")
        return BoundError()
