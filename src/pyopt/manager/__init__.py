"""Passes, their options, and the manager that runs them."""

from pyopt.manager.base import Pass, Pipeline, all_passes, find_pass
from pyopt.manager.options import option
from pyopt.manager.pass_manager import Instrumentation, InvalidOutputError, PassManager

__all__ = [
    "Instrumentation",
    "InvalidOutputError",
    "Pass",
    "PassManager",
    "Pipeline",
    "all_passes",
    "find_pass",
    "option",
]
