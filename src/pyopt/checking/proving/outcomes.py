"""The ways in which a symbolic run ends early."""

from __future__ import annotations

from pyopt.checking.findings import UncheckedError


class UnknownError(UncheckedError):
    """Neither a proof nor a counterexample has been found."""


class FaultError(Exception):
    """The program has a fault on every input of this path."""


class BoundError(Exception):
    """This path lies beyond the bounds of the proof."""
