"""Checks that a pass has not changed what a program computes."""

from pyopt.checking.against import check_against
from pyopt.checking.behaviour import Options
from pyopt.checking.each import Checker, check
from pyopt.checking.findings import MismatchError, UncheckedError
from pyopt.checking.levels import check_levels
from pyopt.checking.programs import (
    random_arithmetic,
    random_loops,
    random_mixture,
    random_network,
    random_program,
    random_vectors,
)
from pyopt.checking.proving.driver import Prover, prove, prove_against
from pyopt.checking.proving.rules import RuleProof, prove_rules

__all__ = [
    "Checker",
    "MismatchError",
    "Options",
    "Prover",
    "RuleProof",
    "UncheckedError",
    "check",
    "check_against",
    "check_levels",
    "prove",
    "prove_against",
    "prove_rules",
    "random_arithmetic",
    "random_loops",
    "random_mixture",
    "random_network",
    "random_program",
    "random_vectors",
]
