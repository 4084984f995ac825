"""Reads a file into IR: the terminals and actions of `structure.lark`."""

from __future__ import annotations

from typing import Any

import pyopt.syntax.parsing.builtin.affine
import pyopt.syntax.parsing.builtin.attributes
import pyopt.syntax.parsing.builtin.dialects
import pyopt.syntax.parsing.builtin.elements  # noqa: F401 (it registers its actions)
from pyopt import ir, lazy, plugins
from pyopt.ir.diagnostics import counted
from pyopt.ir.graph.operation import unregistered_class
from pyopt.ir.limits import MAX_REGION_DEPTH, reserve_stack
from pyopt.ir.registry import dialect_of
from pyopt.ir.schema.fields import SEGMENT_SIZES
from pyopt.ir.verifier import verify_with_copies
from pyopt.syntax import tokens
from pyopt.syntax.formats.compiler import format_of
from pyopt.syntax.formats.draft import WHOLE_PROPERTIES, Argument, Draft, without_undeclared
from pyopt.syntax.parsing.builtin.locations import read_trailing_location
from pyopt.syntax.parsing.expansion import Expansions
from pyopt.syntax.parsing.lalr.automaton import action, automaton_for, terminal
from pyopt.syntax.parsing.lexemes import Name, read_name, read_string
from pyopt.syntax.parsing.reader import Reader
from pyopt.syntax.parsing.repeats import Repeats
from pyopt.syntax.parsing.scopes import Scopes

_ResultGroups = list[tuple[Name, int]]
_OLDER_SEGMENT_SIZES = "operand_segment_sizes"


class FileReader(Reader):
    draft: Draft
    """The innermost op being read."""

    def __init__(self, source: ir.Source, allow_unregistered: bool) -> None:
        super().__init__(source, allow_unregistered)
        self.scopes = Scopes(source)
        self.repeats = Repeats(self, self.scopes)
        self.default_dialect = "builtin"
        self.expansions = Expansions(len(source.text))
        self._aliased_locations: list[tuple[ir.Position, Name]] = []

    def read_module(self) -> ir.Op:
        self.run(automaton_for("file"))
        region = self.scopes.finish()
        for position, alias in self._aliased_locations:
            stated = self.aliases.get(alias.text)
            if not isinstance(stated, ir.LocationAttr):
                raise self.error(f"{alias.text} is not defined as a location", alias.offset)
            position.stated = stated
        block = region.first or ir.Block()
        if block.first is block.last and block.first is not None and block.first.name == "builtin.module":
            return block.first.detach()
        module = ir.find_op_class("builtin.module")
        assert module is not None
        location = ir.Position(self.source, 0, ir.FileLoc(self.source.name, 0, 0))
        return module(body=block if region.empty else region, location=location)

    def state_location(self, position: ir.Position, stated: ir.LocationAttr | Name) -> None:
        if isinstance(stated, Name):
            self._aliased_locations.append((position, stated))
        else:
            position.stated = stated

    def add_arguments(self, block: ir.Block, arguments: Any) -> None:
        for name, type, _, location in arguments:
            self.scopes.define(name, block.add_argument(type, location or ir.Position(self.source, name.offset)))

    def append(self, op: ir.Op) -> None:
        region = self.scopes.stack[-1].region
        if region.last is None:
            region.insert(ir.Block())
        region.last.insert(op)  # type: ignore[union-attr]


def read_source(source: ir.Source, allow_unregistered: bool = False) -> ir.Op:
    """The verified module that a text holds or implies."""
    reserve_stack()
    reader = FileReader(source, allow_unregistered)
    module = reader.read_module()
    verify_with_copies(module, reader.repeats.originals)
    return module


def parse_type(text: str, name: str = "<string>") -> ir.Type:
    """A type from its spelling, such as `tensor<4xf32>`."""
    return Reader(ir.Source(text, name)).run(automaton_for("TYPE END"))[0]  # type: ignore[no-any-return]


def parse_attribute(text: str, name: str = "<string>") -> ir.Attribute:
    """An attribute from its spelling, such as `affine_map<(i) -> (i)>`."""
    return Reader(ir.Source(text, name)).run(automaton_for("ATTRIBUTE END"))[0]  # type: ignore[no-any-return]


@terminal("OPERATION", "an op", tokens.WORD, tokens.STRING)
def _read_operation(reader: FileReader) -> ir.Op:
    named = reader.source.text.endswith("=", 0, reader.consumed)
    text = reader.repeats.peek((named, reader.default_dialect, len(reader.scopes.stack)))
    if text is not None and (op := reader.repeats.copy(text)) is not None:
        return op
    op = _parse_operation(reader, named)
    if text is not None:
        reader.repeats.remember(text, op)
    return op


def _parse_operation(reader: FileReader, named: bool) -> ir.Op:
    position = ir.Position(reader.source, reader.offset)
    generic = reader.kind == tokens.STRING
    op_class = _op_class(reader, read_string(reader) if generic else reader.take(), generic, position)
    outer, draft = getattr(reader, "draft", None), Draft(op_class, position, reader.scopes, named)
    reader.draft = draft
    if generic:
        op: ir.Op = reader.run(automaton_for("generic_op"))
    else:
        outer_dialect, reader.default_dialect = reader.default_dialect, op_class.default_dialect
        reader.run(format_of(op_class).automaton)
        reader.default_dialect = outer_dialect
        try:
            op = draft.finish()
        except ir.Error as error:
            raise error.locate(position) from None
    reader.draft = outer  # type: ignore[assignment]
    if reader.text == "loc":
        reader.state_location(position, read_trailing_location(reader))
    return op


def _op_class(reader: FileReader, name: str, generic: bool, position: ir.Position) -> type[ir.Op]:
    full_name = name if generic or "." in name else f"{reader.default_dialect}.{name}"
    if generic and reader.keeps_opaque(dialect_of(name)):
        return unregistered_class(name)
    op_class = ir.find_op_class(full_name)
    if op_class is None:
        plugins.load_installed()
        op_class = ir.find_op_class(full_name)
    if op_class is not None and (generic or op_class.format is not None):
        return op_class
    if op_class is None and generic and name and reader.allow_unregistered:
        return unregistered_class(name)
    with lazy.importing():
        from pyopt.syntax.parsing.hints import unknown_op_message

    raise ir.Error(unknown_op_message(name, generic), position)


@terminal("REGION", "a region", "{")
def _read_region(reader: FileReader) -> ir.Region:
    if len(reader.scopes.stack) > MAX_REGION_DEPTH:
        raise reader.error(f"regions may nest only {MAX_REGION_DEPTH} deep")
    draft, region = reader.draft, reader.scopes.enter_region().region
    if draft.arguments:
        reader.scopes.check_unused(argument[0] for argument in draft.arguments)
        region.insert(ir.Block())
        reader.add_arguments(region.entry, draft.arguments)
        draft.arguments = ()
    reader.run(automaton_for("region"))
    return reader.scopes.leave_region()


@terminal("SUCCESSOR", "a block label", tokens.LABEL)
def _read_successor(reader: FileReader) -> ir.Block:
    return reader.scopes.use_block(read_name(reader))


@action
def _generic_op(
    reader: FileReader,
    names: list[Name],
    successors: list[ir.Block] | None,
    properties: ir.Attribute | None,
    regions: list[ir.Region] | None,
    attributes: ir.DictionaryAttr | None,
    type: ir.Type,
) -> ir.Op:
    draft = reader.draft
    if not isinstance(type, ir.FunctionType):
        raise draft.error(f"needs a function type in generic form, not {type}")
    inherent = dict(properties.items) if isinstance(properties, ir.DictionaryAttr) else {}
    if properties is not None and not inherent and issubclass(draft.op_class, ir.Unregistered):
        inherent[WHOLE_PROPERTIES] = properties
    elif not isinstance(properties, ir.DictionaryAttr | None):
        raise draft.error(f"needs a dictionary for its properties, not {properties}")
    discardable = dict(attributes.items) if attributes else {}
    if not issubclass(draft.op_class, ir.Unregistered):
        inherent = _declared_properties(draft, inherent, discardable)
    operands = draft.resolve(names, type.inputs)
    return draft.op_class.create(
        operands, type.results, inherent, discardable, regions or (), successors or (), draft.location
    )


def _declared_properties(
    draft: Draft, stated: dict[str, ir.Attribute], attributes: dict[str, ir.Attribute]
) -> dict[str, ir.Attribute]:
    """Files from before MLIR had properties hold them among the attributes, from which this takes them."""
    declared = draft.op_class.schema.properties
    for key in declared.keys() & attributes.keys():
        stated[key] = attributes.pop(key)
    if SEGMENT_SIZES in declared and SEGMENT_SIZES not in stated:
        older = stated.pop(_OLDER_SEGMENT_SIZES, None) or attributes.pop(_OLDER_SEGMENT_SIZES, None)
        stated |= {SEGMENT_SIZES: older} if older else {}
    return without_undeclared(draft, stated)


@action
def _unnamed_operation(reader: FileReader, op: ir.Op) -> None:
    reader.append(op)


@action
def _operation_with_result(reader: FileReader, name: Name, op: ir.Op) -> None:
    if len(op.results) != 1:
        raise _wrong_name_count(reader, [(name, 1)], op)
    reader.scopes.define(name, op.results[0])
    reader.append(op)


@action
def _operation_with_results(reader: FileReader, groups: _ResultGroups, op: ir.Op) -> None:
    results, named = op.results, 0
    for name, count in groups:
        for number, result in enumerate(results[named : named + count]):
            reader.scopes.define(name, result, number)
        named += count or len(results) + 1
    if named != len(results):
        raise _wrong_name_count(reader, groups, op)
    reader.append(op)


def _wrong_name_count(reader: FileReader, groups: _ResultGroups, op: ir.Op) -> ir.Error:
    given = counted(sum(count for _, count in groups), "name")
    return reader.error(
        f"'{op.name}' has {counted(len(op.results), 'result')}, but is given {given}", groups[0][0].offset
    )


@action
def _first_result_group(reader: FileReader, name: Name, count: int) -> _ResultGroups:
    return [(name, count)]


@action
def _two_result_groups(reader: FileReader, first: Name, name: Name, count: int | None) -> _ResultGroups:
    return _next_result_group(reader, [(first, 1)], name, count)


@action
def _next_result_group(reader: FileReader, groups: _ResultGroups, name: Name, count: int | None) -> _ResultGroups:
    groups.append((name, 1 if count is None else count))
    return groups


@action
def _block_label(reader: FileReader, name: Name, arguments: list[Argument] | None) -> None:
    last = reader.scopes.stack[-1].region.last
    if (
        last is not None
        and last.previous is None
        and last.empty
        and last.arguments
        and not reader.scopes.stack[-1].blocks
    ):
        raise reader.error("the op has named this region's arguments, so its first block takes no label", name.offset)
    reader.add_arguments(reader.scopes.define_block(name), arguments or ())


@action
def _argument(
    reader: FileReader, name: Name, type: ir.Type, attributes: ir.DictionaryAttr | None, stated: Any
) -> Argument:
    position = ir.Position(reader.source, name.offset)
    if stated is not None:
        reader.state_location(position, stated)
    return Argument(name, type, attributes, position)


@action
def _typed_values(reader: FileReader, names: list[Name], types: list[ir.Type]) -> list[ir.Value]:
    return reader.draft.resolve(names, types)


@action
def _alias(reader: FileReader, name: Name, value: ir.Attribute) -> None:
    if name.text in reader.aliases or "." in name.text:
        fault = "is already defined" if name.text in reader.aliases else "has a dot, which only a dialect's names may"
        raise reader.error(f"the alias {name.text} {fault}", name.offset)
    try:
        reader.expansions.check(name.text, value)
    except ir.Error as error:
        raise reader.error(error.message, name.offset) from None
    reader.aliases[name.text] = value
