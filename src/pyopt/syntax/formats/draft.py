"""An op whose custom syntax is being read."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pyopt.ir import Attribute, Block, DictionaryAttr, Error, Op, Position, Type, Value, find_op_class
from pyopt.ir.diagnostics import Diagnostic, counted, did_you_mean, emit
from pyopt.ir.schema.field_checks import check_inputs
from pyopt.ir.schema.fields import SEGMENT_SIZES, RegionRun
from pyopt.ir.traits import NoTerminator, Terminator
from pyopt.syntax.parsing.lexemes import Name
from pyopt.syntax.parsing.scopes import Scopes

WHOLE_PROPERTIES = ""
"""The key under which an unregistered op keeps `<properties>` that are not a dictionary with entries."""


class Argument(NamedTuple):
    """A block argument as written, which is what the rule `argument` gives."""

    name: Name
    type: Type
    attributes: DictionaryAttr | None = None
    location: Position | None = None


class Draft:
    """Directives fill this in.

    `fields` takes what the op's constructor does, with a `Name` for each value. `types` takes the type, or list of
    types, of an operand or result field, or of all "operands" or all "results". An operand's type is optional, since
    the verifier checks it anyway. `arguments` become the entry arguments of the next region. `named` says whether
    `%x =` came before the op.
    """

    __slots__ = ("arguments", "attributes", "fields", "location", "named", "op_class", "scopes", "stated", "types")

    def __init__(self, op_class: type[Op], location: Position, scopes: Scopes, named: bool) -> None:
        self.named = named
        self.op_class = op_class
        self.location = location
        self.scopes = scopes
        self.fields: dict[str, Any] = {}
        self.types: dict[str, Type | Sequence[Type]] = {}
        self.attributes: dict[str, Attribute] = {}
        self.arguments: Sequence[Argument] = ()
        self.stated: dict[str, Attribute] | None = None  # properties in generic form, which outrank the rest

    def error(self, message: str, position: Position | None = None) -> Error:
        """As `Op.error`, or at a `position` within the op."""
        error = Error(f"'{self.op_class.name}' {message}", position or self.location)
        return error.note("the op starts here", self.location) if position else error

    def finish(self) -> Op:
        schema, fields = self.op_class.schema, self.fields
        properties = schema.gather_properties(fields)
        runs = schema.gather_operands(fields, properties)
        if "operands" in self.types:
            operands = self.resolve([name for run in runs for name in run], self.types["operands"])
        else:
            operands = []
            for field, run in zip(schema.operands, runs, strict=True):
                operands += self.resolve(
                    run, self.types.get(field.name, field.constraint if isinstance(field.constraint, Type) else None)
                )
        if self.attributes:
            self._take_inherent(properties)
        if self.stated:
            properties |= self.stated
        regions = schema.gather(schema.regions, fields) if schema.regions else ()
        successors = schema.gather(schema.successors, fields) if schema.successors else ()
        op = self.op_class.create(
            operands, self._result_types, properties, self.attributes, regions, successors, self.location
        )
        for region_field in schema.regions:
            if region_field.name in fields:
                _complete_regions(op, region_field)
        return op

    def resolve(self, names: Sequence[Name | Value], types: Type | Sequence[Type] | None = None) -> list[Value]:
        """The values for names, checked against one type for all or a type for each."""
        use = self.scopes.use
        if types is None or isinstance(types, Type):
            return [use(name, types) if isinstance(name, Name) else name for name in names]
        if len(names) != len(types):
            raise self.error(f"has {counted(len(names), 'operand')} here, but {counted(len(types), 'type')} for them")
        return [use(name, type) if isinstance(name, Name) else name for name, type in zip(names, types, strict=True)]

    def _take_inherent(self, properties: dict[str, Attribute]) -> None:
        declared = self.op_class.schema.properties
        for key in self.attributes.keys() & declared.keys():
            if self.fields.get(declared[key].name) is not None:
                raise self.error(f"has '{key}' in its syntax, so it cannot be in the attribute dictionary too")
            attribute = self.attributes.pop(key)
            if key != SEGMENT_SIZES:
                properties[key] = attribute

    def _result_types(self, op: Op) -> Iterable[Type]:
        stated: Mapping[str, Any] = self.types
        if "results" in stated:
            return stated["results"]  # type: ignore[no-any-return]
        try:
            return op.schema.gather_result_types(stated, op)
        except (AttributeError, LookupError, TypeError, ValueError):
            check_inputs(op)  # inference relies on valid inputs, so say what is wrong with them
            raise


def add_attributes(draft: Draft, dictionary: DictionaryAttr | None) -> None:
    """Add one dictionary of an op whose syntax has several."""
    if dictionary is None:
        return
    for key, attribute in dictionary.items:
        if key in draft.attributes:
            raise draft.error(f"is given the attribute '{key}' twice")
        draft.attributes[key] = attribute


def without_undeclared(draft: Draft, properties: dict[str, Attribute]) -> dict[str, Attribute]:
    declared = draft.op_class.schema.properties
    for key in [key for key in properties if key not in declared]:
        message = f"'{draft.op_class.name}' has no property '{key}', so it is dropped{did_you_mean(key, declared)}"
        emit(Diagnostic("warning", message, draft.location))
        del properties[key]
    return properties


def _complete_regions(op: Op, field: RegionRun) -> None:
    """Add the block and the terminator that custom syntax leaves out."""
    for region in field.members(op):
        if region.empty and (field.implicit or NoTerminator in op.traits):
            region.insert(Block())
        if field.implicit and (region.last.empty or Terminator not in region.last.last.traits):
            terminator = find_op_class(field.terminator)
            assert terminator is not None
            region.last.insert(terminator(location=op.location))
