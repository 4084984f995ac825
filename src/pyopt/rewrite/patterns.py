"""Patterns, and sets of them indexed by the op that they match."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from pyopt.ir import Location, MisuseError, Op
from pyopt.ir.late import check_function
from pyopt.ir.registry import check_op_key

_F = TypeVar("_F", bound=Callable[..., Any])


class Pattern(NamedTuple):
    """`rewrite(op, rewriter)` either edits through the rewriter and returns True, or edits nothing.

    It is tried on the ops that are instances of a root, or have a root as their name.
    """

    name: str
    roots: tuple[type[Op] | str, ...]
    rewrite: Callable[[Any, Any], bool]
    benefit: int = 1


class Patterns:
    """Sets add with `+`. For one op, patterns are tried by falling benefit, and then in the order added."""

    def __init__(self, patterns: Iterable[Pattern] = ()) -> None:
        self._patterns = list(patterns)
        self._by_root: dict[type[Op], list[Pattern]] = {}

    def add(self, pattern: Pattern) -> None:
        self._patterns.append(pattern)
        self._by_root.clear()

    def extend(self, patterns: Iterable[Pattern]) -> None:
        for pattern in patterns:
            self.add(pattern)

    def on(self, *roots: type[Op] | str, benefit: int = 1) -> Callable[[_F], _F]:
        """Decorates a function `(op, rewriter) -> bool`, whose name becomes the pattern's."""
        for root in roots:
            check_op_key(root)

        def define(rewrite: _F) -> _F:
            check_function(rewrite, "op", "rewriter")
            self.add(Pattern(rewrite.__name__.lstrip("_"), roots, rewrite, benefit))
            return rewrite

        return define

    def matching(self, op_class: type[Op]) -> list[Pattern]:
        if op_class not in self._by_root:
            keys = {op_class.name, *op_class.__mro__}
            found = [pattern for pattern in self._patterns if not keys.isdisjoint(pattern.roots)]
            self._by_root[op_class] = sorted(found, key=lambda pattern: -pattern.benefit)
        return self._by_root[op_class]

    def __add__(self, other: Iterable[Pattern]) -> Patterns:
        return Patterns([*self, *other])

    def __iter__(self) -> Iterator[Pattern]:
        return iter(self._patterns)


def check_patterns(given: object) -> None:
    if not isinstance(given, Patterns):
        raise TypeError(f"expected Patterns, or Rules(name=rule, ...), not a {type(given).__name__}")


def unreported(pattern: Pattern, location: Location) -> MisuseError:
    return MisuseError(f"the pattern '{pattern.name}' replaced or erased its op, but did not return True", location)
