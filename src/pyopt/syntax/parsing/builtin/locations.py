"""The terminals and actions for `loc(...)`."""

from __future__ import annotations

import re

from pyopt import ir
from pyopt.syntax import tokens
from pyopt.syntax.parsing.lalr.automaton import action, automaton_for, terminal
from pyopt.syntax.parsing.lexemes import Name
from pyopt.syntax.parsing.reader import Reader

_ALIASED = re.compile(r"loc\s*\(\s*(#[\w$\-]+)\s*\)")


@terminal("NESTED_LOCATION", "a location", "unknown", "callsite", "fused", tokens.STRING, tokens.HASH)
def _read_nested_location(reader: Reader) -> ir.LocationAttr:
    return reader.run_nested(automaton_for("location"))  # type: ignore[no-any-return]


def read_trailing_location(reader: Reader) -> ir.LocationAttr | Name:
    """The `loc(...)` after an op or argument. An alias, which may be defined further down, is left as a name."""
    if alias := _ALIASED.match(reader.source.text, reader.offset):
        reader.seek(alias.end())
        return Name(alias[1], alias.start(1))
    return reader.run(automaton_for('"loc" "(" NESTED_LOCATION ")"'))  # type: ignore[no-any-return]


terminal("LOCATION", "a location", "loc")(read_trailing_location)


@action
def _unknown_location(reader: Reader) -> ir.Attribute:
    return ir.UNKNOWN


@action
def _name_location(reader: Reader, name: str, child: ir.LocationAttr | None) -> ir.Attribute:
    return ir.NameLoc(name, child or ir.UNKNOWN)


@action
def _file_location(
    reader: Reader, file: str, line: int, column: int | None, end: tuple[int | None, int] | None
) -> ir.Attribute:
    end_line, end_column = end or (None, None)
    end_line = None if end_line == line else end_line
    return ir.FileLoc(file, line, column, end_line, None if (end_line, end_column) == (None, column) else end_column)


@action
def _call_site_location(reader: Reader, callee: ir.LocationAttr, caller: ir.LocationAttr) -> ir.Attribute:
    return ir.CallSiteLoc(callee, caller)


@action
def _fused_location(reader: Reader, metadata: ir.Attribute | None, parts: list[ir.LocationAttr]) -> ir.Attribute:
    flat: dict[ir.LocationAttr, None] = {}
    for part in parts:
        alike = isinstance(part, ir.FusedLoc) and part.metadata is metadata
        flat.update(dict.fromkeys(part.parts if isinstance(part, ir.FusedLoc) and alike else [part]))
    flat.pop(ir.UNKNOWN, None)
    if metadata is None and len(flat) < 2:
        return next(iter(flat), ir.UNKNOWN)
    return ir.FusedLoc(tuple(flat) or (ir.UNKNOWN,), metadata)


@action
def _location_alias(reader: Reader, attribute: ir.Attribute) -> ir.Attribute:
    if not isinstance(attribute, ir.LocationAttr):
        raise ir.Error(f"expected a location, found {attribute}")
    return attribute
