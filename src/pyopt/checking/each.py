"""Follows a program through passes, and blames the first that changes what it does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any, NamedTuple

from pyopt import ir
from pyopt.bufferize.deallocation.insertion import OwnershipBasedBufferDeallocation
from pyopt.checking.behaviour import Behaviour, Options, has_tensors
from pyopt.checking.findings import MismatchError, UncheckedError
from pyopt.manager import Instrumentation, Pass, PassManager
from pyopt.runtime.refusals import restated


def check(module: ir.Op, passes: PassManager | str | Iterable[Pass], **options: Any) -> None:
    """Run the passes on `module`, and run the program before and after each. The keywords are those of `Options`.

    Raises `MismatchError` at the first pass that changes the behaviour, having saved a reproducer, and
    `UncheckedError` at the end if some pass could not be checked.
    """
    if isinstance(passes, str):
        passes = PassManager.parse(passes)
    manager = passes if isinstance(passes, PassManager) else PassManager(passes)
    try:
        with Checker(Options(**options)).watching(manager, module):
            manager.run(module)
    except MismatchError as error:
        raise error.save() from None


class _Step(NamedTuple):
    """One run of a pass."""

    name: str
    text: str
    """As a pipeline for the whole module."""
    place: str

    @staticmethod
    def of(step: Pass, op: ir.Op, root: ir.Op) -> _Step:
        text, outer = repr(step), [op, *op.ancestors()]
        for nest in outer[: outer.index(root)]:
            text = f"{nest.name}({text})"
        return _Step(step.name, text, f" on @{op.symbol}" if op is not root and isinstance(op, ir.Symbol) else "")


class Checker(Instrumentation):
    """Runs the whole program after each pass that changes it, and compares with the last IR that could be run."""

    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()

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
        self._last = self._observe()
        self._began_leak_free = self._last is not None and self._last.frees_everything
        manager.instrumentation.insert(0, self)  # outermost, so that a dump shows the IR that went wrong
        try:
            yield
        finally:
            manager.instrumentation.remove(self)
        if failure := self._leak or self._gap or self._unchecked(self._subject() if self._last else "any pass"):
            raise failure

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
            return Behaviour.observe(self._root.clone(), self.options)
        except UncheckedError as error:
            self._obstacle = self._obstacle or error
            return None

    def _compare(self, last: Behaviour) -> None:
        try:
            current = last.compare(self._root.clone())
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
        self._advance(current)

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
        flags = f"--pass-pipeline=builtin.module({pipeline})", "--check-each"
        error.reproducer = last.reproducer(error.arguments, *flags)
        return error

    def _unchecked(self, subject: str) -> UncheckedError | None:
        return self._obstacle and restated(UncheckedError, self._obstacle, f"could not check {subject}: ")


def _defined_functions(root: ir.Op) -> set[str]:
    return {function.sym_name for function in root.walk(ir.FunctionLike) if not function.is_external}
