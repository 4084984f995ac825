"""LALR(1) tables from Lark, as plain data. This is the only module that touches Lark's internals.

Importing Lark and analysing a grammar take longer than parsing most files, so tables are cached on disk.
"""

from __future__ import annotations

import json
import os
import zlib
from contextlib import suppress
from typing import Any, TypedDict

_LAYOUT = 1  # of the cached files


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
    path = os.path.join(_cache_folder(), f"{zlib.crc32(grammar.encode()):08x}.json")
    with suppress(OSError, ValueError, KeyError, TypeError), open(path, encoding="utf-8") as file:
        cached: TableData = json.load(file)
        if cached["grammar"] == grammar:
            return cached
    table = _analyse(grammar)
    with suppress(OSError):
        _store(table, path)
    return table


def _cache_folder() -> str:
    root = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return os.path.join(root, "pyopt", f"tables-{_LAYOUT}")


def _store(table: TableData, path: str) -> None:
    from tempfile import NamedTemporaryFile

    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with NamedTemporaryFile("w", encoding="utf-8", dir=os.path.dirname(path), delete=False) as file:
        json.dump(table, file, separators=(",", ":"))
    os.replace(file.name, path)


def _analyse(grammar: str) -> TableData:
    from lark.common import ParserConf
    from lark.exceptions import GrammarError
    from lark.load_grammar import load_grammar
    from lark.parsers.lalr_analysis import LALR_Analyzer, Shift

    try:
        loaded, _ = load_grammar(grammar, "<pyopt>", [], False)  # type: ignore[no-untyped-call]
        terminals, rules, _ = loaded.compile(["start"], set())
    except GrammarError as fault:
        raise ValueError(f"this grammar is malformed:\n{grammar}\n{fault}") from None
    analysis: Any = LALR_Analyzer(ParserConf(rules, {}, ["start"]), strict=True)  # strict: a conflict is an error
    try:
        analysis.compute_lalr()
    except GrammarError as conflict:
        raise ValueError(f"this grammar is ambiguous to an LALR(1) parser:\n{grammar}\n{conflict}") from None
    literals = {terminal.name: f'"{terminal.pattern.value}"' for terminal in terminals}
    numbers = {rule: number for number, rule in enumerate(rules)}
    origins = {rule.origin.name for rule in rules}
    states: list[StateData] = []
    for _, row in sorted(analysis.parse_table.states.items()):
        state = StateData(shifts={}, reductions={}, gotos={})
        for symbol, (move, target) in sorted(row.items()):
            if symbol in origins:
                state["gotos"][symbol] = target
            elif move is Shift:
                state["shifts"][literals.get(symbol, symbol)] = target
            else:
                state["reductions"][literals.get(symbol, symbol)] = numbers[target]
        states.append(state)
    start = analysis.parse_table.start_states["start"]
    return TableData(grammar=grammar, start=start, rules=list(map(_describe, rules)), states=states)


def _describe(rule: Any) -> RuleData:
    length = len(rule.expansion)
    symbols = enumerate(rule.expansion, -length)
    children, spliced = [], []
    for missing in rule.options.empty_indices or [False] * length:
        index, symbol = (0, None) if missing else next(symbols)
        if symbol is None or not symbol.is_term or not symbol.filter_out or rule.options.keep_all_tokens:
            children.append(index)
            spliced.append(symbol is not None and not symbol.is_term and symbol.name.startswith("_"))
    action = str(rule.alias or rule.options.template_source or rule.origin.name)
    return RuleData(origin=str(rule.origin.name), action=action, length=length, children=children, spliced=spliced)
