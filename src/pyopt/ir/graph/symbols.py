"""Finding ops by the names that they define."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeVar

from pyopt.ir.builtin.attributes import ArrayAttr, DictionaryAttr, StringAttr, SymbolRefAttr
from pyopt.ir.builtin.base import Attribute
from pyopt.ir.diagnostics import Error
from pyopt.ir.graph.operation import Op
from pyopt.ir.traits import SymbolScope

_O = TypeVar("_O", bound=Op)


def symbol_name(op: Op) -> str | None:
    name = op.properties.get("sym_name") or op.attributes.get("sym_name")
    return name.value if isinstance(name, StringAttr) else None


def symbol_scope(op: Op) -> Op:
    """The op whose symbols `op` can name: itself if it holds symbols, or else the nearest such op around it."""
    scope = op
    while SymbolScope not in scope.traits and (parent := scope.parent_op) is not None:
        scope = parent
    return scope


def symbol_references(op: Op) -> Iterator[SymbolRefAttr]:
    """The references among the op's own properties and attributes."""
    pending: list[Attribute] = [*op.properties.values(), *op.attributes.values()]
    while pending:
        attribute = pending.pop()
        if isinstance(attribute, SymbolRefAttr):
            yield attribute
        elif isinstance(attribute, ArrayAttr):
            pending += attribute.elements
        elif isinstance(attribute, DictionaryAttr):
            pending += attribute.entries.values()


class SymbolTable:
    """The symbols directly within one op. It stays true while they are added through it."""

    def __init__(self, scope: Op) -> None:
        self.scope = scope
        self._ops: dict[str, Op] = {}
        self._suffix = 0
        if not scope.regions:
            return
        for block in scope.regions[0]:
            for op in block:
                name = symbol_name(op)
                if name is not None and (first := self._ops.setdefault(name, op)) is not op:
                    raise Error(f"@{name} is defined twice", op.location).note("first defined here", first.location)

    def get(self, name: str) -> Op | None:
        op = self._ops.get(name)
        return None if op is None or op.erased else op

    def fresh_name(self, wanted: str) -> str:
        name = wanted
        while self.get(name) is not None:
            name = f"{wanted}_{self._suffix}"
            self._suffix += 1
        return name

    def insert(self, op: Op, at_start: bool = False) -> str:
        """Add a detached symbol, renaming it if its name is taken. Returns the name."""
        name = self.fresh_name(symbol_name(op) or "")
        op.properties["sym_name"] = StringAttr(name)
        self._ops[name] = op
        block = self.scope.regions[0].entry
        block.insert(op, block.first if at_start else None)
        return name


class SymbolTables:
    """The tables of a whole program, each built on first need."""

    def __init__(self) -> None:
        self._tables: dict[Op, SymbolTable] = {}

    def nearest(self, op: Op) -> SymbolTable:
        scope = symbol_scope(op)
        if scope not in self._tables:
            self._tables[scope] = SymbolTable(scope)
        return self._tables[scope]

    def lookup(self, user: Op, reference: SymbolRefAttr | str) -> Op | None:
        """The op that `reference` names when `user` says it."""
        root, nested = (reference, ()) if isinstance(reference, str) else (reference.root, reference.nested)
        found = self.nearest(user).get(root)
        for name in nested:
            found = self.nearest(found).get(name) if found is not None and SymbolScope in found.traits else None
        return found

    def require(self, user: Op, name: str, *kinds: type[_O]) -> _O:
        """As `lookup`, for a verifier: unless the op is of one of these classes, `user` is at fault."""
        found = self.lookup(user, name)
        if not isinstance(found, kinds):
            wanted = " or ".join(f"'{kind.name}'" for kind in kinds)
            fault = "not defined" if found is None else f"defined by '{found.name}', not {wanted}"
            raise user.error(f"refers to @{name}, which is {fault}")
        return found
