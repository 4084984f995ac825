"""The base of the structured ops whose payload follows from their name, and is left out of their custom syntax."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pyopt import ir
from pyopt.dialects.linalg.directives import INS, OUTS, Attributes, InsOuts, Preamble
from pyopt.dialects.linalg.scalars import Scalars
from pyopt.dialects.linalg.structured import Structured, Yield, miscount
from pyopt.ir import Property, Value, kinds
from pyopt.ir.schema.field_checks import check_inputs
from pyopt.ir.traits import ImpliedRegions
from pyopt.syntax import Directive, Draft, Printer
from pyopt.syntax.formats.draft import add_attributes

CAST = Property(kinds.Enum("#linalg.type_fn", "cast_signed cast_unsigned"), default="cast_signed", stored=False)
NAMED_FORMAT = "`` $_attributes `` $_operands arrow-type($result_tensors) `` $_end"


class _Operands(InsOuts):
    """Attributes may also follow the operands, though they are never printed there."""

    def __init__(self) -> None:
        super().__init__(f"{INS} [{OUTS} [DICTIONARY]]")

    def parse(self, draft: Draft, *children: Any) -> None:
        inputs, outputs, dictionary = children
        super().parse(draft, inputs, outputs)
        add_attributes(draft, dictionary)


class _End(Directive):
    """Checks the number of operands."""

    rule = "next_token"

    def parse(self, draft: Draft, *children: ir.Position) -> None:
        assert issubclass(draft.op_class, Named)
        found = len(draft.fields["inputs"] or ()), len(draft.fields["outputs"] or ())
        if fault := miscount((draft.op_class._arity(draft.fields), 1), found):
            raise draft.error(fault, children[0])

    def print(self, printer: Printer, op: Named) -> str:
        return ""


class Named(Structured, traits=[ImpliedRegions]):
    """The constructor and the parser build the payload for the operands' element types."""

    _attributes: Attributes = Preamble("indexing_maps", "kind")
    _operands: InsOuts = _Operands()
    _end = _End()
    format = NAMED_FORMAT

    def __init__(self, *values: Any, **named: Any) -> None:
        super().__init__(*values, **named)
        try:
            self._complete()
        except ir.Error:
            self.erase()  # or it would stay a user of its operands
            raise

    @classmethod
    def create(cls, *lists: Any, **named: Any) -> Self:
        op = super().create(*lists, **named)
        op._complete()
        return op

    def verify(self) -> None:
        self._expect_operands(self._arity(self.properties))

    @classmethod
    def _arity(cls, properties: Mapping[str, Any]) -> int:
        """The number of inputs."""
        return 1

    def _compute(self, scalars: Scalars, inputs: Sequence[Value], output: Value) -> Value:
        """The new element of the output."""
        raise NotImplementedError

    def _complete(self) -> None:
        """Add what custom syntax leaves out."""
        block = self.regions[0].first if self.regions else None
        if block is not None and block.empty and not block.arguments:
            check_inputs(self)
            self._expect_operands(self._arity(self.properties))
            self._add_arguments()
            *inputs, output = block.arguments
            block.insert(Yield([self._compute(Scalars(self), inputs, output)], location=self.location))


class StatedMaps(Directive):
    """`indexing_maps = [...]`, which is left out where they are the op's `default_maps`."""

    rule = '"indexing_maps" "=" ATTRIBUTE'
    optional = True

    def parse(self, draft: Draft, *children: ir.Attribute) -> None:
        draft.fields["indexing_maps"] = children[0]

    def print(self, printer: Printer, op: Any) -> str:
        usual = op.indexing_maps == op.default_maps
        return "" if usual else f" indexing_maps = {printer.spell(op.properties['indexing_maps'])}"
