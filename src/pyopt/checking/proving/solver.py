"""The questions that a proof puts to z3, once comparing terms has not settled them."""

from __future__ import annotations

import heapq
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from importlib import import_module
from typing import Any

from pyopt import ir, lazy
from pyopt.checking.proving.outcomes import UnknownError
from pyopt.checking.proving.terms import COMMUTATIVE, SMTTerm
from pyopt.ir.limits import deeper_stack

Model = Callable[[SMTTerm], int]
"""Gives the bits of a term."""

_QUICK_SECONDS = 2
_LOCAL_TERMS, _SMALL_WIDTH = 40, 8
_MOST_MISSES = 8
_DEEPEST = 20_000
_SEES_NAN_BITS = ("bitcast", "copysign", "defined")


class Solver:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._refines: dict[tuple[SMTTerm, SMTTerm], bool] = {}
        self._lemmas: dict[Hashable, bool] = {}
        self._misses = self.queries = 0

    def check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise UnknownError(f"the time limit of {self._seconds:g} seconds has passed")

    @cached_property
    def _z3(self) -> Any:
        try:
            return import_module("z3")
        except ImportError:
            raise UnknownError('this proof needs z3, the "prove" extra: in a clone, pip install ".[prove]"') from None

    def _encoder(self, is_opaque: Callable[[SMTTerm], bool] = lambda _: False) -> Any:
        self._z3  # noqa: B018 (it says what to install)
        with lazy.importing():
            from pyopt.checking.proving.encoding import Encoder

        return Encoder(is_opaque)

    def _solve(self, formulas: Iterable[Any], seconds: float, is_small: bool = False) -> Any:
        """Returns a model, False if there is none, or None if that is not known."""
        self.check_time()
        self.queries += 1
        solver = self._z3.SimpleSolver() if is_small else self._z3.Solver()  # the latter takes milliseconds to start
        solver.set(timeout=int(1000 * min(seconds, self._deadline - time.monotonic())) + 1)
        solver.add(*formulas)
        answer = solver.check()
        if solver.reason_unknown() == "interrupted from keyboard":
            raise KeyboardInterrupt
        return solver.model() if answer == self._z3.sat else False if answer == self._z3.unsat else None

    @cached_property
    def _without_floats(self) -> Any:
        return self._encoder(lambda term: any(isinstance(arg.sort, ir.FloatType) for arg in term.args))

    @cached_property
    def _exact(self) -> Any:
        return self._encoder()

    def may_hold(self, conditions: Iterable[SMTTerm]) -> bool:
        """It errs towards yes, and takes each test of floats to go either way."""
        return self._solve(map(self._without_floats.holds, conditions), _QUICK_SECONDS, True) is not False

    def example(self, conditions: Iterable[SMTTerm], term: SMTTerm) -> int | None:
        """The bits that an integer may have under the conditions, or None if they cannot hold."""
        encoder = self._without_floats
        if (model := self._solve(map(encoder.holds, conditions), self._seconds, True)) is None:
            raise UnknownError("the solver cannot tell which values an index may have")
        return None if model is False else int(model.eval(encoder.value(term), True).as_long())

    def counterexample(self, conditions: Sequence[SMTTerm], source: SMTTerm, target: SMTTerm) -> Model | None:
        """Finds inputs that meet the conditions, and on which `target` does not refine `source`."""
        self._misses = 0
        with deeper_stack(_DEEPEST):
            if self._always_refines(source, target, 0):
                return None
        for encoder, seconds in ((self._without_floats, _QUICK_SECONDS), (self._exact, self._seconds)):
            if encoder is self._exact or not isinstance(source.sort, ir.FloatType):
                differs = self._z3.Not(encoder.refines(source, target))
                if (model := self._solve([*map(encoder.holds, conditions), differs], seconds)) is False:
                    return None
        if model is None:
            self.check_time()
            raise UnknownError("the solver has given up")
        return lambda term: int(model.eval(encoder.bits(term), True).as_long())

    def _always_refines(self, source: SMTTerm, target: SMTTerm, depth: int) -> bool:
        """By congruence, or by a lemma about the few terms at the top in which the two differ. It errs towards no."""
        if source is target or source.op == "poison":
            return True
        if self._misses > _MOST_MISSES or 2 * depth > _DEEPEST or source.sort is not target.sort:
            return False
        if (source, target) not in self._refines:
            holds = self._is_congruent(source, target, depth) or self._has_lemma(source, target)
            self._refines[source, target] = holds
            self._misses += not holds
        return self._refines[source, target]

    def _is_congruent(self, source: SMTTerm, target: SMTTerm, depth: int) -> bool:
        if (
            source.op != target.op
            or not source.args
            or len(source.args) != len(target.args)
            or source.op in _SEES_NAN_BITS
        ):
            return False
        theirs = target.args
        if source.op.split()[0] in COMMUTATIVE and _likeness(source.args, theirs[::-1]) > _likeness(
            source.args, theirs
        ):
            theirs = theirs[::-1]
        for ours, other in zip(source.args, theirs, strict=True):
            if not self._always_refines(ours, other, depth + 1):
                return False
        return True

    def _has_lemma(self, source: SMTTerm, target: SMTTerm) -> bool:
        inner = _where_they_differ(source, target)
        numbers: dict[SMTTerm, int] = {}

        def shape(term: SMTTerm) -> Hashable:
            if term in numbers:
                return numbers[term]
            numbers[term] = len(numbers)
            kind = (
                (term.op, *map(shape, term.args))
                if term in inner
                else (term.bits, term.op == "poison", term.may_be_poison)
            )
            return kind, term.sort

        if (key := (shape(source), shape(target))) not in self._lemmas:
            is_small = all(term.sort.width <= _SMALL_WIDTH for term in numbers)
            differs = self._encoder(lambda term: term not in inner).refines(source, target)
            self._lemmas[key] = self._solve([self._z3.Not(differs)], _QUICK_SECONDS, is_small) is False
        return self._lemmas[key]


def _likeness(ours: Sequence[SMTTerm], theirs: Sequence[SMTTerm]) -> int:
    return sum(2 * (a is b) + (a.op == b.op) for a, b in zip(ours, theirs, strict=True))


def _where_they_differ(source: SMTTerm, target: SMTTerm) -> set[SMTTerm]:
    """The latest terms that only one of the two contains. From the top, a term is met from both sides or never."""
    sides, inner = {source: 1, target: 2}, set[SMTTerm]()
    pending = [(-term.serial, id(term), term) for term in sides]
    heapq.heapify(pending)
    while pending and len(inner) < _LOCAL_TERMS:
        *_, term = heapq.heappop(pending)
        if sides[term] != 3 and term.args:
            inner.add(term)
            for arg in term.args:
                if arg not in sides:
                    heapq.heappush(pending, (-arg.serial, id(arg), arg))
                sides[arg] = sides.get(arg, 0) | sides[term]
    return inner
