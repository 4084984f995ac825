"""The steps of the `transform` dialect."""

from pyopt.schedules.transform import passes, queries, structured

__all__ = ["passes", "queries", "structured"]
