"""Reads what starts with `#` or `!`: aliases, and the attributes and types of dialects."""

from __future__ import annotations

import re

from pyopt import plugins
from pyopt.ir import Attribute, NoneType, OpaqueAttr, OpaqueType
from pyopt.ir.builtin.dialect_attributes import ATTRIBUTE_SYNTAX, AttributeSyntax
from pyopt.ir.diagnostics import did_you_mean
from pyopt.ir.registry import dialect_of, load_dialect
from pyopt.syntax import tokens
from pyopt.syntax.parsing.builtin.types import read_type
from pyopt.syntax.parsing.lalr.automaton import Automaton, terminal
from pyopt.syntax.parsing.reader import Reader

_BRACKET = re.compile(rf"->|{tokens.QUOTED}|[<>()\[\]{{}}]")
_SIMPLE = re.compile(r"[A-Za-z][\w.]*(?:<.*>)?", re.ASCII | re.DOTALL)
_CLOSERS = {"<": ">", "(": ")", "[": "]", "{": "}"}
_AUTOMATA: dict[AttributeSyntax, Automaton] = {}
"""By definition and not by name, since a notebook may define a type again."""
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
    if reader.keeps_opaque(dialect_of(name)):
        return _read_opaque(reader, name, end)
    load_dialect(dialect_of(name))
    wrapped = None if "." in name else _WRAPPED_NAME.match(text, end)  # #dialect<name ...>
    mnemonic = f"{name}.{wrapped[1]}" if wrapped else name
    if mnemonic not in ATTRIBUTE_SYNTAX:
        plugins.load_installed()
        load_dialect(dialect_of(name))
    if mnemonic not in ATTRIBUTE_SYNTAX:
        return _read_opaque(reader, mnemonic, end)
    reader.seek(wrapped.end() if wrapped else end)
    attribute: Attribute = reader.run(attribute_automaton(mnemonic))
    if wrapped:
        if reader.text != ">":
            raise reader.unexpected(['">"'])
        reader.take()
    return attribute


def attribute_automaton(mnemonic: str) -> Automaton:
    """The parser for what follows the name of a dialect's type or attribute."""
    syntax = ATTRIBUTE_SYNTAX[mnemonic]
    if syntax not in _AUTOMATA:
        _AUTOMATA[syntax] = syntax_automaton(syntax)
    return _AUTOMATA[syntax]


def syntax_automaton(syntax: AttributeSyntax) -> Automaton:
    keep, rule = "!" if syntax.rule.startswith("!") else "", syntax.rule.removeprefix("!")
    return Automaton(f"{keep}start: {rule}", {"start": lambda reader, *children: syntax.parse(*children)})


def _read_opaque(reader: Reader, mnemonic: str, end: int) -> Attribute:
    if not reader.allow_unregistered:
        keep = "; --allow-unregistered-dialect keeps it as it is, or --load a plugin that defines it"
        advice = did_you_mean(mnemonic, ATTRIBUTE_SYNTAX) or keep
        raise reader.error(f"pyopt does not know {mnemonic}{advice}")
    start, text = reader.offset, reader.source.text
    if text.startswith("<", end):
        end = _closing_bracket(reader, end)
    if "\0" in (written := text[start + 1 : end]):  # the printer marks the places of long constants with it
        raise reader.error(f"the text of {mnemonic} holds a null character")
    reader.seek(end)
    if text[start] == "!":
        return OpaqueType(_usual_form(written))
    type = read_type(reader) if reader.text == ":" and reader.take() else None
    return OpaqueAttr(_usual_form(written), None if isinstance(type, NoneType) else type)


@terminal("BRACKETED", "'<'", "<")
def _read_bracketed(reader: Reader) -> str:
    """The text from a `<` to its `>`, for what a dialect carries along and never looks into."""
    start, end = reader.offset, _closing_bracket(reader, reader.offset)
    if "\0" in (written := reader.source.text[start:end]):
        raise reader.error("the text within these brackets holds a null character")
    reader.seek(end)
    return written


def _usual_form(written: str) -> str:
    """`dialect.body` and `dialect<body>` are the same thing, and the first is used wherever the body allows it."""
    dialect, mark, rest = re.split(r"([.<])", written, maxsplit=1)
    body = rest[:-1] if mark == "<" else rest
    return f"{dialect}.{body}" if _SIMPLE.fullmatch(body) else f"{dialect}<{body}>"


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
