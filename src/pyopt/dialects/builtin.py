"""The `builtin` dialect."""

from __future__ import annotations

from pyopt.ir import Block, Body, Op, Operands, OptionalProperty, Results, Symbol, kinds
from pyopt.ir.traits import AffineScope, GraphRegions, Isolated, NoTerminator, Pure, SymbolScope

__all__ = ["Module", "UnrealizedConversionCast"]


class Module(Symbol, name="builtin.module", traits=[AffineScope, GraphRegions, Isolated, NoTerminator, SymbolScope]):
    """The top of a program: functions, globals and other modules."""

    body = Body()
    sym_name = OptionalProperty(kinds.SymbolName())
    sym_visibility = OptionalProperty(kinds.String())
    format = "($sym_name^)? attr-dict-with-keyword $body"
    default_dialect = "builtin"

    @property
    def contents(self) -> Block:
        return self.body.entry

    def verify(self) -> None:
        if self.contents.arguments:
            raise self.error("cannot have block arguments")
        for key in self.attributes:
            if "." not in key:
                raise self.error(f"takes only attributes with a dialect prefix, unlike '{key}'")


class UnrealizedConversionCast(Op, name="builtin.unrealized_conversion_cast", traits=[Pure]):
    """Stands between converted and unconverted code while a lowering is under way."""

    inputs = Operands()
    outputs = Results()
    format = "($inputs^ `:` type($inputs))? `to` type($outputs) attr-dict"

    def verify(self) -> None:
        if not self.outputs:
            raise self.error("must have a result")
