"""Copies an op that reads like an earlier one, which is several times as fast as parsing it. Models repeat layers.

    %7 = linalg.map ins(%5 : ...) outs(%6 : ...) (%in: f32, %init: f32) { %0 = arith.mulf %in, %k : f32 ... }
    %9 = linalg.map ins(%7 : ...) outs(%8 : ...) (%in: f32, %init: f32) { %0 = arith.mulf %in, %c : f32 ... }

The second is a clone of the first under {%5: %7, %6: %8, %k: %c}. That is sound because what the parser makes of an op
depends only on its text, the types of the values that it names, the token after it and its place, and the key holds all
of those. Where the text ends is a guess, but one is remembered only if the parser has ended there too.
"""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import NamedTuple

from pyopt.ir import Op, Position, Value
from pyopt.ir.late import is_built_in
from pyopt.syntax import tokens
from pyopt.syntax.parsing.builtin.types import balanced
from pyopt.syntax.parsing.reader import Reader
from pyopt.syntax.parsing.scopes import Scopes

_LONGEST = 2048
_TO_END_OF_LINE = re.compile(rf'(?:[^\n{{}}"]++|{tokens.QUOTED}|{balanced("{", "}")})*+')
_split_at_names = re.compile(f"({tokens.VALUE_NAME})", re.ASCII).split
_READ_WITH_EFFECTS = re.compile(r"\bloc\b|<\s*\{")
"""A location may be an alias that is defined later, and properties may draw a warning."""


class OpText(NamedTuple):
    """The likely text of the next op."""

    key: Hashable
    start: int
    end: int
    outer_values: list[Value]
    """One for each name in the text that is already defined."""


class Repeats:
    def __init__(self, reader: Reader, scopes: Scopes) -> None:
        self._reader, self._scopes = reader, scopes
        self._earlier: dict[Hashable, tuple[OpText, Op]] = {}
        self.originals: dict[Op, Op] = {}
        """For each copy, the op that was parsed."""

    def peek(self, place: Hashable) -> OpText | None:
        """None if the op is long, or may define a value that has been used already."""
        source, start = self._reader.source.text, self._reader.offset
        line = _TO_END_OF_LINE.match(source, start, start + _LONGEST)
        if line is None or len(line[0]) == _LONGEST or self._scopes.has_forward_uses:
            return None
        parts = _split_at_names(line[0])
        names, values = parts[1::2], self._scopes.lookup(parts[1::2])
        # An equal length puts each nested op at the same distance from the start.
        parts[1::2] = [
            name if value is None else (value.type, len(name), names.index(name))
            for name, value in zip(names, values, strict=True)
        ]
        after = tokens.next_token(source, line.end())
        assert after is not None and after.lastindex is not None
        following = "%" if after.lastindex == tokens.VALUE else after[after.lastindex]
        return OpText((place, following, *parts), start, line.end(), list(filter(None, values)))

    def remember(self, text: OpText, op: Op) -> None:
        """Note the op that the parser has just made of `text`, if a copy could stand for a like one."""
        if self._reader.consumed != text.end or op.successors or self._scopes.has_forward_uses:
            return
        if _READ_WITH_EFFECTS.search(self._reader.source.text, text.start, text.end):
            return
        ops = list(op.walk())
        inner = {value for each in ops for value in each.results}
        inner.update(value for each in ops for region in each.regions for block in region for value in block.arguments)
        outer = [value for each in ops for value in each.operands if value not in inner]
        # A name in a string is no operand, nor is the `%0` of `%0#1`.
        names_are_operands = sorted(map(id, outer)) == sorted(map(id, text.outer_values))
        if names_are_operands and all(is_built_in(type(each)) for each in ops):
            self._earlier[text.key] = text, op

    def copy(self, text: OpText) -> Op | None:
        """The op for `text`, having moved past it; None if there has been none like it."""
        if (found := self._earlier.get(text.key)) is None:
            return None
        earlier, original = found
        op = original.clone(dict(zip(earlier.outer_values, text.outer_values, strict=True)))
        _shift(op, text.start - earlier.start)
        self.originals[op] = original
        self._reader.seek(text.end)
        return op


def _shift(op: Op, distance: int) -> None:
    if isinstance(op.location, Position):
        op.location = Position(op.location.source, op.location.offset + distance)
    for region in op.regions:
        for block in region:
            for argument in block.arguments:
                if isinstance(place := argument.location, Position):
                    argument._location = Position(place.source, place.offset + distance)
            for nested in block:
                _shift(nested, distance)
