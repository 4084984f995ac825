"""The payload of `linalg.map` and `linalg.reduce`, written as one op's name or as `(arguments) {ops}`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects.linalg.directives import INS, OUTS, PREAMBLE, InsOuts, read_preamble
from pyopt.dialects.linalg.loop_nest import scalar_type
from pyopt.dialects.linalg.scalars import NO_FAST_MATH
from pyopt.dialects.linalg.structured import Structured, Yield
from pyopt.ir import Op, Value
from pyopt.ir.graph.operation import unregistered_class
from pyopt.ir.registry import dialect_of, load_dialect
from pyopt.syntax import Directive, Draft, Printer
from pyopt.syntax.formats.draft import add_attributes
from pyopt.syntax.parsing.hints import unknown_op_message
from pyopt.syntax.parsing.lalr.automaton import action
from pyopt.syntax.parsing.reader import Reader

# A brace that opens the op is its payload, so attributes come here only after that or after properties.
_OPENING = f"""
    opening: short_payload {PREAMBLE} | absent "<" ATTRIBUTE ">" [DICTIONARY] | absent absent absent
    short_payload: "{{" WORD [DICTIONARY] "}}"
    absent: -> nothing
"""


@action
def _short_payload(
    reader: Reader, name: str, dictionary: ir.DictionaryAttr | None
) -> tuple[type[Op], ir.DictionaryAttr | None]:
    op_class = ir.find_op_class(name)
    if op_class is None and (load_dialect(dialect_of(name)) or not reader.allow_unregistered):
        raise reader.error(unknown_op_message(name, generic=True), reader.consumed)
    return op_class or unregistered_class(name), dictionary


class ShortForm(InsOuts):
    """`{ arith.addf }`, if the payload is that simple, and then the operands, and the attributes of a map."""

    def __init__(self, reduces: bool) -> None:
        super().__init__(f"opening {INS} [{OUTS}{'' if reduces else ' [DICTIONARY]'}]{_OPENING}")
        self._reduces = reduces

    def parse(self, draft: Draft, *children: Any) -> None:
        (short, stated, early), inputs, outputs, *late = children
        read_preamble(draft, stated, early)
        for dictionary in late:
            add_attributes(draft, dictionary)
        super().parse(draft, inputs, outputs)
        if outputs is None:
            raise draft.error("needs an output, written 'outs(...)'")
        if short is None:
            return
        op_class, dictionary = short
        block = draft.fields["body"] = ir.Block()
        for operand in (*(inputs or ()), *outputs):
            block.add_argument(scalar_type(operand.type), draft.location)
        attributes = dict(dictionary.items if dictionary else ())
        properties = {key: attributes.pop(key) for key in op_class.schema.properties if key in attributes}
        operands, type = self._implied_operands(block.arguments), block.arguments[-1].type
        op = op_class.create(operands, [type], properties, attributes, location=draft.location)
        block.insert(op)
        block.insert(Yield(op.results, location=draft.location))

    def print(self, printer: Printer, op: Structured) -> str:
        sole = self.sole_op(op)
        rest = super().print(printer, op) + ("" if self._reduces else printer.dictionary(op.attributes))
        if sole is None:
            return rest
        shown = {key: value for key, value in (sole.properties | sole.attributes).items() if value is not NO_FAST_MATH}
        return f" {{ {sole.name}{printer.dictionary(shown)} }}{rest}"

    def sole_op(self, op: Structured) -> Op | None:
        """The op that the short form names, if that form says all there is to the payload."""
        first, last = op.payload.first, op.payload.last
        if first is None or last is None or first.next is not last or first.regions or not first.operands:
            return None
        simple = first.operands == self._implied_operands(op.payload.arguments) and len(first.results) == 1
        return first if simple and last.operands == first.results else None

    def _implied_operands(self, arguments: Sequence[Value]) -> tuple[Value, ...]:
        return (*arguments[-1:], *arguments[:-1]) if self._reduces else tuple(arguments[:-1])


class LambdaArguments(Directive):
    rule = '"(" items{argument} ")"'

    def __init__(self, short_form: ShortForm) -> None:
        self._short_form = short_form

    def parse(self, draft: Draft, *children: Any) -> None:
        if "body" in draft.fields:
            raise draft.error("names the op of its payload, so it cannot have a region too")
        draft.arguments = children[0]

    def print(self, printer: Printer, op: Structured) -> str:
        return f"\n{printer.indent}  ({', '.join(map(printer.argument, op.payload.arguments))})"

    def is_present(self, op: Structured) -> bool:
        return self._short_form.sole_op(op) is None


class LambdaBody(Directive):
    rule = "REGION"

    def parse(self, draft: Draft, *children: ir.Region) -> None:
        draft.fields["body"] = children[0]

    def print(self, printer: Printer, op: Structured) -> str:
        outer = printer.indent
        printer.indent += "  "
        text = printer.region(op.body, entry_arguments=False)
        printer.indent = outer
        return f" {text}"
