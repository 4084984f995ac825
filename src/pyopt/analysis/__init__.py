"""Facts about IR that passes share. An analysis edits nothing."""

from pyopt.analysis.bounds import ValueBounds
from pyopt.analysis.call_graph import CallGraph
from pyopt.ir.graph.analysis_cache import get_analysis, preserve_analysis

__all__ = ["CallGraph", "ValueBounds", "get_analysis", "preserve_analysis"]
