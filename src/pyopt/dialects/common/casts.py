"""What the casts of `arith`, `index` and `llvm` have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from pyopt.ir import Error, Op, Operand, Result, element_of
from pyopt.ir.builtin.types import INDEX
from pyopt.ir.traits import Pure

WIDENS = ("widen", lambda a, b: a.width < b.width)
NARROWS = ("narrow", lambda a, b: a.width > b.width)
TO_OR_FROM_INDEX = ("have index on exactly one side", lambda a, b: (a is INDEX) != (b is INDEX))


class ElementCast(Op, traits=[Pure]):
    """Gives each element of `source` another type."""

    source = Operand()
    result = Result()
    format = "$source attr-dict `:` type($source) `to` type($result)"
    condition: ClassVar[tuple[str, Callable[[Any, Any], bool]] | None] = None
    """What must hold between the two element types, in words and as a test."""

    def verify(self) -> None:
        if self.condition and not self.condition[1](element_of(self.source.type), element_of(self.result.type)):
            raise self._cannot(self.condition[0])

    def _cannot(self, duty: str) -> Error:
        return self.error(f"must {duty}, so it cannot turn {self.source.type} into {self.result.type}")
