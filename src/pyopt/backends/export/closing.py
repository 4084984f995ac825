"""Makes a module a closed program, in which one function is all that is called and nothing else is needed."""

from __future__ import annotations

from pyopt.analysis import CallGraph
from pyopt.dialects import func, memref
from pyopt.ir.registry import dialect_of
from pyopt.manager import PassManager
from pyopt.transforms.inlining import Inline
from pyopt.transforms.symbol_dce import SymbolDCE

_UNSUPPORTED = {
    "llvm": "the LLVM dialect hides the buffers that need a place",
    "gpu": "an exported object runs on a CPU",
    "vector.print": "an exported object cannot print",
    "func.call_indirect": "an indirect call has no bound on its stack",
}
"""By dialect or op."""


def close_over(function: func.Func) -> None:
    """Drops what the function does not need, inlines the rest, and refuses what cannot be exported."""
    module = function.parent_op
    assert module is not None
    for symbol in module.regions[0].entry:
        if isinstance(symbol, func.Func | memref.Global):
            symbol.sym_visibility = None if symbol is function else "private"
            symbol.attributes = {key: value for key, value in symbol.attributes.items() if not key.startswith("llvm.")}
    for promise in module.walk(memref.AssumeAlignment):  # C's callers make no such promise
        promise.replace_with([promise.memref])
    PassManager([SymbolDCE(), Inline()]).run(module)
    graph = CallGraph(module)
    for op in module.walk():
        if reason := _UNSUPPORTED.get(op.name) or _UNSUPPORTED.get(dialect_of(op.name)):
            raise op.error(f"cannot be exported: {reason}")
        if (callee := graph.callee(op)) and callee.is_external:
            raise op.error(f"cannot be exported: @{callee.sym_name} is not defined in this module")
        if isinstance(op, memref.Global) and op.initial_value is None:
            raise op.error("cannot be exported: its contents are not in this module")
    for recursive in graph.cycle_heads():
        raise recursive.error("cannot be exported: it is recursive, so its memory has no bound")
