"""Wrappers that watch a pattern at work: one logs each try, and one checks that it keeps its side of the bargain."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from pyopt.ir import Attribute, Error, MisuseError, Op, Value, verify
from pyopt.ir.repair import repair
from pyopt.ir.traits import ConstantLike
from pyopt.rewrite.folding import constant_of, scalar_of
from pyopt.rewrite.patterns import Pattern
from pyopt.rewrite.rewriter import Listener, Rewriter

if TYPE_CHECKING:
    from logging import Logger


class _Recorder(Listener):
    """Passes everything on to the driver, and keeps a record."""

    def __init__(self, driver: Listener) -> None:
        self._driver = driver
        self.reason = "it gave no reason"
        self.events: list[str] = []
        self.touched: set[Op] = set()

    def inserted(self, op: Op) -> None:
        self._record(f"inserted {describe(op)}", *op.walk())
        self._driver.inserted(op)

    def modified(self, op: Op) -> None:
        self._record(f"modified {describe(op)}", *op.walk())
        self._driver.modified(op)

    def released(self, value: Value) -> None:
        self._driver.released(value)

    def replacing(self, op: Op, values: Sequence[Value]) -> None:
        self._record(f"replaced {describe(op)} with {', '.join(map(_spell, values)) or 'nothing'}")
        self._driver.replacing(op, values)

    def erasing(self, op: Op) -> None:
        self._record(f"erased {describe(op)}", *op.walk())
        self._driver.erasing(op)

    def failed(self, reason: str) -> None:
        self.reason = reason

    def run(self, pattern: Pattern, op: Op) -> bool:
        with Rewriter(op.block, op, op.location, self) as rewriter:
            return pattern.rewrite(op, rewriter)

    def _record(self, event: str, *ops: Op) -> None:
        self.events.append(event)
        self.touched.update(ops)


def debug_log(name: str) -> Logger | None:
    """Returns the logger if it is set to `DEBUG`. That takes an import of `logging`, which start-up does without."""
    if "logging" not in sys.modules:
        return None
    import logging

    log = logging.getLogger(name)
    return log if log.isEnabledFor(logging.DEBUG) else None


def traced(pattern: Pattern, log: Logger) -> Pattern:
    """Logs each try, with why it failed or what it changed."""

    def rewrite(op: Op, rewriter: Rewriter) -> bool:
        recorder, subject = _Recorder(rewriter.listener), f"{op.location}: {describe(op)}"
        applied = recorder.run(pattern, op)
        log.debug("%s: %s %s", subject, pattern.name, "applies" if applied else f"fails: {recorder.reason}")
        for event in recorder.events:
            log.debug("    %s", event)
        return applied

    return pattern._replace(rewrite=rewrite)


def checked(pattern: Pattern, root: Op) -> Pattern:
    """Raises unless the pattern's answer, what it told the rewriter, and what became of `root` all agree."""

    def rewrite(op: Op, rewriter: Rewriter) -> bool:
        recorder, location, before = _Recorder(rewriter.listener), op.location, _snapshot(root)
        applied = recorder.run(pattern, op)
        if fault := _fault(applied, before, _snapshot(root), recorder.touched):
            raise MisuseError(f"the pattern '{pattern.name}' {fault}", location)
        if applied:
            repair(root)
            try:
                verify(root)
            except Error as error:
                fault = f"the pattern '{pattern.name}' left invalid IR"
                raise MisuseError(fault, location).note(error.message, error.location) from None
        return applied

    return pattern._replace(rewrite=rewrite)


def _fault(applied: bool, before: dict[Op, Hashable], after: dict[Op, Hashable], reported: set[Op]) -> str | None:
    unchanged = list(before.items()) == list(after.items())
    if not applied:
        return None if unchanged else "changed the IR, but reported failure"
    if unchanged:
        return "reported success, but changed nothing"
    for op in before | after:
        if op not in reported and before.get(op) != after.get(op):
            verb = "inserted" if op not in before else "erased" if op not in after else "changed"
            return f"{verb} '{op.name}' behind the rewriter's back"
    if [op for op in before if op not in reported] != [op for op in after if op not in reported]:
        return "moved an op behind the rewriter's back"
    return None


def _snapshot(root: Op) -> dict[Op, Hashable]:
    return {
        op: (op.parent, op.operands, op.result_types, op.successors, *op.properties.items(), *op.attributes.items())
        for op in root.walk()
    }


def describe(op: Op) -> str:
    """A line that costs the same however large the function is. The printer would number all its values."""
    shown = op.results if ConstantLike in op.traits else op.operands
    return f"{op.name}({', '.join(map(_spell, shown))})"


def describe_constant(constant: Attribute) -> str:
    scalar = scalar_of(constant)
    return "a constant" if scalar is None else str(scalar.value)


def _spell(value: Value) -> str:
    if (scalar := scalar_of(constant_of(value))) is not None:
        return str(scalar.value)
    if value.name:
        return "%" + value.name.lstrip("%")
    return f"<argument {value.index}>" if value.op is None else f"<{value.op.name}>"
