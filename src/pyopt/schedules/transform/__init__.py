"""The steps of the `transform` dialect."""

from pyopt.schedules.transform import loops, passes, patterns, queries, structured, vectorization

__all__ = ["loops", "passes", "patterns", "queries", "structured", "vectorization"]
