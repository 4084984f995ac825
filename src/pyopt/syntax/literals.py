"""The bits that a numeric literal stands for in a given type."""

from __future__ import annotations

import re

from pyopt.ir import I1, Error, FloatType, IndexType, IntegerType

_FLOAT = re.compile(r"-?\d+\.\d*(?:[eE][-+]?\d+)?", re.ASCII)
_INTEGER = re.compile(r"-?(?:(0x[0-9a-fA-F]+)|\d{1,4000})", re.ASCII)

is_float_literal = _FLOAT.fullmatch


def literal_bits(text: str, type: IntegerType | IndexType | FloatType) -> int:
    if isinstance(type, FloatType):
        return type.format.encode(float(text)) if is_float_literal(text) else _float_pattern(text, type)
    if text in ("true", "false") and type.width == 1:
        return int(text == "true")
    match = _INTEGER.fullmatch(text)
    if match is None:
        raise Error(f"'{text[:40]}' is not {'true, false or ' * (type is I1)}an integer, as {type} needs")
    value = int(text, 16 if match[1] else 10)
    sign = type.sign if isinstance(type, IntegerType) else "s"
    span = 1 << type.width
    if not (0 if sign == "u" else -(span // 2)) <= value < (max(span // 2, 1) if sign == "s" else span):
        raise Error(f"{text[:40]} does not fit in {type}")
    return value % span


def _float_pattern(text: str, type: FloatType) -> int:
    match = _INTEGER.fullmatch(text)
    if match is None:
        raise Error(f"'{text[:40]}' is not a number, as {type} needs")
    if not match[1]:
        raise Error(f"{type} needs a literal with a point, such as {text[:40]}.0")
    if text.startswith("-") or int(text, 16) >> type.width:
        raise Error(f"{text[:40]} is not a pattern of {type.width} bits, as {type} needs")
    return int(text, 16)
