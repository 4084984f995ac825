"""Erases the symbols that nothing can reach."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from pyopt.ir import Op, OpaqueAttr, Symbol, SymbolRefAttr, SymbolTables
from pyopt.ir.graph.symbols import symbol_references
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


def referenced_symbols(op: Op, symbols: SymbolTables) -> Iterator[Op]:
    """What the op's own attributes name: for `@a::@b`, both."""
    references = list(symbol_references(op))
    for attribute in (*op.properties.values(), *op.attributes.values()):
        if isinstance(attribute, OpaqueAttr):  # of a dialect that is not known, so only its text can tell
            references += [SymbolRefAttr(a or b) for a, b in re.findall(r'@(?:"([^"]*)"|([\w$.]+))', attribute.text)]
    # The attributes of a nested module may speak of its neighbours as well as of its contents.
    users = [op, op.parent_op] if SymbolScope in op.traits and op.parent_op else [op]
    for reference in references:
        for length in range(len(reference.nested) + 1):
            prefix = SymbolRefAttr(reference.root, reference.nested[:length])
            yield from (found for user in users if user and (found := symbols.lookup(user, prefix)))


def _is_hidden(op: Op, root: Op) -> bool:
    """Whether nothing outside `root` can name the op."""
    if not isinstance(op, Symbol) or op.symbol is None:
        return False
    return op.visibility == "private" or (op.visibility == "nested" and root.parent is None)
