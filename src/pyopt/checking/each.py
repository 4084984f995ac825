"""Follows a program through passes, and blames the first that changes what it does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any, NamedTuple

from pyopt import ir
from pyopt.bufferize.deallocation.insertion import OwnershipBasedBufferDeallocation
from pyopt.checking.behaviour import Allowances, Behaviour, Options, has_tensors
from pyopt.checking.coverage import only_unreached_change
from pyopt.checking.findings import MismatchError, UncheckedError, saving_reproducer
from pyopt.checking.summary import CheckSummary
from pyopt.ir.graph.operation import check_is_op
from pyopt.manager import Instrumentation, Pass, PassManager, Pipeline
from pyopt.manager.base import is_pass
from pyopt.runtime.refusals import restated


def check(module: ir.Op, passes: PassManager | Pass | str | Iterable[Pass], **options: Any) -> CheckSummary:
    """Run the passes on `module`, and run the program before and after each. The keywords are those of `Options`.

    Raises `MismatchError` at the first pass that changes the behaviour, having saved a reproducer, and
    `UncheckedError` at the end if some pass could not be checked.
    """
    checker = Checker(Options(**options))
    checker.run(module, passes)
    return checker.summary


_SECONDS, _LEAST_SECONDS = 0.6, 0.015
"""What the trials may cost in all, and at least for each pass."""
_PASSES_PER_PIPELINE = 30


class _Step(NamedTuple):
    """One run of a pass."""

    name: str
    text: str
    """As a pipeline for the whole module. It is empty if no command can name the step, as for one of a schedule."""
    place: str
    allowances: Allowances

    @staticmethod
    def of(step: Pass, op: ir.Op, root: ir.Op) -> _Step:
        text, outer = repr(step) if is_pass(step.name) else "", [op, *op.ancestors()]
        if text:
            for nest in outer[: outer.index(root)]:
                text = f"{nest.name}({text})"
        place = f" on @{op.symbol}" if op is not root and isinstance(op, ir.Symbol) else ""
        return _Step(step.name, text, place, Allowances(step.changes_rounding, getattr(step, "assume_disjoint", False)))


class Checker(Instrumentation):
    """Runs the whole program after each pass that changes it, and compares with the last IR that could be run."""

    flag = "--check-each"

    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()

    def run(self, module: ir.Op, passes: PassManager | Pass | str | Iterable[Pass]) -> None:
        """Runs the passes while it watches, and saves the reproducer of a mismatch."""
        check_is_op(module)
        if isinstance(passes, str):
            passes = PassManager.parse(passes)
        manager = passes if isinstance(passes, PassManager) else PassManager(passes)
        with saving_reproducer(), self.watching(manager, module):
            manager.run(module)

    @property
    def summary(self) -> CheckSummary:
        """What was covered, once all has passed."""
        assert self._first is not None and self._last is not None
        return CheckSummary.of(self._first, self._last, self._changes)

    @contextmanager
    def watching(self, manager: PassManager, module: ir.Op) -> Iterator[None]:
        """Check what `manager` does to `module` within the block. The errors are those of `check`, not yet saved."""
        self._root = module
        self._revision = ir.revision(module)
        self._span: list[_Step] = []
        """The passes since the last IR that could be run."""
        self._obstacle: UncheckedError | None = None
        """Why the first of them could not be checked."""
        self._gap: UncheckedError | None = None
        self._deallocated: set[str] = set()
        self._leaks_are_final = False
        self._leak: MismatchError | None = None
        self._seconds = max(_SECONDS / max(_count_passes(manager), 1), _LEAST_SECONDS)
        self._changes = 0
        self._unreached: list[ir.Op] = []
        """For each pass that has changed only code that never ran, an op of that."""
        self._first = self._last = self._observe()
        self._began_leak_free = self._last is not None and self._last.frees_everything
        manager.instrumentation.insert(0, self)  # outermost, so that a dump shows the IR that went wrong
        try:
            yield
        finally:
            manager.instrumentation.remove(self)
        if failure := self._leak or self._gap or self._unchecked(self._subject() if self._last else "any pass"):
            raise failure
        self._check_coverage()

    def _check_coverage(self) -> None:
        assert self._last is not None
        if self._last.gap:
            raise restated(UncheckedError, self._last.gap, "could not check ")
        if self._unreached and len(self._unreached) == self._changes:
            message = "could not check any pass: only code that no input has reached was changed; give inputs"
            raise UncheckedError(message, self._unreached[0].location)

    def after_pass(self, step: Pass, op: ir.Op) -> None:
        changed = self._revision != ir.revision(self._root)
        self._revision = ir.revision(self._root)
        just_deallocated = self._completes_deallocation(step, op)
        if not changed and not just_deallocated and self._last is not None:
            return
        self._span.append(_Step.of(step, op, self._root))
        if self._last is not None:
            self._compare(self._last)
        elif changed and self._may_become_runnable and (first := self._observe()):
            self._gap = self._unchecked(self._subject())
            self._advance(first)

    @property
    def _may_become_runnable(self) -> bool:
        """Whether the obstacle is an op with no evaluator, which a pass may lower. Hiding a fault is no help."""
        return self._obstacle is not None and "cannot be run" in self._obstacle.message

    def _observe(self) -> Behaviour | None:
        try:
            found = Behaviour.observe(self._root, self.options, self._seconds)
            if found.gap and not found.runs:
                raise found.gap
            return found
        except UncheckedError as error:
            self._obstacle = self._obstacle or error
            return None

    def _compare(self, last: Behaviour) -> None:
        try:
            current = self._follow(
                last, Allowances(*map(any, zip(*(step.allowances for step in self._span), strict=True)))
            )
        except UncheckedError as error:
            self._obstacle = self._obstacle or error
            return
        except MismatchError as error:
            raise self._blamed(error, last) from None
        leak = current.leak()
        if leak and self._leaks_are_final:
            raise self._blamed(leak, last)
        # Until deallocation has run, a later pass may yet free what this one allocated.
        self._leak = (self._leak or self._blamed(leak, last)) if leak and self._began_leak_free else None
        if self._obstacle:
            lead = f"{self._subject()} were checked only as a whole, since the IR after the first cannot be run: "
            ir.emit(restated(ir.Error, self._obstacle, lead).diagnostic._replace(severity="remark", notes=()))
        self._changes += 1
        if change := only_unreached_change(
            last.subject.running, last.visited, current.subject.running, current.visited
        ):
            self._unreached.append(change)
        self._advance(current)

    def _follow(self, last: Behaviour, allowances: Allowances) -> Behaviour:
        """The behaviour of the module as it is now, if that is the same."""
        return last.compare(self._root, allowances)

    def _advance(self, current: Behaviour) -> None:
        self._last, self._span, self._obstacle = current, [], None

    def _completes_deallocation(self, step: Pass, op: ir.Op) -> bool:
        """Whether all functions have now been through deallocation, which a nested pass does one by one."""
        if self._leaks_are_final or not isinstance(step, OwnershipBasedBufferDeallocation):
            return False
        self._deallocated |= _defined_functions(op)
        self._leaks_are_final = self._deallocated >= _defined_functions(self._root) and not has_tensors(self._root)
        return self._leaks_are_final

    def _subject(self) -> str:
        names = list(dict.fromkeys(f"'{step.name}'{step.place}" for step in self._span))
        return f"the {'passes' if len(names) > 1 else 'pass'} {', '.join(names)}"

    def _blamed(self, error: MismatchError, last: Behaviour) -> MismatchError:
        error.passes = list(dict.fromkeys(step.name for step in self._span))
        subject = f"one of {self._subject()}" if len(self._span) > 1 else self._subject()
        error.message = f"{subject} changed the behaviour: {error.message}"
        if self._obstacle:
            error.note(f"the IR between them cannot be run: {self._obstacle.message}", self._obstacle.location)
        pipeline = ",".join(text for text, _ in groupby(step.text for step in self._span))
        flags = f"--pass-pipeline=builtin.module({pipeline})", self.flag
        is_named = all(step.text for step in self._span)
        error.reproducer = (
            last.reproducer(error, *flags) if is_named else last.reproducer(error, other=self._root.clone())
        )
        return error

    def _unchecked(self, subject: str) -> UncheckedError | None:
        return self._obstacle and restated(UncheckedError, self._obstacle, f"could not check {subject}: ")


def _count_passes(step: Pass | PassManager) -> int:
    if isinstance(step, PassManager):
        return sum(map(_count_passes, step.passes))
    return _PASSES_PER_PIPELINE if isinstance(step, Pipeline) else 1


def _defined_functions(root: ir.Op) -> set[str]:
    return {function.sym_name for function in root.walk(ir.FunctionLike) if not function.is_external}
