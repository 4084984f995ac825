"""Checks that a pass has not changed what a program computes."""

from pyopt.checking.against import check_against
from pyopt.checking.behaviour import Options
from pyopt.checking.each import Checker, check
from pyopt.checking.findings import MismatchError, UncheckedError
from pyopt.checking.levels import check_levels
from pyopt.checking.programs import random_network, random_program

__all__ = [
    "Checker",
    "MismatchError",
    "Options",
    "UncheckedError",
    "check",
    "check_against",
    "check_levels",
    "random_network",
    "random_program",
]
