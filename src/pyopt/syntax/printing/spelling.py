"""Types and attributes as text, with the aliases and resources that a whole file shares."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pyopt import ir
from pyopt.syntax.parsing.builtin.literals import MAX_DIGITS
from pyopt.syntax.printing.affine import spell_map, spell_set
from pyopt.syntax.printing.aliases import AliasTable
from pyopt.syntax.printing.elements import hex_form, spell_elements, spell_scalar
from pyopt.syntax.resources import hex_chunks
from pyopt.syntax.tokens import quote, word_or_string

_LEAST_TOO_LONG = 10 ** (MAX_DIGITS - 1)
"""From here on an integer is spelled in hexadecimal, since with its sign it might be too long to read back."""
_BLOB = "\0"
"""Surrounds the number of a long constant, whose text would be copied many times if it were written in place."""


class Speller:
    """Call it with an attribute. What it returns may stand for more: pass the finished text through `expand`."""

    def __init__(self, aliases: AliasTable | None = None, elide_above: int | None = None) -> None:
        self.resources: dict[str, ir.Resource] = {}
        self.met: list[ir.Attribute] = []
        """The attributes that it was called with, other than from within `inline`."""
        self._aliases = aliases
        self._elide_above = elide_above
        self._texts: dict[ir.Attribute, str] = {}
        self._distinct: dict[ir.Attribute, int] = {}
        self._blobs: list[bytes] = []

    def __call__(self, attribute: ir.Attribute) -> str:
        self.met.append(attribute)
        return self._texts.get(attribute) or self._first_text(attribute)

    def _first_text(self, attribute: ir.Attribute) -> str:
        aliases, text = self._aliases, None
        if aliases is not None and not aliases.settled:
            outer, self.met = self.met, []
            text = self.inline(attribute)
            aliases.meet(attribute, self.met)
            self.met = outer
        text = self._texts[attribute] = (aliases and aliases.names.get(attribute)) or text or self.inline(attribute)
        return text

    def deferrable(self, location: ir.LocationAttr) -> str:
        """`loc(...)` after an op, which does not count among those `met`."""
        text = self._texts.get(location) or self._first_text(location)
        return f"loc({text})" if text.startswith("#") else text

    def passive(self, attribute: ir.Attribute) -> str:
        """Spell an attribute in a place where MLIR uses aliases, but makes none."""
        if self._aliases is not None and not self._aliases.settled:
            Speller(probe := AliasTable())(attribute)
            if probe.names:
                self._aliases.stale = True
                return ""
        return self(attribute)

    def expand(self, text: str) -> Iterator[str]:
        for at, piece in enumerate(text.split(_BLOB)):
            yield from hex_chunks(self._blobs[int(piece)]) if at % 2 else [piece]

    def inline(self, attribute: ir.Attribute) -> str:
        """The attribute written out, even if it has an alias."""
        if isinstance(attribute, ir.LocationAttr):
            return f"loc({self._location_body(attribute)})"
        if isinstance(attribute, ir.DialectAttribute):
            return _dialect_form(attribute.mnemonic, attribute.print(self))
        if isinstance(attribute, ir.ElementsAttr):
            return f"{self._elements(attribute)} : {self(attribute.type)}"
        return _SPELLINGS[type(attribute)](attribute, self)

    def each(self, attributes: Iterable[ir.Attribute]) -> str:
        return ", ".join([self(attribute) for attribute in attributes])

    def result_types(self, types: Sequence[ir.Type]) -> str:
        return (
            self(types[0]) if len(types) == 1 and not isinstance(types[0], ir.FunctionType) else f"({self.each(types)})"
        )

    def terse(self, attribute: ir.Attribute) -> str:
        """Without the type that a number has by default, as in an array."""
        text = self(attribute)
        if isinstance(attribute, ir.IntegerAttr | ir.FloatAttr) and not text.startswith("0x"):
            return text.removesuffix(" : i64").removesuffix(" : f64")
        return text

    def _elements(self, constant: ir.ElementsAttr) -> str:
        if isinstance(constant, ir.DenseResourceAttr):
            return f"dense_resource<{word_or_string(self._resource_key(constant.resource))}>"
        parts = [constant.indices, constant.values] if isinstance(constant, ir.SparseElementsAttr) else [constant]
        if any(map(self._is_elided, parts)):
            return "dense_resource<__elided__>"
        if isinstance(constant, ir.SparseElementsAttr):
            text = f"{spell_elements(constant.indices)}, {self._dense(constant.values)}"
            return f"sparse<{text if constant.indices.type.size else ''}>"
        assert isinstance(constant, ir.DenseElementsAttr | ir.DenseStringsAttr)
        return f"dense<{self._dense(constant)}>"

    def _is_elided(self, constant: ir.ElementsAttr) -> bool:
        if self._elide_above is None or (constant.type.size or 0) <= self._elide_above:
            return False
        return (
            len(constant.values) > 1
            if isinstance(constant, ir.DenseStringsAttr)
            else not getattr(constant, "is_splat", False)
        )

    def _dense(self, constant: ir.DenseElementsAttr | ir.DenseStringsAttr) -> str:
        data = hex_form(constant)
        if data is None:
            return spell_elements(constant)
        self._blobs.append(data)
        return f'"0x{_BLOB}{len(self._blobs) - 1}{_BLOB}"'

    def _resource_key(self, resource: ir.Resource) -> str:
        """IR put together from several files may hold different blobs of one name."""
        key, suffix = resource.key, 0
        while self.resources.setdefault(key, resource) is not resource:
            suffix += 1
            key = f"{resource.key}_{suffix}"
        return key

    def _location(self, location: ir.LocationAttr) -> str:
        """Within another location, where it has no `loc(...)` of its own."""
        text = self(location)
        return text if text.startswith("#") else text[len("loc(") : -1]

    def _location_body(self, location: ir.LocationAttr) -> str:
        match location:
            case ir.FileLoc(file, line, column, end_line, end_column):
                end = "" if end_column is None else f" to {end_line or ''}:{end_column}"
                return f"{quote(file)}:{line}:{column or 0}{end}"
            case ir.NameLoc(name, child):
                return quote(name) + ("" if child is ir.UNKNOWN else f"({self._location(child)})")
            case ir.CallSiteLoc(callee, caller):
                return f"callsite({self._location(callee)} at {self._location(caller)})"
            case ir.FusedLoc(parts, metadata):
                return f"fused{f'<{self(metadata)}>' if metadata else ''}[{', '.join(map(self._location, parts))}]"
        return "unknown"

    def distinct(self, attribute: ir.DistinctAttr) -> str:
        number = self._distinct.setdefault(attribute, len(self._distinct))
        return f"distinct[{number}]<{'' if attribute.value is ir.UNIT else self(attribute.value)}>"


def spell(attribute: ir.Attribute) -> str:
    speller = Speller()
    return "".join(speller.expand(speller(attribute)))


def _dialect_form(mnemonic: str, text: str) -> str:
    if not text or text.startswith("<"):
        return mnemonic + text
    dialect, _, name = mnemonic.partition(".")
    return f"{dialect}<{name}{' ' * (not text.startswith('('))}{text}>"


def _extent(extent: int | None) -> str:
    return "?" if extent is None else str(extent)


def _container(keyword: str, type: ir.ContainerType, spell: Speller, *extras: str | None) -> str:
    sizes = "".join(f"{_extent(size)}x" for size in type.shape) if isinstance(type, ir.ShapedType) else "*x"
    return f"{keyword}<{sizes}{spell(type.element)}{''.join(f', {extra}' for extra in extras if extra)}>"


def _typed(text: str, type: ir.Type | None, spell: Speller) -> str:
    return text if type is None else f"{text} : {spell(type)}"


def _integer(attribute: ir.IntegerAttr, spell: Speller) -> str:
    if attribute.type is ir.I1:
        return "true" if attribute.value else "false"
    text = str(attribute.value) if abs(attribute.value) < _LEAST_TOO_LONG else hex(attribute.value)
    return f"{text} : {spell(attribute.type)}"


def _dense_array(array: ir.DenseArrayAttr, spell: Speller) -> str:
    values = ", ".join(spell_scalar(value, array.element) for value in array.values)
    return f"array<{spell(array.element)}{values and ': '}{values}>"


def _dictionary(dictionary: ir.DictionaryAttr, spell: Speller) -> str:
    entries = (
        word_or_string(key) + ("" if value is ir.UNIT else f" = {spell(value)}") for key, value in dictionary.items
    )
    return f"{{{', '.join(entries)}}}"


def _strided(layout: ir.StridedLayout, spell: Speller) -> str:
    offset = "" if layout.offset == 0 else f", offset: {_extent(layout.offset)}"
    return f"strided<[{', '.join(map(_extent, layout.strides))}]{offset}>"


_SPELLINGS: dict[type, Callable[[Any, Speller], str]] = {
    ir.IntegerType: lambda t, spell: f"{t.sign}i{t.width}",
    ir.IndexType: lambda t, spell: "index",
    ir.FloatType: lambda t, spell: t.name,
    ir.NoneType: lambda t, spell: "none",
    ir.ComplexType: lambda t, spell: f"complex<{spell(t.element)}>",
    ir.TupleType: lambda t, spell: f"tuple<{spell.each(t.types)}>",
    ir.FunctionType: lambda t, spell: f"({spell.each(t.inputs)}) -> {spell.result_types(t.results)}",
    ir.VectorType: lambda t, spell: _container("vector", t, spell),
    ir.TensorType: lambda t, spell: _container("tensor", t, spell, t.encoding and spell(t.encoding)),
    ir.UnrankedTensorType: lambda t, spell: _container("tensor", t, spell),
    ir.MemRefType: lambda t, spell: _container(
        "memref", t, spell, t.layout and spell(t.layout), t.space and spell.terse(t.space)
    ),
    ir.UnrankedMemRefType: lambda t, spell: _container("memref", t, spell, t.space and spell.terse(t.space)),
    ir.OpaqueType: lambda t, spell: f"!{t.text}",
    ir.OpaqueAttr: lambda a, spell: _typed(f"#{a.text}", a.type, spell),
    ir.EnumAttr: lambda a, spell: _dialect_form(a.mnemonic, a.text),
    ir.UnitAttr: lambda a, spell: "unit",
    ir.IntegerAttr: _integer,
    ir.FloatAttr: lambda a, spell: f"{spell_scalar(a.bits, a.type)} : {a.type.name}",
    ir.StringAttr: lambda a, spell: _typed(quote(a.value), a.type, spell),
    ir.SymbolRefAttr: lambda a, spell: "::".join(f"@{word_or_string(name)}" for name in (a.root, *a.nested)),
    ir.ArrayAttr: lambda a, spell: f"[{', '.join([spell.terse(element) for element in a.elements])}]",
    ir.DenseArrayAttr: _dense_array,
    ir.DictionaryAttr: _dictionary,
    ir.DistinctAttr: lambda a, spell: spell.distinct(a),
    ir.StridedLayout: _strided,
    ir.AffineMap: lambda a, spell: spell_map(a),
    ir.AffineSet: lambda a, spell: spell_set(a),
}
