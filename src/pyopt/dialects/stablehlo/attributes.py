"""The attributes and the one type of `stablehlo`."""

from __future__ import annotations

from collections.abc import Sequence
from string import digits
from typing import Any

from pyopt import ir
from pyopt.dialects.common.inference import Dims, integers_of
from pyopt.ir import kinds
from pyopt.ir.diagnostics import did_you_mean

DIMS = kinds.IntegerArray()
INTEGER = kinds.Integer()
BOOLEAN = kinds.Boolean()
IGNORED = kinds.Kind[ir.Attribute]()
"""For a hint that changes no result here."""

DIRECTION = kinds.Enum("#stablehlo.comparison_direction", "EQ NE GE GT LE LT", bare=True)
COMPARISON_TYPE = kinds.Enum("#stablehlo.comparison_type", "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED", bare=True)
FFT_TYPE = kinds.Enum("#stablehlo.fft_type", "FFT IFFT RFFT IRFFT", bare=True)
PRECISIONS = kinds.ArrayOf(kinds.Enum("#stablehlo.precision", "DEFAULT HIGH HIGHEST", bare=True))
RNG_ALGORITHM = kinds.Enum("#stablehlo.rng_algorithm", "DEFAULT THREE_FRY PHILOX", bare=True)
TRANSPOSE = kinds.Enum("#stablehlo.transpose", "NO_TRANSPOSE TRANSPOSE ADJOINT", bare=True)
DOT_ALGORITHM = kinds.Verbatim("#stablehlo.dot_algorithm")
ACCURACY = kinds.Verbatim("#stablehlo.result_accuracy")
kinds.Verbatim("#stablehlo.output_operand_alias")


class TokenType(ir.DialectType, mnemonic="!stablehlo.token"):
    """Orders effects. It holds no data."""


class Record(ir.DialectAttribute):
    """`<dims = [0, 1], dim = 2>`, which leaves out each field that is empty or 0."""

    rule = '"<" items{field} ">"\nfield: WORD "=" (integer_list | integer)'

    @classmethod
    def parse(cls, *children: Any) -> ir.Attribute:
        for key, value in children[0]:
            if key not in cls._fields:
                raise ir.Error(f"{cls.mnemonic} has no field '{key}'{did_you_mean(key, cls._fields)}")
            if isinstance(value, int) != (is_number := isinstance(getattr(cls, key), int)):
                raise ir.Error(f"the field '{key}' of {cls.mnemonic} takes {'a number' if is_number else 'a list'}")
        return cls(**dict(children[0]))

    def values(self) -> list[Any]:
        return [getattr(self, key) for key in self._fields]

    def print(self, spell: ir.Spell) -> str:
        stated = [(key, value) for key, value in zip(self._fields, self.values(), strict=True) if value]
        return f"<{', '.join(f'{key} = {value if isinstance(value, int) else list(value)}' for key, value in stated)}>"


class GatherDimensions(Record, mnemonic="#stablehlo.gather"):
    offset_dims: Dims = ()
    collapsed_slice_dims: Dims = ()
    operand_batching_dims: Dims = ()
    start_indices_batching_dims: Dims = ()
    start_index_map: Dims = ()
    index_vector_dim: int = 0


class ScatterDimensions(Record, mnemonic="#stablehlo.scatter"):
    update_window_dims: Dims = ()
    inserted_window_dims: Dims = ()
    input_batching_dims: Dims = ()
    scatter_indices_batching_dims: Dims = ()
    scatter_dims_to_operand_dims: Dims = ()
    index_vector_dim: int = 0


class DotDimensions(Record, mnemonic="#stablehlo.dot"):
    lhs_batching_dimensions: Dims = ()
    rhs_batching_dimensions: Dims = ()
    lhs_contracting_dimensions: Dims = ()
    rhs_contracting_dimensions: Dims = ()


LAYOUTS = 'layout "x" layout "->" layout'
LAYOUT_RULES = '\nlayout: "[" list{label} "]"\nlabel: WORD | INTEGER'


class ConvDimensions(ir.DialectAttribute, mnemonic="#stablehlo.conv"):
    """`<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>`."""

    layouts: tuple[str, str, str]
    rule = f'"<" {LAYOUTS} ">"{LAYOUT_RULES}'

    @classmethod
    def parse(cls, *children: list[str | int]) -> ir.Attribute:
        for labels, named in zip(children, ("bf", "io", "bf"), strict=True):
            wanted = [*named, *digits[: len(children[0]) - 2]]
            if sorted(map(str, labels)) != sorted(wanted):
                raise ir.Error(f"a layout of this convolution needs each of {', '.join(wanted)} once")
        input, kernel, output = ("".join(map(str, labels)) for labels in children)
        return cls((input, kernel, output))

    def print(self, spell: ir.Spell) -> str:
        return "<[{}]x[{}]->[{}]>".format(*map(", ".join, self.layouts))


class _Padding(kinds.Kind[tuple[tuple[int, int], ...]]):
    description = "a tensor of i64 with a low and a high amount in each row"

    def accepts(self, attribute: ir.Attribute) -> bool:
        if not isinstance(attribute, ir.DenseElementsAttr):
            return False
        return attribute.type.shape[1:] == (2,) and attribute.type.element is ir.I64

    def encode(self, value: Sequence[tuple[int, int]]) -> ir.Attribute:
        amounts = [ir.IntegerAttr(amount, ir.I64) for pair in value for amount in pair]
        return ir.DenseElementsAttr.of(ir.TensorType((len(value), 2), ir.I64), amounts)

    def decode(self, attribute: ir.DenseElementsAttr) -> tuple[tuple[int, int], ...]:
        amounts = integers_of(attribute)
        return tuple(zip(amounts[::2], amounts[1::2], strict=True))


PADDING = _Padding()
