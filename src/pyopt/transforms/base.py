"""What the transforms of every dialect share: the error of one that does not apply, and an option of their passes."""

from __future__ import annotations

from pyopt import ir
from pyopt.ir import Op
from pyopt.manager import Pass, option


class TransformError(ir.Error):
    """A transform does not apply to an op. The IR is as it was."""

    def __init__(self, op: Op, reason: str, *, is_hazard: bool = False) -> None:
        super().__init__(f"cannot transform this '{op.name}', {reason}", op.location)
        self.reason = reason
        """A clause that begins with "which" or "whose"."""
        self.is_hazard = is_hazard
        """Whether the transform could be done, but might change what the program computes."""


class Reordering(Pass):
    assume_disjoint: bool = option(
        default=False, help="Take it that an output overlaps no other operand, except element for element."
    )
