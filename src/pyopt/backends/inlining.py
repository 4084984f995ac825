"""Bounds how deep LLVM inlines along the call graph."""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis import CallGraph
from pyopt.dialects import llvm

_DEEPEST_INLINING = 8


def limit_inlining(module: ir.Op) -> None:
    """Cuts long chains of calls. LLVM inlines callees first, and at each link optimizes the whole chain again."""
    graph = CallGraph(module)
    depths: dict[ir.Op, int] = {}
    for function in graph.bottom_up():
        assert isinstance(function, llvm.Func)
        depth = 1 + max((depths.get(callee, 0) for callee in graph.callees(function)), default=0)
        if depth >= _DEEPEST_INLINING and not function.always_inline:
            function.no_inline = True
        depths[function] = 0 if function.no_inline else depth
