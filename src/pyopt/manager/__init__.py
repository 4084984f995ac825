"""Passes, their options, and the manager that runs them."""

from pyopt.manager.base import Pass, Pipeline, all_passes, find_pass
from pyopt.manager.instrumentation import Instrumentation, PrintIR, Statistics, Timing
from pyopt.manager.options import option
from pyopt.manager.pass_manager import InvalidOutputError, PassManager

__all__ = [
    "Instrumentation",
    "InvalidOutputError",
    "Pass",
    "PassManager",
    "Pipeline",
    "PrintIR",
    "Statistics",
    "Timing",
    "all_passes",
    "find_pass",
    "option",
]
