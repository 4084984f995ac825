"""Checks that a pass has not changed what a program computes."""

from pyopt.checking.against import check_against
from pyopt.checking.behaviour import Options
from pyopt.checking.each import Checker, check
from pyopt.checking.findings import MismatchError, Reproducer, UncheckedError
from pyopt.checking.levels import check_levels

__all__ = [
    "Checker",
    "MismatchError",
    "Options",
    "Reproducer",
    "UncheckedError",
    "check",
    "check_against",
    "check_levels",
]
