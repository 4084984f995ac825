"""Printing at run time."""

from __future__ import annotations

from pyopt.dialects.vector.attributes import PUNCTUATION
from pyopt.ir import Op, OptionalOperand, OptionalProperty, Property, kinds
from pyopt.ir.constraints import AnyFloat, AnyInteger, AnyVector, Index


class Print(Op, name="vector.print"):
    """Writes a value and then `punctuation`, or writes a string, to standard output."""

    source = OptionalOperand(AnyVector | AnyInteger | Index | AnyFloat)
    punctuation = Property(PUNCTUATION, default="newline")
    string_literal = OptionalProperty(kinds.String(), key="stringLiteral")
    format = "($source^ `:` type($source))? oilist(`str` $string_literal | `punctuation` $punctuation) attr-dict"

    def verify(self) -> None:
        if self.string_literal is not None and (self.source is not None or self.punctuation != "newline"):
            raise self.error("prints a string, so it can have neither a value nor punctuation")
