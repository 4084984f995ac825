"""Bounds what aliases stand for. Each may use the last, so a short file could describe a vast attribute."""

from __future__ import annotations

from pyopt.ir import Attribute, Error, LocationAttr
from pyopt.ir.limits import MAX_ATTRIBUTE_DEPTH

MAX_LOCATION_DEPTH = 512
"""Each call in a front end's stack trace adds a level."""
MAX_EXPANSION = 1 << 24
"""How much longer than its file an alias may be when written out, roughly in characters."""


class Expansions:
    def __init__(self, file_length: int) -> None:
        self._longest = file_length + MAX_EXPANSION
        self._known: dict[Attribute, tuple[int, int]] = {}

    def check(self, name: str, value: Attribute) -> None:
        depth, length = self._measure(value)
        deepest = MAX_LOCATION_DEPTH if isinstance(value, LocationAttr) else MAX_ATTRIBUTE_DEPTH
        if depth > deepest:
            raise Error(f"with its aliases written out, {name} nests more than {deepest} deep")
        if length > self._longest:
            raise Error(f"with its aliases written out, {name} is more than {self._longest} characters long")

    def _measure(self, part: object) -> tuple[int, int]:
        if isinstance(part, tuple):
            measures = [self._measure(item) for item in part]
            return max([depth for depth, _ in measures], default=0), sum(length for _, length in measures)
        if not isinstance(part, Attribute):
            return 0, len(part) if isinstance(part, str | bytes) else 1
        if part not in self._known:
            depth, length = self._measure(tuple(getattr(part, field) for field in part._fields))
            self._known[part] = depth + 1, length + 4
        return self._known[part]
