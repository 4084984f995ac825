"""The bits that a numeric literal stands for in a given type."""

from __future__ import annotations

import re

from pyopt.ir import I1, Error, FloatType, IndexType, IntegerType

MAX_DIGITS = 2500
"""Of an integer literal. Python converts at most 4300 decimal digits, which this many in hex stay below."""
MAX_ELEMENT_WIDTH = 8192

_FLOAT = re.compile(r"-?\d+\.\d*(?:[eE][-+]?\d+)?", re.ASCII)
_INTEGER = re.compile(r"-?(?:(0x[0-9a-fA-F]+)|\d+)", re.ASCII)

is_float_literal = _FLOAT.fullmatch


def literal_bits(text: str, type: IntegerType | IndexType | FloatType) -> int:
    if isinstance(type, FloatType):
        return type.format.encode(float(text)) if is_float_literal(text) else _float_pattern(text, type)
    if text in ("true", "false") and type.width == 1:
        return int(text == "true")
    match = _INTEGER.fullmatch(text)
    if match is None:
        raise Error(f"'{text[:40]}' is not {'true, false or ' * (type is I1)}an integer, as {type} needs")
    if len(text) > MAX_DIGITS:
        raise Error(f"an integer is limited to {MAX_DIGITS} digits")
    value = int(text, 16 if match[1] else 10)
    sign = type.sign if isinstance(type, IntegerType) else "s"
    span = 1 << type.width
    if not (0 if sign == "u" else -(span // 2)) <= value < (max(span // 2, 1) if sign == "s" else span):
        raise Error(f"{text[:40]} does not fit in {type}")
    return value % span


def check_element_width(type: IntegerType | IndexType | FloatType) -> None:
    """Each element of a list is stored in full, however short its literal."""
    if type.width > MAX_ELEMENT_WIDTH:
        raise Error(f"the elements of a constant are limited to {MAX_ELEMENT_WIDTH} bits, unlike {type}")


def _float_pattern(text: str, type: FloatType) -> int:
    match = _INTEGER.fullmatch(text)
    if match is None:
        raise Error(f"'{text[:40]}' is not a number, as {type} needs")
    if not match[1]:
        raise Error(f"{type} needs a literal with a point, such as {text[:40]}.0")
    if text.startswith("-") or int(text, 16) >> type.width:
        raise Error(f"{text[:40]} is not a pattern of {type.width} bits, as {type} needs")
    return int(text, 16)
