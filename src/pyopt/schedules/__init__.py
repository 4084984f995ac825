"""Runs schedules of the transform dialect."""

from pyopt.schedules.state import PATTERN_SETS, STEPS, SilenceableError, State

__all__ = ["PATTERN_SETS", "STEPS", "SilenceableError", "State"]
