"""The options that the CPU passes and their pipeline share."""

from __future__ import annotations

from pyopt.ir import Op
from pyopt.manager import Pass, option
from pyopt.target import Target, TargetName, find_target, record_target, tuned_for
from pyopt.transforms.base import Reordering


class Targeted(Reordering):
    target: TargetName = option(default="host", help="The processor whose vector registers the code is shaped for.")
    reassociate: bool = option(default=True, help="Let sums and products of floats be regrouped, and use FMA in them.")

    def target_for(self, op: Op) -> TargetName:
        """The target that is asked for, or by default the one that `op` already has."""
        return (tuned_for(op) or "host") if self.target == "host" else self.target

    def tune(self, op: Op) -> Target:
        """Finds the target, and records one that is asked for."""
        if self.target != "host":
            record_target(op, self.target)
        return find_target(self.target_for(op))


class RecordTarget(Pass, name="record-target"):
    """Give the module the attribute pyopt.target, which later passes and code generation follow."""

    target: TargetName = option(default="host", help="The processor that the code is for.")

    def run(self, op: Op) -> None:
        record_target(op, self.target)
