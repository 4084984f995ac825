"""A cursor over a source text, which runs LALR automata from where it stands."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pyopt import lazy
from pyopt.ir import Attribute, DistinctAttr, Error, Position, Resource, Source
from pyopt.ir.limits import MAX_ATTRIBUTE_DEPTH
from pyopt.syntax import tokens
from pyopt.syntax.parsing.lalr.automaton import TERMINALS, Automaton, ParserState, Reduce

_next_token: Callable[[str, int], Any] = tokens.next_token  # it always matches
_LONGEST_REMEMBERED = 4096
_WORDY = ("WORD", "SYMBOL", "INTEGER", '"-"')


_BEYOND_MLIR = ("chlo", "sdy", "stablehlo", "tm_tensor")
"""The dialects that pyopt has and mlir-opt lacks."""


class Reader:
    """`kind` and `text` describe the next token. The rest is what lasts for one file."""

    kind: int
    text: str

    def __init__(self, source: Source, allow_unregistered: bool = False) -> None:
        self.source = source
        self._text = source.text
        self.allow_unregistered = allow_unregistered
        self.aliases: dict[str, Attribute] = {}
        self.resources: dict[str, Resource] = {}
        self.distinct: dict[int, DistinctAttr] = {}
        self._seen: dict[str, Any] = {}
        self._depth = 0
        self.seek(0)

    def keeps_opaque(self, dialect: str) -> bool:
        """Whether the dialect stays unregistered, as for mlir-opt, which must be able to read what is printed."""
        return self.allow_unregistered and dialect in _BEYOND_MLIR and not self._has_custom_forms

    @cached_property
    def _has_custom_forms(self) -> bool:
        """Whether an op beyond MLIR is in custom form, so that the text is not for mlir-opt anyway."""
        return bool(re.search(rf"^[ \t]*(%[^=\n]*= *)?({'|'.join(_BEYOND_MLIR)})\.\w+\b(?! *=)", self._text, re.M))

    def seek(self, offset: int) -> None:
        token = self._token = _next_token(self._text, offset)
        kind = self.kind = token.lastindex
        self.text = token[kind]

    def take(self) -> str:
        """The next token's text, moving past it."""
        text = self.text
        token = self._token = _next_token(self._text, self._token.end())  # `seek`, less the cost of a call
        kind = self.kind = token.lastindex
        self.text = token[kind]
        return text

    @property
    def offset(self) -> int:
        """Where the next token starts."""
        offset: int = self._token.start(self.kind)
        return offset

    @property
    def consumed(self) -> int:
        """Where the last token ended."""
        offset: int = self._token.start()
        return offset

    def error(self, message: str, offset: int | None = None) -> Error:
        return Error(message, Position(self.source, self.offset if offset is None else offset))

    def run(self, automaton: Automaton) -> Any:
        """Parse up to the first token that the automaton cannot take. Actions may raise errors with no location."""
        start = self.offset
        try:
            return self._drive(automaton.start, automaton.actions)
        except Error as error:
            raise error.locate(Position(self.source, start)) from None

    def run_nested(self, automaton: Automaton, extent: re.Pattern[str] | None = None) -> Any:
        """As `run`, for types and attributes. A text that `extent` matches is parsed only the first time."""
        start = self.offset
        match = extent and extent.match(self._text, start, start + _LONGEST_REMEMBERED)
        if match and (known := self._seen.get(match[0])) is not None:
            self.seek(match.end())
            return known
        if self._depth == MAX_ATTRIBUTE_DEPTH:
            raise self.error(f"types and attributes may nest only {MAX_ATTRIBUTE_DEPTH} deep")
        self._depth += 1
        value = self.run(automaton)
        self._depth -= 1
        if match and match.end() == self.consumed and len(match[0]) < _LONGEST_REMEMBERED:
            self._seen[match[0]] = value
        return value

    def _drive(self, state: ParserState, actions: list[Any]) -> Any:
        states = [state]
        values: list[Any] = [None]  # index 0 serves for every missing `[x]`
        while True:
            steps = state.steps
            step = (steps and (steps.get(self.text) or steps.get(self.kind))) or state.otherwise
            if type(step) is Reduce:
                act = actions[step.number]
                value = step.children(values)[0] if act is None else act(self, *step.children(values))
                if step.origin == "start":
                    return value
                if length := step.length:
                    del states[-length:], values[-length:]
                state = states[-1].gotos[step.origin]
            elif step:
                state, read = step  # type: ignore[misc]
                value = read(self) if read else self.take()
            else:
                raise self.unexpected(state.expected)
            while only := state.only:
                act = actions[only.number]
                value = value if act is None else act(self, value)
                state = states[-1].gotos[only.origin]
            states.append(state)
            values.append(value)

    def unexpected(self, symbols: list[str]) -> Error:
        """The error for the next token, where only `symbols` (terminals, or literals in double quotes) would do."""
        if self.kind == tokens.STRAY:
            with lazy.importing():
                from pyopt.syntax.parsing.hints import stray_message

            return self.error(stray_message(self.text))
        names = [
            TERMINALS[symbol].description if symbol in TERMINALS else f"'{symbol[1:-1]}'"
            for symbol in symbols
            if symbol != "$END"
        ]
        *others, last = dict.fromkeys(names)
        wanted = f"{', '.join(others)} or {last}" if others else last
        found = {tokens.END: "the end of the input", tokens.STRING: "a string"}.get(self.kind, f"'{self.text[:40]}'")
        # As in MLIR, what is missing from the end of a line is reported there, unless it is a word or a new statement.
        wordy = not {"OPERATION", "KEY"}.isdisjoint(symbols) or all(
            symbol in _WORDY or symbol[1:2].islower() for symbol in symbols
        )
        elsewhere = self.kind == tokens.END or ("\n" in self._text[self.consumed : self.offset] and not wordy)
        return self.error(f"expected {wanted}, found {found}", self.consumed if elsewhere else None)
