"""Where an op came from: a place in the parsed text, or a `loc(...)` attribute."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from typing import Any, TypeAlias

from pyopt.ir.builtin.base import Attribute


class Source:
    """A text being compiled. `first_line` is above 1 for a later part of a split file."""

    def __init__(self, text: str, name: str = "<string>", first_line: int = 1) -> None:
        self.text = text
        self.name = name
        self.first_line = first_line
        self.foreign_resources: dict[str, Any] = {}
        """The resources of other dialects and tools, by section. No op refers to them, so they stay with the text."""

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    def line_and_column(self, offset: int) -> tuple[int, int]:
        index = bisect_right(self._line_starts, offset) - 1
        return self.first_line + index, offset - self._line_starts[index] + 1

    def line_at(self, offset: int) -> str:
        end = self.text.find("\n", offset)
        return self.text[self.text.rfind("\n", 0, offset) + 1 : end if end >= 0 else None].rstrip("\r")


class LocationAttr(Attribute):
    """A location written as `loc(...)`."""


class UnknownLoc(LocationAttr):
    """`loc(unknown)`."""


class FileLoc(LocationAttr):
    """`loc("file":line:column to end_line:end_column)`; the later numbers are optional."""

    file: str
    line: int
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None


class NameLoc(LocationAttr):
    """`loc("name"(child))`."""

    name: str
    child: LocationAttr


class CallSiteLoc(LocationAttr):
    """`loc(callsite(callee at caller))`."""

    callee: LocationAttr
    caller: LocationAttr


class FusedLoc(LocationAttr):
    """`loc(fused<metadata>[parts])`."""

    parts: tuple[LocationAttr, ...]
    metadata: Attribute | None = None


class Position:
    """A place in a source text, with the `loc(...)` written there if any."""

    __slots__ = ("offset", "source", "stated")

    def __init__(self, source: Source, offset: int, stated: LocationAttr | None = None) -> None:
        self.source = source
        self.offset = offset
        self.stated = stated

    @property
    def line(self) -> int:
        return self.source.line_and_column(self.offset)[0]

    @property
    def column(self) -> int:
        return self.source.line_and_column(self.offset)[1]

    def __repr__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


Location: TypeAlias = Position | LocationAttr

UNKNOWN = UnknownLoc()


def as_attribute(location: Location) -> LocationAttr:
    """The location as debug info prints it."""
    if isinstance(location, Position):
        return location.stated or FileLoc(location.source.name, location.line, location.column)
    return location


def fused(locations: Iterable[Location]) -> Location:
    """The location of an op that stands for several. The first is the chief one."""
    distinct = {part: location for location in locations for part in parts_of(location)}
    return next(iter(distinct.values())) if len(distinct) == 1 else FusedLoc(tuple(distinct))


def parts_of(location: Location) -> tuple[LocationAttr, ...]:
    attribute = as_attribute(location)
    return attribute.parts if isinstance(attribute, FusedLoc) and attribute.parts else (attribute,)
