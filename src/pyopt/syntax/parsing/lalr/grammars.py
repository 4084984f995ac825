"""Assembles a small, whole grammar from a start rule and whatever it needs of the `.lark` files."""

from __future__ import annotations

import os
import re
from functools import cache

_NAME = re.compile(r'"[^"]*"|-> *\w+|(\w+)')


def assemble(rules: str) -> str:
    """`rules`, the shared rules that they use, and a declaration of their terminals."""
    known = _shared_rules() | (wanted := _split(rules))
    pending = list(wanted.values())
    terminals: set[str] = set()
    while pending:
        for name in _NAME.findall(pending.pop()):
            if name.isupper():
                terminals.add(name)
            elif name in known and name not in wanted:
                wanted[name] = known[name]
                pending.append(known[name])
    declaration = [f"%declare {' '.join(sorted(terminals))}"] if terminals else []
    return "\n".join([*wanted.values(), *declaration, ""])


@cache
def _shared_rules() -> dict[str, str]:
    folder = os.path.join(os.path.dirname(__file__), os.pardir, "grammar")
    rules: dict[str, str] = {}
    for name in sorted(os.listdir(folder)):
        with open(os.path.join(folder, name), encoding="utf-8") as file:
            rules |= _split(re.sub(r"(?m)^//.*", "", file.read()))
    return rules


def _split(text: str) -> dict[str, str]:
    """Each rule by name. A rule runs on through the lines that open with a bar."""
    return {rule[2]: rule[1] for rule in re.finditer(r"(?m)^ *(!?(\w+).*(?:\n *\|.*)*)", text)}
