"""Watchers of passes: the base class, and those that print the IR, time passes and sum their statistics."""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from pyopt.ir import Op, revision
from pyopt.manager.base import Pass
from pyopt.syntax import PrintOptions, print_op
from pyopt.syntax.printing.printer import generic_if_invalid


class Instrumentation:
    """Watches passes. Override the three events, or `around` to keep state across one pass."""

    def before_pass(self, step: Pass, op: Op) -> None: ...

    def after_pass(self, step: Pass, op: Op) -> None: ...

    def after_failure(self, step: Pass, op: Op) -> None: ...

    def around(self, step: Pass, op: Op) -> AbstractContextManager[object]:
        return self._events(step, op)

    @contextmanager
    def _events(self, step: Pass, op: Op) -> Iterator[None]:
        self.before_pass(step, op)
        try:
            yield
        except Exception:
            self.after_failure(step, op)
            raise
        self.after_pass(step, op)


class PrintIR(Instrumentation):
    """Prints the IR to standard error around the passes of the given classes. `Pass` itself stands for all."""

    def __init__(
        self,
        *,
        before: Iterable[type[Pass]] = (),
        after: Iterable[type[Pass]] = (),
        only_changes: bool = False,
        only_failures: bool = False,
        options: PrintOptions | None = None,
    ) -> None:
        self._before, self._after = tuple(before), tuple(after)
        self._only_changes, self._only_failures = only_changes, only_failures
        self._options = options or PrintOptions()
        self._earlier: str | None = None
        self._printed: tuple[Op, int] | None = None
        self._text = ""

    def before_pass(self, step: Pass, op: Op) -> None:
        if isinstance(step, self._before):
            self._dump("Before", step, op)
        if self._only_changes and isinstance(step, self._after):
            self._earlier = self._fingerprint(op)

    def after_pass(self, step: Pass, op: Op) -> None:
        wanted = isinstance(step, self._after) and not self._only_failures
        if wanted and not (self._only_changes and self._earlier == self._fingerprint(op)):
            self._dump("After", step, op)

    def after_failure(self, step: Pass, op: Op) -> None:
        if isinstance(step, self._after):
            self._dump("After", step, op, " Failed")

    def _dump(self, when: str, step: Pass, op: Op, outcome: str = "") -> None:
        heading = f"// -----// IR Dump {when} {type(step).__name__}{outcome} ({step.name}) //----- //"
        print(heading, print_op(op, generic_if_invalid(op, self._options)), "", sep="\n", file=sys.stderr)

    def _fingerprint(self, op: Op) -> str:
        """Returns the op's generic text, since edits may cancel out. It is printed again only after an edit."""
        if self._printed != (op, revision(op)):
            self._printed = op, revision(op)
            self._text = print_op(op, PrintOptions(generic=True, local_scope=True))
        return self._text


class Timing(Instrumentation):
    """Sums wall time by pass. A pass's time includes the verification after it."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self._started = time.perf_counter()

    def around(self, step: Pass, op: Op) -> AbstractContextManager[object]:
        return self.measure(step.name)

    @contextmanager
    def measure(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start

    def report(self) -> str:
        total = time.perf_counter() - self._started
        rows = [*self.seconds.items(), ("Rest", total - sum(self.seconds.values())), ("Total", total)]
        return _report("Execution time report", [f"{s:10.4f} s ({s / total:6.1%})  {name}" for name, s in rows])


class Statistics(Instrumentation):
    """Sums, by pass, what passes add to their `statistics`."""

    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = {}

    def before_pass(self, step: Pass, op: Op) -> None:
        self.counts.setdefault(step.name, Counter()).subtract(step.statistics)

    def after_pass(self, step: Pass, op: Op) -> None:
        self.counts[step.name].update(step.statistics)

    after_failure = after_pass

    def report(self) -> str:
        lines = []
        for name, counts in self.counts.items():
            lines += [name, *(f"  (S) {count} {what}" for what, count in sorted(counts.items()))]
        return _report("Pass statistics report", lines)


def _report(title: str, lines: list[str]) -> str:
    return "\n".join([f"===--- {title} ---===", *lines, ""])
