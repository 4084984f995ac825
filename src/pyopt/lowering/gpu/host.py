"""Which code the host runs, and may therefore launch kernels."""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis.symbol_uses import referenced_symbols
from pyopt.dialects import gpu, linalg, scf
from pyopt.ir import Op

_MAY_BE_KERNELS = gpu.Launch | scf.Parallel | scf.Forall | linalg.Structured


def is_on_device(op: Op) -> bool:
    return any(isinstance(outer, gpu.Launch | gpu.Module) for outer in op.ancestors())


def host_ops(root: Op) -> list[Op]:
    """Those in no kernel, and in no function that a kernel may come to call, since that cannot launch another."""
    symbols, callees = ir.SymbolTables(), set[Op]()
    pending: list[Op] = [op for op in root.walk() if isinstance(op, _MAY_BE_KERNELS)]
    while pending:
        for call in (op for op in pending.pop().walk() if isinstance(op, ir.CallLike)):
            found = set(referenced_symbols(call, symbols)) - callees
            callees |= found
            pending += found
    shared = {op for callee in callees for op in callee.walk()}
    return [op for op in root.walk() if op not in shared and not is_on_device(op)]
