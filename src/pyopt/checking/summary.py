"""What a check that has passed has covered."""

from __future__ import annotations

from typing import NamedTuple

from pyopt.checking.behaviour import Behaviour
from pyopt.checking.coverage import control_blocks
from pyopt.ir.diagnostics import counted


class CheckSummary(NamedTuple):
    functions: int
    trials: tuple[int, int]
    """In the first program and in the last. Lower levels cost more, and so get fewer."""
    reached: int
    blocks: int
    """Those of the first program."""
    passes: int | None = None
    """Those that changed the IR."""

    @staticmethod
    def of(first: Behaviour, last: Behaviour, passes: int | None = None) -> CheckSummary:
        blocks = set(control_blocks(first.subject.running))
        functions = sum(bool(each.runs) for each in first.functions)
        return CheckSummary(
            functions, (len(first.runs), len(last.runs)), len(blocks & first.visited), len(blocks), passes
        )

    def __str__(self) -> str:
        first, last = self.trials
        trials = counted(first, "input") + (f" ({last} at the end)" if last < first else "")
        subject = "the programs agree" if self.passes is None else f"{counted(self.passes, 'change')} of the IR checked"
        coverage = f"{self.reached} of {counted(self.blocks, 'block')}"
        return f"{subject}: {counted(self.functions, 'function')} on {trials}, reaching {coverage}"
