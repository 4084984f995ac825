"""The terminals and actions of `attributes.lark`, other than shaped constants and locations."""

from __future__ import annotations

import re

from pyopt import ir
from pyopt.ir.builtin.attributes import wrap_integer
from pyopt.syntax import tokens
from pyopt.syntax.parsing.builtin.literals import check_element_width, is_float_literal, literal_bits
from pyopt.syntax.parsing.builtin.types import TYPE_STARTS, balanced
from pyopt.syntax.parsing.lalr.automaton import ACTIONS, action, automaton_for, terminal
from pyopt.syntax.parsing.lexemes import Name
from pyopt.syntax.parsing.reader import Reader

_KEYWORDS = "true false unit array dense sparse dense_resource strided affine_map affine_set distinct loc"
_STARTS = (*TYPE_STARTS, *_KEYWORDS.split(), "{", "[", "-")
_KINDS = (tokens.INTEGER, tokens.FLOAT, tokens.STRING, tokens.SYMBOL, tokens.HASH)
_EXTENT = re.compile(
    rf"{balanced('{', '}')}|{balanced('[', ']')}|(?:affine_map|array){balanced('<', '>')}"
    r"|-?\d[\w.+\-]*+ : (?:[if]\d+|index)(?![\w$.])"
)


@terminal("ATTRIBUTE", "an attribute", *_STARTS, *_KINDS)
@terminal("DICTIONARY", "an attribute dictionary", "{")
def _read_attribute(reader: Reader) -> ir.Attribute:
    return reader.run_nested(automaton_for("attribute"), _EXTENT)  # type: ignore[no-any-return]


ACTIONS.update(true=lambda reader: ir.TRUE, false=lambda reader: ir.FALSE, unit=lambda reader: ir.UNIT)


@action
def _number_attribute(reader: Reader, text: str, type: ir.Type | None) -> ir.Attribute:
    type = type or (ir.F64 if is_float_literal(text) else ir.I64)
    if isinstance(type, ir.FloatType):
        return ir.FloatAttr(literal_bits(text, type), type)
    if isinstance(type, ir.IntegerType | ir.IndexType):
        return ir.IntegerAttr(literal_bits(text, type), type)
    advice = f"; write dense<{text}> for a splat" if isinstance(type, ir.ShapedType) else ""
    raise ir.Error(f"a number cannot have the type {type}{advice}")


@action
def _string_attribute(reader: Reader, value: str, type: ir.Type | None) -> ir.Attribute:
    return ir.StringAttr(value, None if isinstance(type, ir.NoneType) else type)


@action
def _symbol_reference(reader: Reader, root: str, *nested: str) -> ir.Attribute:
    return ir.SymbolRefAttr(root, nested)


@action
def _array(reader: Reader, elements: list[ir.Attribute]) -> ir.Attribute:
    return ir.ArrayAttr(tuple(elements))


@action
def _dense_array(reader: Reader, element: ir.Type, literals: list[str] | None) -> ir.Attribute:
    if not isinstance(element, ir.IntegerType | ir.FloatType) or (element.width % 8 and element is not ir.I1):
        raise ir.Error(f"array<...> holds i1, or integers or floats of whole bytes, but not {element}")
    if element is ir.I1 and not {"true", "false"}.issuperset(literals or ()):
        raise ir.Error("array<i1> holds true and false, not numbers")
    check_element_width(element)
    words = [literal_bits(literal, element) for literal in literals or ()]
    if isinstance(element, ir.IntegerType):
        words = [wrap_integer(word, element) for word in words]
    return ir.DenseArrayAttr(element, tuple(words))


@action
def _dictionary(reader: Reader, pairs: list[tuple[Name, ir.Attribute | None]]) -> ir.Attribute:
    entries: dict[str, ir.Attribute] = {}
    for key, value in pairs:
        if key.text in entries or not key.text:
            raise reader.error(f"'{key.text}' is given twice" if key.text else "a name cannot be empty", key.offset)
        entries[key.text] = value or ir.UNIT
    return ir.DictionaryAttr.of(entries)


@action
def _strided_layout(reader: Reader, strides: list[int | str], offset: int | str | None) -> ir.Attribute:
    *steps, start = (None if isinstance(extent, str) else extent for extent in (*strides, offset or 0))
    if any(abs(extent or 0) >> 63 for extent in (*steps, start)):
        raise ir.Error("a stride or offset must fit in 64 bits")
    return ir.StridedLayout(tuple(steps), start)


@action
def _distinct(reader: Reader, number: int, value: ir.Attribute | None) -> ir.Attribute:
    known = reader.distinct.setdefault(number, ir.DistinctAttr(object(), value or ir.UNIT))
    if known.value is not (value or ir.UNIT):
        raise ir.Error(f"distinct[{number}] already stands for {known.value}")
    return known
