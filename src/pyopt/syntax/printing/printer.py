"""Writes IR as `mlir-opt` does."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from pyopt import ir
from pyopt.ir.builtin.locations import as_attribute
from pyopt.ir.limits import reserve_stack
from pyopt.ir.traits import Isolated
from pyopt.syntax.formats.compiler import format_of
from pyopt.syntax.formats.draft import WHOLE_PROPERTIES
from pyopt.syntax.printing.affine import spell_subscripts
from pyopt.syntax.printing.aliases import AliasTable
from pyopt.syntax.printing.naming import Names
from pyopt.syntax.printing.spelling import Speller
from pyopt.syntax.resources import resource_section
from pyopt.syntax.tokens import quote


class PrintOptions(NamedTuple):
    generic: bool = False
    debug_info: bool = False
    local_scope: bool = False
    """No aliases and no resources."""
    elide_elements_above: int | None = None


def print_op(op: ir.Op, options: PrintOptions | None = None) -> str:
    """The text of an op. One with no parent is a whole file, with its aliases and resources."""
    return "".join(print_chunks(op, options))


def print_block(block: ir.Block, options: PrintOptions) -> str:
    """The label, the arguments and the ops of a block, with the names that they have in the op around it."""
    if (owner := block.parent_op) is None:
        return "\n".join([f"^bb({', '.join(map(str, block.argument_types))}):", *(f"  {op.name}" for op in block)])
    options = generic_if_invalid(owner, options)
    printer = Printer(_names_around(owner, options), options, Speller(None, options.elide_elements_above))
    return "".join(printer.spell.expand(printer.block(block)))


def _names_around(op: ir.Op, options: PrintOptions) -> Names:
    chain_of_ops = [op, *op.ancestors()]
    return Names(next((outer for outer in chain_of_ops if Isolated in outer.traits), chain_of_ops[-1]), options.generic)


def print_chunks(op: ir.Op, options: PrintOptions | None = None) -> Iterator[str]:
    """`print_op` in pieces, so that weights need not be in memory twice more."""
    reserve_stack()
    options = options or PrintOptions()
    try:
        return _print(op, options)
    except (AttributeError, LookupError, TypeError, ValueError, AssertionError, ir.Error):
        # Custom syntax relies on valid IR, but it is invalid IR that one most needs to look at.
        if (fallback := generic_if_invalid(op, options)) == options:
            raise
        return _print(op, fallback)


def _print(op: ir.Op, options: PrintOptions) -> Iterator[str]:
    names = _names_around(op, options)
    aliases = AliasTable() if op.parent is None and not options.local_scope else None
    printer = Printer(names, options, Speller(aliases, options.elide_elements_above))
    text = printer.operation(op)
    if aliases is None:
        return printer.spell.expand(text)
    # The locations of ops may be defined after their use, unless something else holds them too.
    early = aliases.within(printer.spell.met)
    if again := aliases.settle():
        printer = Printer(names, options, Speller(aliases, options.elide_elements_above))
    spell = printer.spell
    before = "".join(f"{name} = {spell.inline(value)}\n" for value, name in aliases.names.items() if value in early)
    text = printer.operation(op) if again else text
    after = "".join(f"{name} = {spell.inline(value)}\n" for value, name in aliases.names.items() if value not in early)
    return chain(spell.expand(f"{before}{text}\n{after}"), resource_section(op, spell.resources))


def generic_if_invalid(op: ir.Op, options: PrintOptions) -> PrintOptions:
    """Custom syntax leaves out what validity implies, so it would hide the fault in invalid IR."""
    try:
        ir.verify(op)
    except ir.Error:
        return options._replace(generic=True)
    return options


class Printer:
    """What a directive prints with. Every method returns text."""

    def __init__(self, names: Names, options: PrintOptions, spell: Speller) -> None:
        self.spell = spell
        self.indent = ""
        self._options = options
        self._prefix = "builtin."
        self._names = names

    def value(self, value: ir.Value) -> str:
        return self._names.values.get(value, "<<unknown value>>")

    def values(self, values: Sequence[ir.Value]) -> str:
        return self.value(values[0]) if len(values) == 1 else ", ".join([self.value(value) for value in values])

    def mixed(self, indices: Iterable[ir.MixedIndex]) -> str:
        """`%i, 4`."""
        return ", ".join([str(index) if isinstance(index, int) else self.value(index) for index in indices])

    def subscripts(self, map: ir.AffineMap, operands: Sequence[ir.Value]) -> str:
        """`%i + 1, symbol(%n)`."""
        return spell_subscripts(map, [self.value(operand) for operand in operands])

    def types(self, types: Sequence[ir.Type]) -> str:
        return self.spell(types[0]) if len(types) == 1 else self.spell.each(types)

    def typed_values(self, values: Sequence[ir.Value]) -> str:
        """`%a, %b : f32, i1`."""
        return f"{self.values(values)} : {self.types([value.type for value in values])}"

    def bindings(self, arguments: Sequence[ir.Value], values: Sequence[ir.Value]) -> str:
        """`(%x = %a, %y = %b)`."""
        return f"({', '.join(f'{self.value(a)} = {self.value(v)}' for a, v in zip(arguments, values, strict=True))})"

    def arrow(self, types: Sequence[ir.Type]) -> str:
        """` -> f32`, ` -> (f32, i1)`, or nothing."""
        return f" -> {self.spell.result_types(types)}" if types else ""

    def label(self, block: ir.Block) -> str:
        return f"^bb{self._names.blocks.get(block, '?')}"

    def argument(self, argument: ir.Value, attributes: Mapping[str, ir.Attribute] | None = None) -> str:
        """`%x: f32 {attributes}`."""
        text = f"{self.value(argument)}: {self.spell(argument.type)}"
        if attributes:
            text += f" {self.spell.passive(ir.DictionaryAttr.of(attributes))}"
        if not self._options.debug_info:
            return text
        self.spell(location := as_attribute(argument.location))  # it gets an alias, though MLIR does not use it here
        return f"{text} {self.spell.inline(location)}"

    def dictionary(self, entries: Mapping[str, ir.Attribute] | None, prefix: str = " ") -> str:
        """The prefix and `{a = 1}`, or nothing if there are no entries."""
        return prefix + self.spell(ir.DictionaryAttr.of(entries)) if entries else ""

    def attributes(self, op: ir.Op, elided: Collection[str] = (), prefix: str = " ") -> str:
        """`dictionary` of the op's attributes and properties, less those `elided` and those at their default."""
        declared = op.schema.properties
        shown = {k: v for k, v in op.properties.items() if k not in elided and v is not declared[k].default}
        return self.dictionary(shown | op.attributes, prefix) if shown or op.attributes else ""

    def region(
        self, region: ir.Region, *, entry_arguments: bool = True, terminator: bool = True, empty_block: bool = False
    ) -> str:
        """`{ ... }`. The flags are for the entry block: write its arguments, its last op, its label if empty."""
        outer, outer_prefix = self.indent, self._prefix
        inner = self.indent = outer + "  "
        self._prefix = f"{region.op.default_dialect}."
        lines = ["{"]
        for block in region:
            entry = block.previous is None
            if not entry or (entry_arguments and block.arguments) or (empty_block and block.empty):
                lines.append(outer + self._block_header(block))
            omitted = block.last if entry and not terminator else None
            lines += [inner + self.operation(op) for op in block if op is not omitted]
        lines.append(outer + "}")
        self.indent, self._prefix = outer, outer_prefix
        return "\n".join(lines)

    def operation(self, op: ir.Op) -> str:
        location = f" {self.spell.deferrable(as_attribute(op.location))}" if self._options.debug_info else ""
        if not op.results:
            return self._statement(op) + location
        return f"{self._names.definitions.get(op) or self.value(op.results[0])} = {self._statement(op)}{location}"

    def inline(self, op: ir.Op) -> str:
        """An op within the line of another. MLIR gives its location an alias, but does not write it."""
        if self._options.debug_info:
            self.spell.deferrable(as_attribute(op.location))
        return self._statement(op)

    def _statement(self, op: ir.Op) -> str:
        """The op with neither its results' names nor its location."""
        if self._options.generic or op.format is None:
            return self._generic(op)
        name = op.name.removeprefix(self._prefix) if op.name.count(".") == 1 else op.name
        return name + format_of(type(op)).print(self, op)

    def _generic(self, op: ir.Op) -> str:
        # MLIR numbers aliases in this order, which is not that of the text.
        regions = ", ".join([self.region(region, empty_block=True) for region in op.regions])
        type = self.spell(ir.FunctionType(op.operand_types, op.result_types))
        inherent, discardable = op.generic_dictionaries()
        if isinstance(op, ir.Unregistered):
            stated = inherent.get(WHOLE_PROPERTIES, ir.DictionaryAttr.of(inherent))
            properties = f" <{self.spell.passive(stated)}>" if inherent else ""
        else:
            self.spell.each(value for _, value in sorted({**inherent, **discardable}.items()))
            properties = self.dictionary(inherent, " <") + ">" if inherent else ""
        attributes = self.dictionary(discardable)
        successors = f"[{', '.join(map(self.label, op.successors))}]" if op.successors else ""
        head = f"{quote(op.name)}({self.values(op.operands)}){successors}{properties}"
        return f"{head}{regions and f' ({regions})'}{attributes} : {type}"

    def block(self, block: ir.Block) -> str:
        """A block by itself, always with its label."""
        self.indent = "  "
        return "\n".join([self._block_header(block), *(self.indent + self.operation(op) for op in block)])

    def _block_header(self, block: ir.Block) -> str:
        arguments = ", ".join([self.argument(argument) for argument in block.arguments])
        header = f"{self.label(block)}{arguments and f'({arguments})'}:"
        if block.previous is None:
            return header
        sources = [self.label(b) for b in sorted(block.predecessors, key=lambda b: self._names.blocks.get(b, -1))]
        if len(sources) > 1:
            return f"{header}  // {len(sources)} preds: {', '.join(sources)}"
        return f"{header}  // pred: {sources[0]}" if sources else f"{header}  // no predecessors"
