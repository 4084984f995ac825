"""LALR(1) tables from Lark, as plain data.

Importing Lark and analysing a grammar take longer than parsing most files, so tables are cached on disk.
"""

from __future__ import annotations

import json
import os
import zlib
from contextlib import suppress
from typing import TypedDict

from pyopt.ir.late import resolve

_LAYOUT = 2  # of the cached files


class RuleData(TypedDict):
    origin: str
    action: str
    length: int
    children: list[int]
    """For each child, how far it is from the top of the stack, as a negative index; 0 stands for a missing `[x]`."""
    spliced: list[bool]
    """Whether each child is the list from an inlined rule."""


class StateData(TypedDict):
    """A literal appears in double quotes, and any other symbol by its name."""

    shifts: dict[str, int]
    reductions: dict[str, int]
    gotos: dict[str, int]


class TableData(TypedDict):
    grammar: str
    start: int
    rules: list[RuleData]
    states: list[StateData]


def load_table(grammar: str) -> TableData:
    """The table for a grammar: from the cache if it is there and undamaged, and otherwise from Lark."""
    path = os.path.join(_cache_folder(), _checksum(grammar.encode()).decode())
    with suppress(OSError), open(path, "rb") as file:
        checksum, _, data = file.read().partition(b"\n")
        if data and checksum == _checksum(data):
            cached: TableData = json.loads(data)
            if cached["grammar"] == grammar:
                return cached
    table: TableData = resolve("pyopt.syntax.parsing.lalr.from_lark:analyse")(grammar)
    with suppress(OSError):
        _store(table, path)
    return table


def _checksum(data: bytes) -> bytes:
    return b"%08x" % zlib.crc32(data)


def _cache_folder() -> str:
    root = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return os.path.join(root, "pyopt", f"tables-{_LAYOUT}")


def _store(table: TableData, path: str) -> None:
    """Write in place. A reader that finds the file half written takes it as damaged."""
    data = json.dumps(table, separators=(",", ":")).encode()
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with open(path, "wb") as file:
        file.write(_checksum(data) + b"\n" + data)
