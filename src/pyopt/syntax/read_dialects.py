"""Reads what starts with `#` or `!`: aliases, and the attributes and types of dialects."""

from __future__ import annotations

import re
from functools import cache

from pyopt.ir import Attribute, OpaqueAttr, OpaqueType
from pyopt.ir.diagnostics import did_you_mean
from pyopt.ir.dialect_attributes import ATTRIBUTE_SYNTAX
from pyopt.ir.registry import dialect_of, load_dialect
from pyopt.syntax import tokens
from pyopt.syntax.automaton import Automaton, terminal
from pyopt.syntax.read_types import read_type
from pyopt.syntax.reader import Reader

_BRACKET = re.compile(rf"->|{tokens.QUOTED}|[<>()\[\]{{}}]")
_CLOSERS = {"<": ">", "(": ")", "[": "]", "{": "}"}
_WRAPPED_NAME = re.compile(r"<\s*([\w.]+)")


@terminal("DIALECT_ATTRIBUTE", "an attribute", tokens.HASH)
@terminal("DIALECT_TYPE", "a type", tokens.BANG)
def _read_dialect_attribute(reader: Reader) -> Attribute:
    name, start, text = reader.text, reader.offset, reader.source.text
    end = start + len(name)
    if "." not in name and not text.startswith("<", end):
        if name not in reader.aliases:
            raise reader.error(f"the alias {name} is not defined{did_you_mean(name, reader.aliases)}")
        return reader.aliases[reader.take()]
    load_dialect(dialect_of(name))
    wrapped = None if "." in name else _WRAPPED_NAME.match(text, end)  # #dialect<name ...>
    mnemonic = f"{name}.{wrapped[1]}" if wrapped else name
    if mnemonic not in ATTRIBUTE_SYNTAX:
        return _read_opaque(reader, mnemonic, end)
    reader.seek(wrapped.end() if wrapped else end)
    attribute: Attribute = reader.run(_automaton(mnemonic))
    if wrapped:
        if reader.text != ">":
            raise reader.unexpected(['">"'])
        reader.take()
    return attribute


@cache
def _automaton(mnemonic: str) -> Automaton:
    syntax = ATTRIBUTE_SYNTAX[mnemonic]
    keep, rule = "!" * syntax.rule.startswith("!"), syntax.rule.removeprefix("!")
    return Automaton(f"{keep}start: {rule}", {"start": lambda reader, *children: syntax.parse(*children)})


def _read_opaque(reader: Reader, mnemonic: str, end: int) -> Attribute:
    if not reader.allow_unregistered:
        advice = did_you_mean(mnemonic, ATTRIBUTE_SYNTAX) or "; --allow-unregistered-dialect keeps it as it is"
        raise reader.error(f"pyopt does not know {mnemonic}{advice}")
    start, text = reader.offset, reader.source.text
    if text.startswith("<", end):
        end = _closing_bracket(reader, end)
    reader.seek(end)
    if text[start] == "!":
        return OpaqueType(text[start + 1 : end])
    typed = reader.text == ":" and reader.take()
    return OpaqueAttr(text[start + 1 : end], read_type(reader) if typed else None)


def _closing_bracket(reader: Reader, start: int) -> int:
    closers: list[str] = []
    for match in _BRACKET.finditer(reader.source.text, start):
        if match[0] in _CLOSERS:
            closers.append(_CLOSERS[match[0]])
        elif len(match[0]) == 1 and match[0] != (due := closers.pop()):
            raise reader.error(f"expected '{due}', found '{match[0]}'", match.start())
        if not closers:
            return match.end()
    raise reader.error("this '<' is never closed", start)
