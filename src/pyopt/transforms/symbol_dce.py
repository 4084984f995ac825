"""Erases the symbols that nothing can reach."""

from __future__ import annotations

from collections.abc import Container

from pyopt.analysis.symbol_uses import referenced_symbols
from pyopt.ir import Op, Symbol, SymbolTables
from pyopt.ir.traits import SymbolScope
from pyopt.manager import Pass


class SymbolDCE(Pass, name="symbol-dce"):
    """Erase the private functions and globals that nothing public refers to."""

    def run(self, op: Op) -> None:
        self.statistics["erased"] += erase_dead_symbols(op)


def erase_dead_symbols(root: Op, candidates: Container[Op] | None = None) -> int:
    """Erase the private symbols, or only those among `candidates`, that live code does not name. Returns how many."""
    symbols = SymbolTables()
    live: set[Op] = set()
    optional: list[Op] = []
    pending = [root]
    while pending:
        op = pending.pop()
        if op in live:
            continue
        live.add(op)
        pending += referenced_symbols(op, symbols)
        for nested in (nested for region in op.regions for block in region for nested in block):
            if SymbolScope in op.traits and _is_hidden(nested, root) and (candidates is None or nested in candidates):
                optional.append(nested)
            else:
                pending.append(nested)
    dead = [op for op in optional if op not in live and not any(result.uses for result in op.results)]
    for op in dead:
        op.erase()
    return len(dead)


def _is_hidden(op: Op, root: Op) -> bool:
    """Whether nothing outside `root` can name the op."""
    if not isinstance(op, Symbol) or op.symbol is None:
        return False
    return op.visibility == "private" or (op.visibility == "nested" and root.parent is None)
