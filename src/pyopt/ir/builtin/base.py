"""The roots of the attribute and type hierarchies."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from pyopt.ir.builtin.interning import Interned
from pyopt.ir.late import resolve


class Attribute(Interned):
    """Compile-time data. `str` gives its MLIR spelling."""

    def __repr__(self) -> str:
        return resolve("pyopt.syntax.printing.spelling:spell")(self)  # type: ignore[no-any-return]


class Type(Attribute):
    """The type of a value. A type may stand wherever an attribute may."""


Spell: TypeAlias = Callable[[Attribute], str]
"""Writes a nested attribute or type, using the aliases of the text being printed."""

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    T_co = TypeVar("T_co", bound=Type, default=Type, covariant=True)
else:  # a default needs Python 3.13, and matters to type checkers only
    from typing import TypeVar

    T_co = TypeVar("T_co", bound=Type, covariant=True)
