"""Has Lark analyse a grammar, and reads the LALR(1) table out of the parser that Lark saves."""

from __future__ import annotations

import io
import pickle
import re
from typing import Any, NoReturn

from lark import GrammarError, Lark
from lark.lexer import Lexer

from pyopt.syntax.parsing.lalr.tables import RuleData, StateData, TableData

_SHIFT = 0
_DECLARED = "DECLARED__"
"""Lark names the literal "type" TYPE, so the terminals that pyopt declares are kept apart by a prefix."""


class _NoLexer(Lexer):
    """Stands in for Lark's lexer, since pyopt reads the terminals itself."""

    def __init__(self, configuration: object) -> None: ...

    def lex(self, *state: object) -> NoReturn:
        raise NotImplementedError


def analyse(grammar: str) -> TableData:
    """The table for a grammar. A conflict of any kind is a `ValueError`."""
    prefixed = re.sub(r'"[^"]*"|\b([A-Z]\w*)', lambda found: _DECLARED * bool(found[1]) + found[0], grammar)
    try:
        lark = Lark(prefixed, parser="lalr", lexer=_NoLexer, strict=True)
    except GrammarError as fault:
        problem = "ambiguous to an LALR(1) parser" if "/Reduce" in str(fault) else "malformed"
        raise ValueError(f"this grammar is {problem}:\n{grammar}\n{fault}".replace(_DECLARED, "")) from None
    lark.save(file := io.BytesIO())
    saved = pickle.loads(file.getvalue())

    # Lark saves each rule and terminal once, in `memo`, and refers to it as {"@": key}.
    table, memo = saved["data"]["parser"]["parser"], saved["memo"]
    numbers = {reference["@"]: number for number, reference in enumerate(saved["data"]["rules"])}
    rules = [_describe(memo[key]) for key in numbers]
    origins = {rule["origin"] for rule in rules}
    literals = {terminal.name: f'"{terminal.pattern.value}"' for terminal in lark.terminals}
    states = []
    for _, row in sorted(table["states"].items()):
        state = StateData(shifts={}, reductions={}, gotos={})
        for symbol, (move, target) in sorted((str(table["tokens"][token]), step) for token, step in row.items()):
            if symbol in origins:
                state["gotos"][symbol] = target
            elif move == _SHIFT:
                state["shifts"][literals.get(symbol, symbol.removeprefix(_DECLARED))] = target
            else:
                state["reductions"][literals.get(symbol, symbol.removeprefix(_DECLARED))] = numbers[target["@"]]
        states.append(state)
    return TableData(grammar=grammar, start=table["start_states"]["start"], rules=rules, states=states)


def _describe(rule: dict[str, Any]) -> RuleData:
    """Which symbols of a rule become children, by the conventions of Lark's tree builder."""
    origin, options, length = str(rule["origin"]["name"]), rule["options"], len(rule["expansion"])
    symbols = enumerate(rule["expansion"], -length)
    children, spliced = [], []
    for is_missing in options["empty_indices"] or [False] * length:
        index, symbol = (0, {}) if is_missing else next(symbols)
        if options["keep_all_tokens"] or not symbol.get("filter_out"):
            children.append(index)
            spliced.append(symbol.get("__type__") == "NonTerminal" and symbol["name"].startswith("_"))
    action = str(rule["alias"] or options["template_source"] or origin)
    return RuleData(origin=origin, action=action, length=length, children=children, spliced=spliced)
