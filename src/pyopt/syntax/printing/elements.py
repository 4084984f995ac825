"""The elements of shaped constants as text."""

from __future__ import annotations

from pyopt.ir import ComplexType, DenseElementsAttr, DenseStringsAttr, FloatType, IndexType, IntegerType
from pyopt.ir.builtin.attributes import wrap_integer
from pyopt.ir.builtin.elements import scalar_part
from pyopt.syntax.printing.floats import spell_float
from pyopt.syntax.tokens import quote

_MOST_IN_DECIMAL = 100


def spell_scalar(bits: int, type: IntegerType | IndexType | FloatType) -> str:
    if isinstance(type, FloatType):
        return spell_float(bits, type.format)
    return ("true" if bits else "false") if type.width == 1 else str(wrap_integer(bits, type))


def hex_form(constant: DenseElementsAttr | DenseStringsAttr) -> bytes | None:
    """The bytes to write in hex, for a constant that is too long for a list."""
    if isinstance(constant, DenseStringsAttr) or constant.is_splat:
        return None
    return _packed(constant) if (constant.type.size or 0) > _MOST_IN_DECIMAL else None


def spell_elements(constant: DenseElementsAttr | DenseStringsAttr) -> str:
    """A splat's one element, or all of them in nested lists."""
    type = constant.type
    if isinstance(constant, DenseStringsAttr):
        items = list(map(quote, constant.values))
    else:
        part = scalar_part(type.element)
        items = [spell_scalar(word, part) for word in constant.words()]
        if isinstance(type.element, ComplexType):
            items = [f"({real},{imaginary})" for real, imaginary in zip(items[::2], items[1::2], strict=True)]
    if len(items) > 1:
        for size in reversed(type.static_shape):
            items = [f"[{', '.join(items[at : at + size])}]" for at in range(0, len(items), size)]
    return "".join(items)


def _packed(constant: DenseElementsAttr) -> bytes:
    """Hex form packs eight `i1` to a byte."""
    data, element = constant.data, constant.type.element
    if not isinstance(element, IntegerType) or element.width != 1:
        return data
    number = int(data[::-1].translate(bytes.maketrans(b"\0\1", b"01")), 2)
    return number.to_bytes((len(data) + 7) // 8, "little")
