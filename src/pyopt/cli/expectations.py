"""`--verify-diagnostics`: checks diagnostics against comments such as `// expected-error @+1 {{words}}`."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from pyopt.ir import UNKNOWN, Diagnostic, Error, Position, Source

_COMMENT = re.compile(
    r"expected-(error|warning|remark|note)(-re)? *(?:@([-+]\d{1,9}|above|below|unknown))? *\{\{(.*)\}\}[ \t]*$", re.M
)


class _Expectation(NamedTuple):
    severity: str
    words: str
    pattern: re.Pattern[str]
    line: int | None
    written_at: Position

    def describes(self, diagnostic: Diagnostic) -> bool:
        return diagnostic.severity == self.severity and self.pattern.search(diagnostic.message) is not None


def mismatches(source: Source, diagnostics: list[Diagnostic]) -> Iterator[Diagnostic]:
    """Yields an error for each diagnostic that `source` does not expect, and for each that it expects in vain."""
    try:
        expectations = _read_expectations(source)
    except Error as error:
        yield error.diagnostic
        return
    by_line: dict[int | None, list[_Expectation]] = {}
    for expectation in expectations:
        by_line.setdefault(expectation.line, []).append(expectation)
    met: set[_Expectation] = set()
    for diagnostic in (each for reported in diagnostics for each in (reported, *reported.notes)):
        line = getattr(diagnostic.location, "line", None)
        fitting = [expectation for expectation in by_line.get(line, ()) if expectation.describes(diagnostic)]
        met.update([expectation for expectation in fitting if expectation not in met][:1])
        if not fitting and (diagnostic.severity != "note" or diagnostic.location is not UNKNOWN):
            yield Diagnostic("error", f"unexpected {diagnostic.severity}: {diagnostic.message}", diagnostic.location)
    for expectation in expectations:
        if expectation not in met:
            message = f'expected {expectation.severity} "{expectation.words}" was not produced'
            yield Diagnostic("error", message, expectation.written_at)


def _read_expectations(source: Source) -> list[_Expectation]:
    comments = [(match, Position(source, match.start())) for match in _COMMENT.finditer(source.text)]
    all_lines = range(source.first_line - 1, source.first_line + source.text.count("\n") + 2)
    others = sorted(set(all_lines) - {position.line for _, position in comments})
    expectations = []
    for match, position in comments:
        severity, is_regex, where, words = match.groups()
        if where in ("above", "below"):  # the nearest line that holds no expectation
            line = others[bisect_left(others, position.line) - (where == "above")]
        else:
            line = position.line + int(where) if where not in (None, "unknown") else position.line
        pattern = _pattern(words, position) if is_regex else re.compile(re.escape(words))
        expectations.append(_Expectation(severity, words, pattern, None if where == "unknown" else line, position))
    return expectations


def _pattern(words: str, position: Position) -> re.Pattern[str]:
    """Compiles the words of `expected-error-re`, in which a further `{{...}}` holds a regular expression."""
    pieces = re.split(r"\{\{(.*?)\}\}", words)
    try:
        return re.compile("".join(f"(?:{p})" if at % 2 else re.escape(p) for at, p in enumerate(pieces)))
    except re.error as error:
        raise Error(f"this is not a regular expression: {error.msg}", position) from None
