"""Reads shaped constants. Their literals can be very long, so they bypass the grammar."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Sequence
from contextlib import suppress

from pyopt import ir
from pyopt.ir.builtin.elements import scalar_part
from pyopt.syntax import tokens
from pyopt.syntax.parsing.builtin.literals import check_element_width, is_float_literal, literal_bits
from pyopt.syntax.parsing.lalr.automaton import action, terminal
from pyopt.syntax.parsing.lexemes import Name
from pyopt.syntax.parsing.reader import Reader
from pyopt.syntax.resources import unhex

_LITERAL = re.compile(rf'<((?:[^>"/]++|{tokens.QUOTED}|//[^\n]*+)*+)>')
_HEX_START = re.compile(r'<\s*"0x')
_HEX_END = re.compile(r'"\s*>')
_COMMENT = re.compile(rf"({tokens.QUOTED})|//[^\n]*")
_SCALAR = re.compile(rf'{tokens.QUOTED}|[^\s\[\](),"]+')
_SPARSE_PARTS = re.compile(r"(\[\s*\[[^\"]*?\]\s*\]|\[[^\[\]]*\]|[^,]*)\s*,\s*(.*)", re.DOTALL)
_STRUCT_CODES: dict[ir.Type, str] = {ir.F16: "e", ir.F32: "f", ir.F64: "d"}
_NUMERIC = (ir.IntegerType, ir.IndexType, ir.FloatType, ir.ComplexType)


@terminal("ELEMENTS", "'<'", "<")
def _read_elements(reader: Reader) -> str | slice:
    """The text within the brackets; for a hex string, which may be too long to copy, where it lies."""
    source = reader.source.text
    opening = _HEX_START.match(source, reader.offset)
    if opening and (closing := _HEX_END.match(source, source.find('"', opening.end()))):
        reader.seek(closing.end())
        return slice(opening.end() - len('"0x'), closing.start() + 1)
    match = _LITERAL.match(source, reader.offset)
    if match is None:
        raise reader.error("this '<' is never closed")
    reader.seek(match.end())
    text = match[1]
    return (_COMMENT.sub(r"\1", text) if "//" in text else text).strip()


@action
def _dense_elements(reader: Reader, literal: str | slice, type: ir.Type) -> ir.DenseElementsAttr | ir.DenseStringsAttr:
    shaped = _static(type)
    text, span = (literal, slice(0, len(literal))) if isinstance(literal, str) else (reader.source.text, literal)
    if isinstance(shaped.element, _NUMERIC):
        check_element_width(scalar_part(shaped.element))
        if text.startswith('"', span.start):
            if not text.startswith('"0x', span.start):
                raise ir.Error(f'a string for elements of type {shaped.element} must be hex, starting with "0x"')
            return ir.DenseElementsAttr(shaped, _unpack_bits(unhex(text, span.start + 3, span.stop - 1), shaped))
    text = text[span]
    scalars = _SCALAR.findall(text)
    _check_nesting(text, shaped)
    if isinstance(shaped.element, _NUMERIC):
        return ir.DenseElementsAttr(shaped, _pack(scalars, scalar_part(shaped.element)))
    if not all(scalar.startswith('"') for scalar in scalars):
        raise ir.Error(f"elements of type {shaped.element} must be strings")
    return ir.DenseStringsAttr(shaped, tuple(map(tokens.unquote, scalars)))


@action
def _sparse_elements(reader: Reader, text: str | slice, type: ir.Type) -> ir.Attribute:
    shaped = _static(type)
    parts = _SPARSE_PARTS.fullmatch(text or ",") if isinstance(text, str) else None
    if parts is None:
        raise ir.Error("expected sparse<indices, values>")
    numbers = len(_SCALAR.findall(parts[1]))
    count = numbers // max(shaped.rank, 1) if "[" in parts[1] else numbers
    flat = shaped.rank == 1 and parts[1].count("[") == 1
    indices = _dense_elements(reader, parts[1], ir.TensorType((count,) if flat else (count, shaped.rank), ir.I64))
    assert isinstance(indices, ir.DenseElementsAttr)
    if any(
        index >= shaped.static_shape[at % shaped.rank] for at, index in enumerate(indices.words() * bool(shaped.rank))
    ):
        raise ir.Error(f"an index of this sparse constant is outside {shaped}")
    values = _dense_elements(reader, parts[2], ir.TensorType((count,), shaped.element))
    return ir.SparseElementsAttr(shaped, indices, values)


@action
def _dense_resource(reader: Reader, key: Name, type: ir.Type) -> ir.Attribute:
    if not isinstance(type, ir.ShapedType):
        raise ir.Error(f"dense_resource needs a shaped type, not {type}")
    return ir.DenseResourceAttr(type, reader.resources.setdefault(key.text, ir.Resource(key.text)))


def _static(type: ir.Type) -> ir.ShapedType:
    if not isinstance(type, ir.ShapedType) or type.dynamic_dims:
        raise ir.Error(f"a constant needs a type with a static shape, not {type}")
    return type


def _check_nesting(text: str, type: ir.ShapedType) -> None:
    """Compare the brackets and commas with those that the type calls for."""
    found = "".join(_SCALAR.sub("x", text).split())
    wanted = "(x,x)" if isinstance(type.element, ir.ComplexType) else "x"
    if found == wanted or (not found and type.size == 0):
        return
    shape = type.static_shape
    if 0 not in shape[:-1] and math.prod(filter(None, shape)) <= len(found):
        for size in reversed(shape):
            wanted = f"[{','.join([wanted] * size)}]"
    if found != wanted:
        raise ir.Error(f"these elements do not have the shape and kind of {type}")


def _pack(scalars: Sequence[str], type: ir.IntegerType | ir.IndexType | ir.FloatType) -> bytes:
    if type in _STRUCT_CODES and all(map(is_float_literal, scalars)):
        with suppress(OverflowError):  # which the exact path turns into infinity
            return struct.pack(f"<{len(scalars)}{_STRUCT_CODES[type]}", *map(float, scalars))
    size = max(1, (type.width + 7) // 8)
    words = {scalar: literal_bits(scalar, type).to_bytes(size, "little") for scalar in dict.fromkeys(scalars)}
    return b"".join(map(words.__getitem__, scalars))


def _unpack_bits(data: bytes, type: ir.ShapedType) -> bytes:
    """Hex form packs eight `i1` to a byte."""
    count = type.size or 0
    if not isinstance(type.element, ir.IntegerType) or type.element.width != 1:
        return data
    if data in (b"\x00", b"\xff"):
        return bytes([data[0] & 1])
    if len(data) != (count + 7) // 8:
        raise ir.Error(f"{type} takes {(count + 7) // 8} bytes in hex form, not {len(data)}")
    digits = f"{int.from_bytes(data, 'little'):0{count}b}".encode()
    return digits[::-1][:count].translate(bytes.maketrans(b"01", b"\0\1"))
