"""The terminals and actions of `types.lark`."""

from __future__ import annotations

import re
from typing import Any

from pyopt import ir
from pyopt.ir.builtin.floats import FLOAT_FORMATS
from pyopt.syntax import tokens
from pyopt.syntax.parsing.lalr.automaton import action, automaton_for, terminal
from pyopt.syntax.parsing.reader import Reader

_SCALARS: dict[str, ir.Type] = {"index": ir.INDEX, "none": ir.NoneType()} | {n: ir.FloatType(n) for n in FLOAT_FORMATS}
_SCALAR_STARTS: tuple[str | int, ...] = (*_SCALARS, tokens.INTEGER_TYPE)
TYPE_STARTS = (*_SCALAR_STARTS, "(", "complex", "tuple", "vector", "tensor", "memref", tokens.BANG)


def balanced(opening: str, closing: str, depth: int = 4) -> str:
    """A pattern for bracketed text. It need only be right for most: other text merely misses the cache."""
    nested = f"|{balanced(opening, closing, depth - 1)}" if depth else ""
    return rf'\{opening}(?:[^\{opening}\{closing}"\-]++|->?|{tokens.QUOTED}{nested})*+\{closing}'


_TYPE_EXTENT = re.compile(rf"!?[\w.]++{balanced('<', '>')}|![\w.]++(?![\w$\-<])")
_DIMENSION = re.compile(rf"(\d+|[?*]|\[){tokens.SPACE}(x?){tokens.SPACE}", re.ASCII)
_UNRANKED = ["*"]
_SPACES = (ir.IntegerAttr, ir.StringAttr, ir.DictionaryAttr, ir.EnumAttr, ir.DialectAttribute, ir.OpaqueAttr)


@terminal("TYPE", "a type", *TYPE_STARTS)
def read_type(reader: Reader) -> ir.Type:
    if reader.text in _SCALARS:
        return _SCALARS[reader.take()]
    return reader.run_nested(automaton_for("type"), _TYPE_EXTENT)  # type: ignore[no-any-return]


@terminal("SCALAR_TYPE", "a type", *_SCALAR_STARTS)
def _read_scalar_type(reader: Reader) -> ir.Type:
    text = reader.take()
    if text not in _SCALARS:
        sign, _, width = text.partition("i")
        _SCALARS[text] = ir.IntegerType(_decimal(width), sign)  # type: ignore[arg-type]
    return _SCALARS[text]


@terminal("DIMENSIONS", "a shape", tokens.INTEGER, "?", "*", "[")
def _read_dimensions(reader: Reader) -> list[Any]:
    """`4x?x`, which ordinary tokens would split wrongly."""
    sizes: list[Any] = []
    offset = reader.offset
    while match := _DIMENSION.match(reader.source.text, offset):
        if match[1] == "[":
            raise reader.error("scalable vectors are not supported", offset)
        if not match[2]:
            raise reader.error("expected 'x' after a size", match.end(1))
        sizes.append(_decimal(match[1]) if match[1].isdigit() else None if match[1] == "?" else "*")
        offset = match.end()
    if "*" in sizes and sizes != _UNRANKED:
        raise reader.error("'*' stands for a whole shape, and cannot be mixed with sizes")
    reader.seek(offset)
    return sizes


def _decimal(digits: str) -> int:
    """Exact for any number that a type may hold, and too large for one otherwise."""
    return int(digits.lstrip("0")[:30] or "0")


@action
def _function_type(reader: Reader, inputs: list[ir.Type], results: list[ir.Type]) -> ir.Type:
    return ir.FunctionType(tuple(inputs), tuple(results))


@action
def _complex_type(reader: Reader, element: ir.Type) -> ir.Type:
    return ir.ComplexType(element)


@action
def _tuple_type(reader: Reader, types: list[ir.Type]) -> ir.Type:
    return ir.TupleType(tuple(types))


@action
def _vector_type(reader: Reader, sizes: list[Any] | None, element: ir.Type) -> ir.Type:
    if sizes == _UNRANKED:
        raise ir.Error("a vector must have a rank")
    return ir.VectorType(tuple(sizes or ()), element)


@action
def _tensor_type(reader: Reader, sizes: list[Any] | None, element: ir.Type, encoding: ir.Attribute | None) -> ir.Type:
    if sizes != _UNRANKED:
        return ir.TensorType(tuple(sizes or ()), element, encoding)
    if encoding is not None:
        raise ir.Error("an unranked tensor cannot have an encoding")
    return ir.UnrankedTensorType(element)


@action
def _memref_type(reader: Reader, sizes: list[Any] | None, element: ir.Type, extras: list[Any] | None) -> ir.Type:
    layouts = (ir.StridedLayout, ir.AffineMap)
    rest = extras or []
    layout = rest.pop(0) if rest and isinstance(rest[0], layouts) else None
    space = rest.pop(0) if rest else None
    if rest or isinstance(space, layouts):
        raise ir.Error("a memref takes at most one layout, then at most one memory space")
    if space is not None and not isinstance(space, _SPACES):
        raise ir.Error(f"a memory space is an integer, a string, a dictionary or a dialect's attribute, not {space}")
    if sizes != _UNRANKED:
        return ir.MemRefType(tuple(sizes or ()), element, layout, space)
    if layout is not None:
        raise ir.Error("an unranked memref cannot have a layout")
    return ir.UnrankedMemRefType(element, space)
