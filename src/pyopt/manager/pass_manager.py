"""Runs passes in order, verifying the IR after each."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack, nullcontext
from typing import TypeAlias

from pyopt.ir import Error, MisuseError, Op, SymbolTables, verify_changes
from pyopt.ir.graph.analysis_cache import caching_analyses
from pyopt.ir.graph.edits import recording_assignments
from pyopt.ir.graph.operation import check_is_op
from pyopt.ir.late import is_built_in
from pyopt.ir.limits import reserve_stack
from pyopt.ir.repair import repairing
from pyopt.ir.traits import Isolated, SymbolScope
from pyopt.manager.base import Pass, Pipeline
from pyopt.manager.instrumentation import Instrumentation
from pyopt.manager.pipeline_text import Stage, read_pipeline

ANY = "any"


class InvalidOutputError(MisuseError):
    """A pass left IR that does not verify, which is a fault of the pass and not of its input."""


class PassManager:
    """A list of passes. Within another's list, it runs on each op named `on` that lies directly in that one's op."""

    def __init__(
        self,
        passes: _Step | Iterable[_Step] = (),
        *,
        on: str | type[Op] = ANY,
        verify_each: bool = True,
        instrumentation: Iterable[Instrumentation] = (),
    ) -> None:
        self.passes = [passes] if isinstance(passes, Pass | PassManager) else _checked(passes)
        self.on = _anchor(on)
        self.verify_each = verify_each
        self.instrumentation = list(instrumentation)

    @staticmethod
    def parse(text: str) -> PassManager:
        """From `builtin.module(func.func(cse),one-shot-bufferize{allow-unknown-ops})`, or just `cse,canonicalize`."""
        stages = read_pipeline(text)
        whole = len(stages) == 1 and isinstance(stages[0], Stage) and stages[0].on in ("builtin.module", ANY)
        return _from_stage(stages[0] if whole else Stage(ANY, stages))  # type: ignore[arg-type]

    def run(self, op: Op) -> None:
        """Transform `op` in place. After an error it may be left half transformed."""
        check_is_op(op)
        if self.on not in (ANY, op.name):
            raise op.error(f"cannot be given to a pipeline for '{self.on}'")
        reserve_stack()
        with caching_analyses():
            self._run(self.passes, op, None)

    def _run(self, steps: Iterable[_Step], op: Op, outer: SymbolTables | None) -> None:
        """`outer` has the symbols around `op`, which a pass on `op` may only add to."""
        for step in steps:
            if isinstance(step, PassManager):
                symbols = SymbolTables()
                for child in [child for region in op.regions for block in region for child in block]:
                    if child.name == step.on or (step.on == ANY and Isolated in child.traits):
                        with caching_analyses():  # those of a function may refer to callees, which change later
                            self._run(step.passes, child, None if SymbolScope in child.traits else symbols)
            elif isinstance(step, Pipeline):
                self._run(step.passes(op), op, outer)
            else:
                self._run_pass(step, op, outer)

    def _run_pass(self, step: Pass, op: Op, outer: SymbolTables | None) -> None:
        with ExitStack() as watchers:
            for instrument in self.instrumentation:
                watchers.enter_context(instrument.around(step, op))
            try:
                with repairing(op), nullcontext() if is_built_in(type(step)) else recording_assignments(op):
                    step.run(op)
            except Exception as failure:
                if isinstance(failure, MisuseError) or not isinstance(failure, Error):
                    failure.add_note(f"in the pass '{step.name}'")
                raise
            if self.verify_each:
                try:
                    _verify(op, outer)
                except Error as fault:
                    error = InvalidOutputError(
                        f"the pass '{step.name}' made invalid IR: {fault.message}", fault.location
                    )
                    error.notes = fault.notes
                    raise error from fault

    def __repr__(self) -> str:
        return f"{self.on}({','.join(map(repr, self.passes))})"


_Step: TypeAlias = Pass | PassManager


def _checked(passes: Iterable[_Step]) -> list[_Step]:
    if isinstance(passes, str):
        raise TypeError(f"a pipeline as text is for PassManager.parse({passes!r})")
    for step in (steps := list(passes)):
        if isinstance(step, type):
            raise TypeError(f"a pass manager takes instances: write {step.__name__}(), not {step.__name__}")
    return steps


def _anchor(on: str | type[Op]) -> str:
    """A name that no op can have would run nothing, and say nothing."""
    name = on if isinstance(on, str) else on.name
    if name != ANY and "." not in name:
        advice = {"func": "func.func", "module": "builtin.module"}.get(name, "dialect.op")
        raise Error(f"passes cannot be nested on '{name}'; give the whole name of an op, such as '{advice}'")
    return name


def _verify(op: Op, outer: SymbolTables | None) -> None:
    try:
        verify_changes(op, outer)
    except Error:
        verify_changes(op, None)  # `outer` lacks what the pass has declared, such as `abort` for an assertion


def _from_stage(stage: Stage) -> PassManager:
    return PassManager([_from_stage(step) if isinstance(step, Stage) else step for step in stage.steps], on=stage.on)
