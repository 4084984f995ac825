"""The pieces of an op's custom syntax. Each has a Lark rule, fills in a draft from it, and prints itself."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from pyopt.ir import Attribute, DictionaryAttr, FunctionType, MixedIndices, Op, Type, kinds
from pyopt.ir.builtin.dialect_attributes import ATTRIBUTE_SYNTAX
from pyopt.ir.schema.fields import PropertyField, RegionRun, Run
from pyopt.syntax.formats.draft import Draft

if TYPE_CHECKING:
    from pyopt.syntax.printing.printer import Printer


class Directive:
    """For syntax that the format language cannot say: put an instance on the op's class, and name it as `$_name`."""

    rule = ""
    """A Lark expansion over literals, terminals and the shared rules. Further lines may define more rules.

    Literals are dropped from the children, unless the rule opens with `!`.
    """
    optional = False
    """Whether the rule may be left out, in which case `parse` is not called."""
    covers: Collection[str] = ()
    """The keys of the properties that it prints, which `attr-dict` then leaves out."""

    def parse(self, draft: Draft, *children: Any) -> None:
        raise NotImplementedError

    def print(self, printer: Printer, op: Any) -> str:
        raise NotImplementedError

    def is_present(self, op: Any) -> bool:
        """Whether to print an optional group that has this as its anchor."""
        return True


class RunDirective(Directive):
    """`$field` for operands, successors or regions."""

    def __init__(self, field: Run, item: str) -> None:
        self.field = field
        self.rule = f"list{{{item}}}" if field.variadic and not field.optional else item
        self.optional = field.variadic

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields[self.field.name] = children[0]

    def is_present(self, op: Op) -> bool:
        return bool(self.field.members(op))


class OperandDirective(RunDirective):
    def __init__(self, field: Run) -> None:
        super().__init__(field, "VALUE")

    def print(self, printer: Printer, op: Op) -> str:
        return printer.values(self.field.members(op))


class MixedIndicesDirective(RunDirective):
    def __init__(self, field: MixedIndices) -> None:
        self.field, self.rule, self._known = field, "mixed_list", field.known

    def print(self, printer: Printer, op: Op) -> str:
        return f"[{printer.mixed(getattr(op, self.field.name))}]"

    def is_present(self, op: Op) -> bool:
        return bool(self._known(op))


class SuccessorDirective(RunDirective):
    def __init__(self, field: Run) -> None:
        super().__init__(field, "SUCCESSOR")

    def print(self, printer: Printer, op: Op) -> str:
        return ", ".join(map(printer.label, self.field.members(op)))


class RegionDirective(RunDirective):
    """`$body`; or `bare($body)` where another directive has written the entry arguments."""

    field: RegionRun

    def __init__(self, field: RegionRun, entry_arguments: bool = True) -> None:
        super().__init__(field, "REGION")
        self._entry_arguments = entry_arguments

    def print(self, printer: Printer, op: Op) -> str:
        texts = []
        for region in self.field.members(op):
            implied = self.field.implicit and not region.empty and _says_nothing(region.last.last)
            texts.append(printer.region(region, entry_arguments=self._entry_arguments, terminator=not implied))
        return ", ".join(texts)

    def is_present(self, op: Op) -> bool:
        return any(not region.empty for region in self.field.members(op))


def _says_nothing(terminator: Op | None) -> bool:
    return terminator is not None and not (terminator.operands or terminator.attributes or terminator.regions)


class PropertyDirective(Directive):
    def __init__(self, field: PropertyField[Any]) -> None:
        self.field, self.rule, self.covers = field, field.kind.rule, [field.key]
        self.optional = not field.required and bool(self.rule)
        in_words = self.rule.startswith("!") and not self.rule.startswith('!"<"')
        if in_words and field.required and isinstance(field.kind, kinds.Enum | kinds.IntegerEnum):
            self.rule += " | STRING"  # `arith.cmpi "slt"`
        if self.rule.startswith("!") and field.kind in list(ATTRIBUTE_SYNTAX.values()):
            self.rule += " | DIALECT_ATTRIBUTE"  # `#vector.kind<add>` for `<add>`

    def parse(self, draft: Draft, *children: Any) -> None:
        in_full = self.rule.endswith("DIALECT_ATTRIBUTE") and isinstance(children[0], Attribute)
        draft.fields[self.field.name] = children[0] if in_full else self.field.kind.parse(*children)

    def print(self, printer: Printer, op: Op) -> str:
        attribute = op.properties.get(self.field.key, self.field.default)
        return "" if attribute is None else self.field.kind.print(attribute, printer.spell)

    def is_present(self, op: Op) -> bool:
        return op.properties.get(self.field.key, self.field.default) is not self.field.default


class TypesDirective(Directive):
    """`type($field)`, `type(operands)` or `type(results)`."""

    def __init__(self, name: str, field: Run | None) -> None:
        self.name, self._field = name, field
        self.optional = field is None or field.variadic
        self.rule = "list{TYPE}" if field is None or (field.variadic and not field.optional) else "TYPE"

    def types(self, op: Op) -> Sequence[Type]:
        return [value.type for value in (self._field.members(op) if self._field else getattr(op, self.name))]

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.types[self.name] = children[0]

    def print(self, printer: Printer, op: Op) -> str:
        return printer.types(self.types(op))

    def is_present(self, op: Op) -> bool:
        return bool(self.types(op))


class FunctionalTypeDirective(Directive):
    """`functional-type($inputs, $outputs)`."""

    rule = "function_type"

    def __init__(self, inputs: TypesDirective, results: TypesDirective) -> None:
        self._inputs, self._results = self.parts = inputs, results

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.types[self._inputs.name], draft.types[self._results.name] = children[0].inputs, children[0].results

    def print(self, printer: Printer, op: Op) -> str:
        return printer.spell(FunctionType(tuple(self._inputs.types(op)), tuple(self._results.types(op))))


class ArrowTypesDirective(Directive):
    """`arrow-type($results)`: `-> f32`, `-> (f32, i1)`, or nothing. It prints its own leading space."""

    rule = "arrow_types"

    def __init__(self, results: TypesDirective) -> None:
        self._results = results
        self.parts = (results,)

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.types[self._results.name] = children[0]

    def print(self, printer: Printer, op: Op) -> str:
        return printer.arrow(self._results.types(op))


class AttributesDirective(Directive):
    """`attr-dict` or `attr-dict-with-keyword`: whatever no other directive prints. It prints its own leading space."""

    optional = True

    def __init__(self, keyword: bool) -> None:
        self._prefix = " attributes " if keyword else " "
        self.rule = '"attributes" DICTIONARY' if keyword else "DICTIONARY"
        self.elided: Collection[str] = ()

    def parse(self, draft: Draft, *children: DictionaryAttr) -> None:
        draft.attributes.update(children[0].items)

    def print(self, printer: Printer, op: Op) -> str:
        return printer.attributes(op, self.elided, self._prefix)
