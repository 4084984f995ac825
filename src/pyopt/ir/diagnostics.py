"""Errors, warnings and remarks, and how they read."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, Self, TypeAlias

from pyopt.ir.builtin.locations import UNKNOWN, FileLoc, Location, Position

Severity: TypeAlias = Literal["error", "warning", "remark", "note"]

_COLOURS = {"error": 31, "warning": 35, "remark": 34, "note": 36}
_EXCERPT_WIDTH = 240


class Diagnostic(NamedTuple):
    """A message about a place in the program."""

    severity: Severity
    message: str
    location: Location = UNKNOWN
    notes: tuple[Diagnostic, ...] = ()

    def render(self, colour: bool = False) -> str:
        """`file:line:col: severity: message`, the source line with a caret, then the notes."""
        label = f"\x1b[1;{_COLOURS[self.severity]}m{self.severity}:\x1b[0m" if colour else f"{self.severity}:"
        lines = [f"{place_of(self.location)}{label} {_printable(self.message)}"]
        if isinstance(self.location, Position):
            lines += _excerpt(self.location)
        return "\n".join([*lines, *(note.render(colour) for note in self.notes)])


class Error(Exception):
    """The input, or the program being run, is at fault."""

    def __init__(self, message: str, location: Location = UNKNOWN) -> None:
        super().__init__(message)
        self.message = message
        self.location = location
        self.notes: list[Diagnostic] = []

    def note(self, message: str, location: Location = UNKNOWN) -> Self:
        """Add a note, and return the error so that it can be raised."""
        self.notes.append(Diagnostic("note", message, location))
        return self

    def locate(self, location: Location) -> Self:
        """Give the error a location unless it has one."""
        if self.location is UNKNOWN:
            self.location = location
        return self

    @property
    def diagnostic(self) -> Diagnostic:
        return Diagnostic("error", self.message, self.location, tuple(self.notes))

    def __str__(self) -> str:
        return self.diagnostic.render()


class MisuseError(Error):
    """Python code broke a rule of the IR, such as erasing an op whose results are still used."""


def _print(diagnostic: Diagnostic) -> None:
    print(diagnostic.render(sys.stderr.isatty()), file=sys.stderr)


_handler: ContextVar[Callable[[Diagnostic], object]] = ContextVar("diagnostic_handler", default=_print)


def emit(diagnostic: Diagnostic) -> None:
    """Report a diagnostic and carry on. It goes to standard error unless `handling_diagnostics` is active."""
    _handler.get()(diagnostic)


@contextmanager
def handling_diagnostics(handler: Callable[[Diagnostic], object]) -> Iterator[None]:
    """Send the diagnostics emitted within to `handler`."""
    token = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(token)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: a known one that it may be a slip for, or nothing."""
    from difflib import get_close_matches

    close = get_close_matches(word, list(known), n=5, cutoff=0.7)
    return next((f"; did you mean '{name}'?" for name in close if _is_slip(word, name)), "")


def _is_slip(typed: str, name: str) -> bool:
    """Whether the words that differ are misspelt, missing or out of order, rather than other words.

    Shared words are no evidence: `convert-tosa-to-llvm` is like `convert-ub-to-llvm`, and means something else.
    """
    from difflib import SequenceMatcher

    ours, theirs = (re.findall(r"[^\W_]+", text.lower()) for text in (typed, name))
    extra = "".join(word for word in ours if word not in theirs)
    missing = "".join(word for word in theirs if word not in ours)
    if not extra or len(ours) == 1 or len(extra + missing) <= 2:
        return True
    is_cut_short = bool(missing) and (missing.startswith(extra) or extra.startswith(missing))
    return is_cut_short or sorted(extra) == sorted(missing) or SequenceMatcher(None, extra, missing).ratio() >= 0.8


def counted(number: int, noun: str) -> str:
    """`1 operand`, `2 operands`."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(types: Iterable[object]) -> str:
    """`(f32, i1)`."""
    return f"({', '.join(map(str, types))})"


def place_of(location: Location) -> str:
    if isinstance(location, FileLoc):
        return f"{_printable(location.file)}:{location.line}:{location.column or 0}: "
    return "" if location is UNKNOWN else f"{location}: "


def _excerpt(position: Position) -> list[str]:
    """The source line and a caret. A line of weights may be megabytes long, so only a window is shown."""
    line, column = position.source.line_at(position.offset), position.column - 1
    start = max(0, column - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
    before = ("..." if start > 0 else "") + line[start:column]
    after = line[column : start + _EXCERPT_WIDTH] + ("..." if len(line) > start + _EXCERPT_WIDTH else "")
    return [_printable(before + after), "".join(c if c == "\t" else " " for c in before) + "^"]


def _printable(text: str) -> str:
    """Keep control characters in the user's IR away from the terminal."""
    return "".join(c if c.isprintable() or c in "\t\n\xa0" else "?" for c in text)
