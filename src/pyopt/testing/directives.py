"""Reads the comments that lit reads: `RUN:`, `DEFINE:`, `REQUIRES:` and their kin."""

from __future__ import annotations

import re
from typing import NamedTuple

KEYWORDS = ("RUN", "DEFINE", "REDEFINE", "REQUIRES", "UNSUPPORTED", "XFAIL", "ALLOW_RETRIES")

_DIRECTIVE = re.compile(rf"\s*//+\s*({'|'.join(KEYWORDS)}):(.*)")
_END = re.compile(r"\s*//+\s*END\.\s*")


class GoldenError(Exception):
    """A golden file is malformed, or asks for what is not supported. The message starts with a line number."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"{line}: {message}")


class CheckDirective(NamedTuple):
    line: int
    keyword: str
    text: str

    def refusal(self, reason: object) -> GoldenError:
        return GoldenError(self.line, f"unsupported {self.keyword} line: {reason}")


def has_run_line(text: str) -> bool:
    return any((match := _DIRECTIVE.match(line)) and match[1] == "RUN" for line in text.split("\n"))


def read_directives(text: str) -> list[CheckDirective]:
    """Reads up to `END.`. A directive that ends in a backslash goes on in the next, which must be of its kind."""
    found: list[CheckDirective] = []
    for number, line in enumerate(text.split("\n"), 1):
        if _END.fullmatch(line):
            break
        if not (match := _DIRECTIVE.match(line)):
            continue
        directive = CheckDirective(number, match[1], match[2].strip())
        if directive.keyword == "ALLOW_RETRIES":
            raise directive.refusal("a test runs once")
        if not (found and found[-1].text.endswith("\\")):
            found.append(directive)
        elif found[-1].keyword == directive.keyword:
            found[-1] = found[-1]._replace(text=f"{found[-1].text[:-1]} {directive.text}")
        else:
            break
    if found and found[-1].text.endswith("\\"):
        raise found[-1].refusal(f"it ends in a backslash, but no {found[-1].keyword} line follows")
    return found
