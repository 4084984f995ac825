"""Joins a grammar's tables to the Python code for its terminals and actions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias, TypeVar

from pyopt.ir.diagnostics import did_you_mean
from pyopt.syntax.parsing.lalr.grammars import assemble
from pyopt.syntax.parsing.lalr.tables import RuleData, StateData, load_table

Action: TypeAlias = Callable[..., Any]
"""Called with the reader and the values of a rule's children."""

_F = TypeVar("_F", bound=Callable[..., Any])


class Terminal(NamedTuple):
    """Text that Python code reads: one token, or something as long as a type or a region.

    It is tried only where the parser's state accepts it, and the next token's text or kind is among its `starts`.
    """

    description: str
    starts: Collection[str | int]
    read: Callable[[Any], Any]


TERMINALS: dict[str, Terminal] = {}
ACTIONS: dict[str, Action] = {}


def terminal(name: str, description: str, *starts: str | int) -> Callable[[_F], _F]:
    """Decorates the function that reads the terminal `name` from a `Reader`."""

    def define(read: _F) -> _F:
        TERMINALS[name] = Terminal(description, starts, read)
        return read

    return define


def action(function: _F) -> _F:
    """Makes `_name` the action of the shared rule, or alias, `name`."""
    ACTIONS[function.__name__.lstrip("_")] = function
    return function


class Reduce:
    __slots__ = ("children", "is_unit", "length", "number", "origin")

    def __init__(self, number: int, rule: RuleData) -> None:
        self.number = number
        self.origin = rule["origin"]
        self.length = rule["length"]
        picks = rule["children"]
        self.is_unit = self.length == 1 and picks == [-1] and self.origin != "start"
        # With one index, itemgetter would give the bare item.
        one = slice(picks[0], picks[0] + 1 or None) if picks else slice(0)
        self.children: Callable[[list[Any]], Any] = itemgetter(*picks) if len(picks) > 1 else itemgetter(one)


class ParserState:
    """`steps` is keyed by a token's text, and failing that by its kind. A shift is the next state and its reader."""

    __slots__ = ("expected", "gotos", "only", "otherwise", "steps")

    steps: dict[str | int, Reduce | tuple[ParserState, Callable[[Any], Any] | None]]
    otherwise: Reduce | None
    only: Reduce | None
    """The state's one move, if that reduces just the symbol that led here. Such a state need not be pushed."""
    gotos: dict[str, ParserState]
    expected: list[str]

    def fill(self, data: StateData, states: list[ParserState], reductions: list[Reduce]) -> None:
        shifts, lookaheads = data["shifts"], data["reductions"]
        self.gotos = {origin: states[target] for origin, target in data["gotos"].items()}
        self.expected = [*shifts, *lookaheads]
        # Reducing on any other token is what lets a parser stop at the first token that it cannot take.
        choices = set(lookaheads.values())
        default = lookaheads.get("$END", choices.pop() if len(choices) == 1 else None)
        self.otherwise = None if default is None else reductions[default]
        self.steps = {}
        for symbol in sorted(shifts, key=lambda symbol: (symbol in TERMINALS, len(_starts(symbol)))):
            step = states[shifts[symbol]], TERMINALS[symbol].read if symbol in TERMINALS else None
            for key in _starts(symbol):
                self.steps.setdefault(key, step)
        for symbol, rule in lookaheads.items():
            if rule != default or (shifts and symbol not in TERMINALS):
                for key in _starts(symbol):
                    self.steps.setdefault(key, reductions[rule])
        self.only = self.otherwise if self.otherwise and self.otherwise.is_unit and not self.steps else None


def _starts(symbol: str) -> Collection[str | int]:
    if symbol.startswith('"'):
        return [symbol[1:-1]]
    if symbol != "$END" and symbol not in TERMINALS:
        raise ValueError(f"there is no terminal {symbol}{did_you_mean(symbol, TERMINALS)}")
    return () if symbol == "$END" else TERMINALS[symbol].starts


class Automaton:
    """A parser for the rule `start` of `rules`. Ops of one shape have equal rules, and so share their states."""

    def __init__(self, rules: str, actions: Mapping[str, Action] | None = None) -> None:
        self.start, data = _states(rules)
        known = {**ACTIONS, **(actions or {})}
        self.actions = [_bind(rule, known.get(rule["action"])) for rule in data]


@cache
def automaton_for(rule: str) -> Automaton:
    """The parser for an expansion made of shared rules."""
    return Automaton(f"start: {rule}")


@cache
def _states(rules: str) -> tuple[ParserState, list[RuleData]]:
    table = load_table(assemble(rules))
    reductions = [Reduce(number, rule) for number, rule in enumerate(table["rules"])]
    states = [ParserState() for _ in table["states"]]
    for state, data in zip(states, table["states"], strict=True):
        state.fill(data, states, reductions)
    return states[table["start"]], table["rules"]


def _bind(rule: RuleData, action: Action | None) -> Action | None:
    """None stands for passing on the only child."""
    inlined = rule["origin"].startswith("_")
    if not inlined and not any(rule["spliced"]):
        return action or (None if len(rule["children"]) == 1 else _gather)

    def splice(reader: object, *children: Any) -> Any:
        flat: list[Any] = []
        for child, spliced in zip(children, rule["spliced"], strict=True):
            if not spliced:
                flat.append(child)
            elif flat:
                flat += child
            else:
                flat = child  # a repetition grows in place
        return flat if inlined else (action or _gather)(reader, *flat)

    return splice


def _gather(reader: object, *children: Any) -> Any:
    return children[0] if len(children) == 1 else children
