"""The pieces of custom syntax that many ops of `stablehlo` share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.syntax import Directive, Draft, Printer

FUNCTIONAL = "attr-dict `:` functional-type(operands, results)"


class Types(Directive):
    """A function type; or a short form where that says it all, which by default is the one type of all values."""

    rule = "list{TYPE}"

    def operand_types(self, short: Sequence[ir.Type], count: int) -> Sequence[ir.Type]:
        """The last type of the short form is the result's."""
        return list(short) * count if len(short) == 1 else short[:0]

    def short_form(self, op: ir.Op) -> Sequence[ir.Type]:
        return op.result_types

    def parse(self, draft: Draft, *children: Any) -> None:
        match children[0]:
            case [ir.FunctionType(inputs, results)]:
                draft.types.update(operands=inputs, results=results)
            case short:
                runs = draft.op_class.schema.gather_operands(draft.fields, {})
                draft.types.update(operands=self.operand_types(short, sum(map(len, runs))), results=short[-1:])

    def print(self, printer: Printer, op: ir.Op) -> str:
        short = self.short_form(op)
        if tuple(self.operand_types(short, len(op.operands))) == op.operand_types and short[-1] is op.results[0].type:
            return printer.types(short)
        return printer.spell(ir.FunctionType(op.operand_types, op.result_types))


class OperandsAndComma(Directive):
    """`%a, %b,`. The comma belongs to the list, so that one token tells whether the list goes on."""

    rule = '(VALUE ",")+'
    optional = True

    def __init__(self, field: str) -> None:
        self._field = field

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields[self._field] = children

    def print(self, printer: Printer, op: ir.Op) -> str:
        return " ".join(f"{printer.value(value)}," for value in getattr(op, self._field))
