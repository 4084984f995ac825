"""Decides `REQUIRES:`, `UNSUPPORTED:` and `XFAIL:` lines from the features of this machine."""

from __future__ import annotations

import platform
import re
from collections.abc import Collection
from importlib.util import find_spec

from pyopt.testing.directives import CheckDirective

_FEATURE = re.compile(r"(?:[-+=.\w]|\{\{.+?\}\})+")
_TOKEN = re.compile(rf"{_FEATURE.pattern}|&&|\|\||\S")
_VENDORS = {"linux": "unknown-linux-gnu", "darwin": "apple-darwin", "windows": "pc-windows-msvc"}
_EXTRAS = {"pyopt-native": "llvmlite", "pyopt-prove": "z3"}


def host_features() -> set[str]:
    system, machine = platform.system().lower(), platform.machine().lower().replace("amd64", "x86_64")
    return {
        *("true", "pyopt", "native", "host-supports-jit"),
        f"system-{system}",
        f"target={machine}-{_VENDORS.get(system, f'unknown-{system}')}",
        *(feature for feature, module in _EXTRAS.items() if find_spec(module)),
    }


def conditions(directive: CheckDirective, features: Collection[str]) -> dict[str, bool]:
    """Each of the expressions between the commas, and whether it holds."""
    try:
        return {
            text: (text == "*" and directive.keyword == "XFAIL") or _Expression(text, features).evaluate()
            for text in map(str.strip, directive.text.removesuffix(",").split(","))
        }
    except ValueError as error:
        raise directive.refusal(error) from None


class _Expression:
    """Features with `!`, `&&`, `||` and parentheses. Within a feature, `{{...}}` is a regular expression."""

    def __init__(self, text: str, features: Collection[str]) -> None:
        self._tokens, self._features = [*_TOKEN.findall(text), ""], features

    def evaluate(self) -> bool:
        return self._either(end="")

    def _either(self, end: str) -> bool:
        holds = self._both()
        while self._take("||"):
            holds |= self._both()
        if not self._take(end):
            raise self._expected(f"'{end}'" if end else "'&&', '||' or ','")
        return holds

    def _both(self) -> bool:
        holds = self._operand()
        while self._take("&&"):
            holds &= self._operand()
        return holds

    def _operand(self) -> bool:
        if self._take("!"):
            return not self._operand()
        if self._take("("):
            return self._either(end=")")
        if not _FEATURE.fullmatch(self._tokens[0]):
            raise self._expected("a feature")
        parts = re.split(r"\{\{(.+?)\}\}", feature := self._tokens.pop(0))
        try:
            pattern = re.compile("".join(f"(?:{part})" if at % 2 else re.escape(part) for at, part in enumerate(parts)))
        except re.error as error:
            raise ValueError(f"'{feature}' has a bad regular expression: {error.msg}") from None
        return any(map(pattern.fullmatch, self._features))

    def _take(self, token: str) -> bool:
        if found := self._tokens[0] == token:
            del self._tokens[0]
        return found

    def _expected(self, what: str) -> ValueError:
        return ValueError(f"expected {what}, found {repr(self._tokens[0]) if self._tokens[0] else 'nothing'}")
