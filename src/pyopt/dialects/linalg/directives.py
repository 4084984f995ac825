"""The pieces of custom syntax that several linalg ops share. Each prints its own leading space."""

from __future__ import annotations

from typing import Any

from pyopt.dialects.linalg.structured import Structured
from pyopt.ir import Attribute, DictionaryAttr, Op
from pyopt.ir.schema.fields import SEGMENT_SIZES
from pyopt.syntax import Directive, Draft, Printer
from pyopt.syntax.formats.draft import add_attributes, without_undeclared

PREAMBLE = '["<" ATTRIBUTE ">"] [DICTIONARY]'
"""Properties as generic form has them, and attributes. They may come before the operands of any structured op."""
INS = '["ins" "(" typed_values ")"]'
OUTS = '"outs" "(" typed_values ")"'


def read_preamble(draft: Draft, properties: Attribute | None, attributes: DictionaryAttr | None) -> None:
    if isinstance(properties, DictionaryAttr):
        draft.stated = without_undeclared(draft, dict(properties.items))
    elif properties is not None:
        raise draft.error(f"needs a dictionary for its properties, not {properties}")
    add_attributes(draft, attributes)


class InsOuts(Directive):
    """`ins(%a : f32) outs(%b : tensor<f32>)`."""

    def __init__(self, rule: str = f"{INS} {OUTS}") -> None:
        self.rule = rule

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["inputs"], draft.fields["outputs"] = children

    def print(self, printer: Printer, op: Structured) -> str:
        inputs, outputs = op.inputs, op.outputs
        ins = f" ins({printer.typed_values(inputs)})" if inputs else ""
        return f"{ins} outs({printer.typed_values(outputs)})" if outputs else ins


class Attributes(Directive):
    """An `attr-dict` that prints a stated property even if it has its default value."""

    rule = "DICTIONARY"
    optional = True

    def __init__(self, *elided: str) -> None:
        self._elided = {SEGMENT_SIZES, *elided}

    def parse(self, draft: Draft, *children: DictionaryAttr) -> None:
        add_attributes(draft, children[0])

    def print(self, printer: Printer, op: Op) -> str:
        stated = {key: value for key, value in op.properties.items() if key not in self._elided}
        return printer.dictionary(stated | op.attributes)


class Preamble(Attributes):
    """Prints as `Attributes` does."""

    rule = PREAMBLE
    optional = False

    def parse(self, draft: Draft, *children: Any) -> None:
        read_preamble(draft, *children)


class Unprinted(Preamble):
    """A preamble that is only parsed, because the op prints its attributes elsewhere."""

    def print(self, printer: Printer, op: Op) -> str:
        return ""
