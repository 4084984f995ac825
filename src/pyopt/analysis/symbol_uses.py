"""Which symbols an op refers to."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pyopt.ir import Op, OpaqueAttr, SymbolRefAttr, SymbolTables
from pyopt.ir.graph.symbols import symbol_references
from pyopt.ir.traits import SymbolScope


def referenced_symbols(op: Op, symbols: SymbolTables) -> Iterator[Op]:
    """Yield the symbols that the op's own attributes name. `@a::@b` names both."""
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
