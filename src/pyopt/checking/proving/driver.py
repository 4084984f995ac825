"""Proofs of passes and of pairs of programs. Each runs the tests first, which find most mistakes sooner."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pyopt import ir
from pyopt.checking.against import Pair
from pyopt.checking.behaviour import Allowances, Behaviour, Options
from pyopt.checking.each import Checker
from pyopt.checking.findings import UncheckedError, saving_reproducer
from pyopt.checking.proving.outcomes import UnknownError
from pyopt.checking.proving.refinement import Bounds, CounterexampleError, Refinement
from pyopt.checking.proving.solver import Solver
from pyopt.checking.proving.terms import Terms
from pyopt.checking.subjects import Subject
from pyopt.manager import Pass, PassManager
from pyopt.runtime.refusals import restated


def prove(module: ir.Op, passes: PassManager | Pass | str | Iterable[Pass], **options: Any) -> Bounds:
    """As `check`, for all inputs within the bounds that it returns. `UncheckedError` says what is unknown, and why."""
    prover = Prover(Options(**options))
    prover.run(module, passes)
    return prover.bounds


def prove_against(module: ir.Op, other: ir.Op, **options: Any) -> Bounds:
    """As `check_against`, for all inputs within the bounds that it returns."""
    with saving_reproducer(), Pair(module, other, Options(**options)).reporting() as pair:
        return _prove(pair.before, other, pair.compare, Terms(), pair.names, False)[1]


class Prover(Checker):
    """A pass that cannot be proved is still tested, and so are those after it."""

    flag = "--prove-each"

    def __init__(self, options: Options | None = None) -> None:
        super().__init__(options)
        self.bounds, self._terms = Bounds(), Terms()
        self._unknown: UncheckedError | None = None

    def _observe(self) -> Behaviour | None:
        return Behaviour.observe(self._root, self.options, self._seconds)  # a proof needs no input that works

    def _follow(self, last: Behaviour, allowances: Allowances) -> Behaviour:
        def compare(before: Behaviour) -> Behaviour:
            return before.compare(self._root, allowances)

        if self._unknown is None:
            try:
                current, bounds = _prove(last, self._root, compare, self._terms, {}, allowances.disjoint_arguments)
            except UnknownError as error:
                self._unknown = restated(UncheckedError, error, f"could not prove {self._subject()}: ")
            else:
                self.bounds = self.bounds.tightest(bounds)
                return current
        return compare(last)

    def _check_coverage(self) -> None:
        if self._unknown:
            raise self._unknown


def _prove(
    before: Behaviour,
    module: ir.Op,
    compare: Callable[[Behaviour], Behaviour],
    terms: Terms,
    names: Mapping[str, str],
    disjoint_arguments: bool,
) -> tuple[Behaviour, Bounds]:
    """`compare` runs both programs in the interpreter, and raises the error if they differ."""
    after, bounds, solver = compare(before), Bounds(), Solver(before.options.time_limit)
    target = Subject(module, before.subject.surroundings)
    for trials in before.functions:
        entries = (before.subject, trials.entry), (target, names.get(trials.entry, trials.entry))
        try:
            refinement = Refinement(terms, solver, entries, trials.signature)
            bounds = bounds.tightest(refinement.prove(disjoint_arguments))
        except CounterexampleError as found:
            if suspect := before.with_case(trials.entry, found.case):
                compare(suspect)
            reason = "the solver sees a difference that the interpreter does not confirm, as when only rounding differs"
            raise UnknownError(reason, before.module.location) from None
        except ir.Error as error:
            raise restated(UnknownError, error) from None
        if refinement.leak and not after.leak() and (leaking := before.with_case(trials.entry, refinement.leak)):
            before, after = leaking, compare(leaking)
    return after, bounds
