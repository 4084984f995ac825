"""The call graph of a module of the LLVM dialect, and a bound on how deep LLVM inlines along it."""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis.graphs import depth_first
from pyopt.dialects import llvm

_DEEPEST_INLINING = 8


def call_graph(module: ir.Op) -> dict[llvm.Func, list[llvm.Func]]:
    """Each function that has a body, and those among them that it calls directly."""
    defined = {op.sym_name: op for op in module.regions[0].entry if isinstance(op, llvm.Func) and not op.is_external}
    return {
        function: [defined[call.callee] for call in function.walk(llvm.Call) if call.callee in defined]
        for function in defined.values()
    }


def limit_inlining(module: ir.Op) -> None:
    """Cuts long chains of calls. LLVM inlines callees first, and at each link optimizes the whole chain again."""
    graph = call_graph(module)
    depths: dict[llvm.Func, int] = {}
    for function in depth_first(graph).post_order:
        depth = 1 + max((depths.get(callee, 0) for callee in graph[function]), default=0)
        if depth >= _DEEPEST_INLINING and not function.always_inline:
            function.no_inline = True
        depths[function] = 0 if function.no_inline else depth
