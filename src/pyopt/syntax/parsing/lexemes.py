"""The terminals that are one token, and the actions of the simple rules in `common.lark`."""

from __future__ import annotations

from typing import Any

from pyopt.ir import Error, Position
from pyopt.syntax import tokens
from pyopt.syntax.parsing.builtin.literals import MAX_DIGITS
from pyopt.syntax.parsing.lalr.automaton import action, terminal
from pyopt.syntax.parsing.reader import Reader


class Name:
    """A name as written, such as `%x` or `%0#1`, before it is looked up or defined."""

    __slots__ = ("offset", "text")

    def __init__(self, text: str, offset: int) -> None:
        self.text = text
        self.offset = offset


@terminal("VALUE", "a value", tokens.VALUE)
@terminal("LABEL", "a block label", tokens.LABEL)
@terminal("HASH_NAME", "an alias", tokens.HASH)
@terminal("BANG_NAME", "an alias", tokens.BANG)
def read_name(reader: Reader) -> Name:
    offset = reader.offset
    return Name(reader.take(), offset)


terminal("WORD", "a word", tokens.WORD, tokens.INTEGER_TYPE)(Reader.take)
terminal("END", "the end of the input", tokens.END)(Reader.take)


@terminal("KEY", "a name", tokens.WORD, tokens.INTEGER_TYPE, tokens.STRING)
def _read_key(reader: Reader) -> Name:
    offset = reader.offset
    return Name(read_string(reader) if reader.kind == tokens.STRING else reader.take(), offset)


@terminal("STRING", "a string", tokens.STRING)
def read_string(reader: Reader) -> str:
    string = tokens.quoted(reader.source.text, reader.offset)
    if string is None:
        raise reader.error("this string is not closed on its line")
    reader.seek(string.end())
    try:
        return tokens.unquote(string[0])
    except Error as error:
        raise reader.error(error.message, string.start()) from None


@terminal("SYMBOL", "a symbol such as @name", tokens.SYMBOL)
def _read_symbol(reader: Reader) -> str:
    name = reader.take()[1:]
    return tokens.unquote(name) if name.startswith('"') else name


@terminal("INTEGER", "an integer", tokens.INTEGER)
def _read_integer(reader: Reader) -> int:
    if len(reader.text) > MAX_DIGITS:
        raise reader.error("this integer is too large")
    text = reader.take()
    return int(text, 16 if text.startswith("0x") else 10)


@terminal("NUMBER", "a number", tokens.INTEGER, tokens.FLOAT, "-")
def _read_number(reader: Reader) -> str:
    """The text, since the type that gives it meaning comes later."""
    sign = reader.take() if reader.text == "-" else ""
    if reader.kind not in (tokens.INTEGER, tokens.FLOAT):
        raise reader.unexpected(["NUMBER"])
    return sign + reader.take()


@action
def _nothing(reader: Reader, *children: object) -> None:
    return None


@action
def _next_token(reader: Reader) -> Position:
    return Position(reader.source, reader.offset)


@action
def _no_items(reader: Reader) -> list[Any]:
    return []


@action
def _first_item(reader: Reader, item: object) -> list[Any]:
    return [item]


@action
def _next_item(reader: Reader, items: list[Any], item: object) -> list[Any]:
    items.append(item)
    return items


@action
def _negative(reader: Reader, number: int) -> int:
    return -number
