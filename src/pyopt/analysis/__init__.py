"""Facts about IR that passes share. An analysis edits nothing."""

from pyopt.analysis.bounds import ValueBounds

__all__ = ["ValueBounds"]
