"""Reads pipelines and pass options as `mlir-opt` writes them."""

from __future__ import annotations

import re
from typing import NamedTuple

from pyopt.ir import Error, Position, Source
from pyopt.ir.limits import MAX_REGION_DEPTH
from pyopt.manager.base import Pass, find_pass

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_BRACED = rf"""\{{(?:[^{{}}"']|{_QUOTED}|\{{[^{{}}]*\}})*+\}}"""
_OPTION = re.compile(rf"([^\s=]+)(?:=({_QUOTED}|{_BRACED}|\S*))?")
_STEP = re.compile(rf"\s*(?:([\w.\-]+)\s*(?:(\()|({_BRACED}))?|([,)])|(\S))")


class Stage(NamedTuple):
    """`on(steps)`."""

    on: str
    steps: list[Pass | Stage]


def make_pass(name: str, options: str = "") -> Pass:
    """From a name and text such as `allow-unknown-ops buffer-alignment=32`."""
    given = {key: value[1:-1] if value[:1] in ("{", "'", '"') else value for key, value in _OPTION.findall(options)}
    return find_pass(name).from_text(given)


def read_pipeline(text: str) -> list[Pass | Stage]:
    source = Source(text, "<pipeline>")
    stack: list[list[Pass | Stage]] = [[]]
    step_due = True
    for match in _STEP.finditer(text):
        name, opening, options, mark, stray = match.groups()
        here = Position(source, match.end() - len(match[0].lstrip()))
        if stray or (name and not step_due) or (mark == "," and step_due) or (mark == ")" and len(stack) == 1):
            raise Error(f"expected {'a pass' if step_due else 'a comma'}, found '{name or mark or stray}'", here)
        if opening and len(stack) > MAX_REGION_DEPTH:
            raise Error(f"a pipeline may nest only {MAX_REGION_DEPTH} deep", here)
        if opening:
            stack[-1].append(stage := Stage(name, []))
            stack.append(stage.steps)
        elif name:
            try:
                stack[-1].append(make_pass(name, (options or "{}")[1:-1]))
            except Error as error:
                raise error.locate(here) from None
        elif mark == ")":
            stack.pop()
        step_due = bool(opening) or mark == ","
    if len(stack) > 1:
        raise Error("expected ')'", Position(source, len(text)))
    return stack[0]
