"""Parses the part of lit's shell that is supported: pipes, `&&`, redirections and `not`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from pyopt.testing.substitutions import substitute
from pyopt.testing.tools import TOOLS, UTILITIES

_QUOTED = r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'"""
_OPERATOR = re.compile(r"\d?>&[-\d]?|&>>?|\d?>+|<[<(]*|\|[|&]?|&&?|;")
_TOKEN = re.compile(rf"{_OPERATOR.pattern}|(?:{_QUOTED}|[^\s|&;<>])+")
_EXPANSION = re.compile(r"[`$*]")
_WRITES = {">": (1,), ">>": (1,), "1>": (1,), "1>>": (1,), "2>": (2,), "2>>": (2,), "&>": (1, 2), "&>>": (1, 2)}
_JOINS = {"2>&1": (2, 1), "1>&2": (1, 2), ">&2": (1, 2)}
_UNDERSTOOD = "only |, &&, <, >, >>, 2>, &> and 2>&1 are understood"


class Stream(Enum):
    OUTPUT = auto()
    """To the next command of the pipe, or else to what the line prints."""
    ERRORS = auto()


class Redirection(NamedTuple):
    path: str
    appends: bool


class ShellCommand(NamedTuple):
    name: str
    arguments: list[str]
    must_fail: bool
    source: str | None
    output: Stream | Redirection
    errors: Stream | Redirection

    def __str__(self) -> str:
        return shlex.join((["not"] if self.must_fail else []) + [self.name, *self.arguments])


Pipe = list[ShellCommand]


def read_pipes(text: str, substitutions: Mapping[str, str]) -> list[Pipe]:
    """Reads the pipes between each `&&`. Raises `ValueError` for what is not supported."""
    pipes = _split(_TOKEN.findall(text), "&&")
    return [[_command(tokens, substitutions) for tokens in _split(pipe, "|")] for pipe in pipes]


def _split(tokens: list[str], separator: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for token in tokens:
        if token == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _command(tokens: list[str], substitutions: Mapping[str, str]) -> ShellCommand:
    words, source, rest = [], None, iter(tokens)
    targets: dict[int, Stream | Redirection] = {1: Stream.OUTPUT, 2: Stream.ERRORS}
    for token in rest:
        if token in _JOINS:
            joining, joined = _JOINS[token]
            targets[joining] = targets[joined]
        elif token == "<" or token in _WRITES:
            if not (path := _word(next(rest, ""), substitutions)):
                raise ValueError(f"'{token}' needs a file")
            source = path if token == "<" else source
            targets |= dict.fromkeys(_WRITES.get(token, ()), Redirection(path, token.endswith(">>")))
        else:
            words.append(_word(token, substitutions))
    must_fail = words[:1] == ["not"]
    name, *arguments = words[must_fail:] or [""]
    if must_fail and name == "--crash":
        raise ValueError("'not --crash' expects a crash, which is always a bug")
    if name not in TOOLS:
        raise ValueError(f"expected one of {', '.join(TOOLS)}, found {repr(name) if name else 'nothing'}")
    if must_fail and name in UTILITIES:
        raise ValueError(f"'not {name}' would pass on wrong usage or a missing file")
    return ShellCommand(name, arguments, must_fail, source, targets[1], targets[2])


def _word(token: str, substitutions: Mapping[str, str]) -> str:
    if _OPERATOR.fullmatch(token) or _EXPANSION.search(re.sub(_QUOTED, "", token)):
        raise ValueError(f"'{token}' needs a shell; {_UNDERSTOOD}")
    return substitute("".join(shlex.split(token)), substitutions)
