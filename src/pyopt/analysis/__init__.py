"""Facts about IR that passes share. An analysis edits nothing."""

from pyopt.analysis.alias import AliasAnalysis, AliasResult, may_alias
from pyopt.analysis.bounds import ValueBounds
from pyopt.analysis.call_graph import CallGraph
from pyopt.analysis.cfg import CFG
from pyopt.analysis.dataflow import Lattice, SparseForwardDataFlowAnalysis
from pyopt.analysis.dependence import Dependence, DependenceAnalysis, MemoryAccess
from pyopt.analysis.liveness import Liveness, LiveRange
from pyopt.analysis.numbering import Numbering
from pyopt.ir.graph.analysis_cache import get_analysis, preserve_analysis

__all__ = [
    "CFG",
    "AliasAnalysis",
    "AliasResult",
    "CallGraph",
    "Dependence",
    "DependenceAnalysis",
    "Lattice",
    "LiveRange",
    "Liveness",
    "MemoryAccess",
    "Numbering",
    "SparseForwardDataFlowAnalysis",
    "ValueBounds",
    "get_analysis",
    "may_alias",
    "preserve_analysis",
]
