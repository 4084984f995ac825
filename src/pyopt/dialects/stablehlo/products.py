"""Products, convolutions, transforms and linear algebra."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from pyopt import ir
from pyopt.dialects.common.inference import Inferred, Tensor, other_dims, real_part, tensor_of
from pyopt.dialects.common.windows import Convolution as ConvolutionShape
from pyopt.dialects.stablehlo.attributes import (
    BOOLEAN,
    DIMS,
    DOT_ALGORITHM,
    FFT_TYPE,
    INTEGER,
    LAYOUT_RULES,
    LAYOUTS,
    PADDING,
    PRECISIONS,
    TRANSPOSE,
    ConvDimensions,
    DotDimensions,
)
from pyopt.dialects.stablehlo.reductions import windows_of
from pyopt.dialects.stablehlo.syntax import FUNCTIONAL, Types
from pyopt.ir import Operand, OptionalProperty, Property, Result, Shape, kinds
from pyopt.ir.traits import Reassociable
from pyopt.syntax import Directive, Draft, Printer

_Inexact = tensor_of("fc")


class Product(Inferred, traits=[Reassociable]):
    """The operands are converted to the result's element type, or to f32 if that is a narrower float."""

    lhs = Operand(Tensor)
    rhs = Operand(Tensor)
    result = Result(Tensor)
    precision_config = OptionalProperty(PRECISIONS)
    alike = ""


class _Options(Directive):
    """`, precision = [DEFAULT, HIGH], algorithm = <...>`."""

    rule = '("," option)*\noption: "precision" "=" "[" items{WORD} "]" | "algorithm" "=" BRACKETED'
    covers = ("precision_config", "algorithm")

    def parse(self, draft: Draft, *children: list[str] | str) -> None:
        draft.fields.update(("algorithm" if isinstance(each, str) else "precision_config", each) for each in children)

    def print(self, printer: Printer, op: Contraction) -> str:
        precision = f", precision = [{', '.join(op.precision_config)}]" if op.precision_config else ""
        return precision + (f", algorithm = {op.algorithm}" if op.algorithm else "")


class Contraction(Product):
    """The result has the batch dimensions, and then the free ones of `lhs` and of `rhs`."""

    algorithm = OptionalProperty(DOT_ALGORITHM)
    _options = _Options()

    if TYPE_CHECKING:

        @property
        def dimension_numbers(self) -> DotDimensions: ...

    def infer(self, lhs: Shape, rhs: Shape) -> Shape:
        left_batch, right_batch, left_sum, right_sum = self.dimension_numbers.values()
        self.check_dims(left_batch + left_sum, len(lhs))
        self.check_dims(right_batch + right_sum, len(rhs))
        self.joined(tuple(lhs[dim] for dim in left_sum), tuple(rhs[dim] for dim in right_sum))
        batch = self.joined(tuple(lhs[dim] for dim in left_batch), tuple(rhs[dim] for dim in right_batch))
        rows = (lhs[dim] for dim in other_dims(len(lhs), left_batch, left_sum))
        return *batch, *rows, *(rhs[dim] for dim in other_dims(len(rhs), right_batch, right_sum))


class _DotDimensions(Directive):
    rule = '["batching_dims" "=" pair ","] "contracting_dims" "=" pair\npair: integer_list "x" integer_list'
    covers = ("dot_dimension_numbers",)

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["dimension_numbers"] = DotDimensions(*(children[0] or ((), ())), *children[1])

    def print(self, printer: Printer, op: DotGeneral) -> str:
        dims = list(map(list, op.dimension_numbers.values()))
        batching = f"batching_dims = {dims[0]} x {dims[1]}, " if dims[0] else ""
        return f"{batching}contracting_dims = {dims[2]} x {dims[3]}"


class DotGeneral(Contraction, name="stablehlo.dot_general"):
    dimension_numbers = Property(kinds.Attr("a #stablehlo.dot", DotDimensions), key="dot_dimension_numbers")
    _dimensions = _DotDimensions()
    format = f"$lhs `,` $rhs `,` $_dimensions `` $_options {FUNCTIONAL}"


class Dot(Contraction, name="stablehlo.dot"):
    """Of vectors and matrices."""

    format = f"$lhs `,` $rhs `` $_options {FUNCTIONAL}"

    @property
    def dimension_numbers(self) -> DotDimensions:
        return DotDimensions((), (), (self.lhs.type.rank - 1,), (0,))


class Convolving(Product):
    dimension_numbers = Property(kinds.Attr("a #stablehlo.conv", ConvDimensions))
    feature_group_count = Property(INTEGER)
    batch_group_count = Property(INTEGER)
    window_strides = OptionalProperty(DIMS)
    lhs_dilation = OptionalProperty(DIMS)
    rhs_dilation = OptionalProperty(DIMS)
    window_reversal = OptionalProperty(kinds.IntegerArray(ir.I1))

    def convolution(self, padding: Sequence[tuple[Any, Any]] | None) -> ConvolutionShape:
        layouts, rest = self.dimension_numbers.layouts, (self.lhs_dilation, self.rhs_dilation, self.window_reversal)
        windows = windows_of(self, len(layouts[0]) - 2, self.window_strides, padding, *rest)
        return ConvolutionShape(layouts, windows, self.feature_group_count, self.batch_group_count)


class _Layouts(Directive):
    rule = LAYOUTS + LAYOUT_RULES
    covers = ("dimension_numbers",)

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["dimension_numbers"] = ConvDimensions.parse(*children)

    def print(self, printer: Printer, op: Convolution) -> str:
        return op.dimension_numbers.print(printer.spell)[1:-1]


_WINDOW_FIELDS = {
    "stride": "window_strides",
    "pad": "padding",
    "lhs_dilate": "lhs_dilation",
    "rhs_dilate": "rhs_dilation",
    "reverse": "window_reversal",
}


class _Window(Directive):
    """`{stride = [2, 2], pad = [[0, 1], [0, 1]], reverse = [false, true]}`."""

    rule = """
        "{" items{setting} "}"
        setting: steps "=" integer_list
               | word{"pad"} "=" "[" items{amounts} "]"
               | word{"reverse"} "=" "[" items{truth} "]"
        !steps: "stride" | "lhs_dilate" | "rhs_dilate"
        amounts: "[" integer "," integer "]"
        truth: word{"true"} | word{"false"} | INTEGER
    """
    covers = tuple(_WINDOW_FIELDS.values())

    def parse(self, draft: Draft, *children: Any) -> None:
        for key, values in children[0]:
            draft.fields[_WINDOW_FIELDS[key]] = [each in ("true", 1) for each in values] if key == "reverse" else values

    def print(self, printer: Printer, op: Convolution) -> str:
        stated = {key: each for key, field in _WINDOW_FIELDS.items() if (each := getattr(op, field)) is not None}
        if "reverse" in stated:
            stated["reverse"] = list(map(bool, stated["reverse"]))
        return f"{{{', '.join(f'{key} = {json.dumps(values)}' for key, values in stated.items())}}}"


class Convolution(Convolving, name="stablehlo.convolution"):
    padding = OptionalProperty(PADDING)
    _layouts, _window = _Layouts(), _Window()
    format = f"`(` $lhs `,` $rhs `)` `dim_numbers` `=` $_layouts `,` `window` `=` $_window {FUNCTIONAL}"

    def infer(self, lhs: Shape, rhs: Shape) -> Shape:
        return self.convolution(self.padding).result_shape(self, lhs, rhs)


class DynamicConv(Convolving, name="stablehlo.dynamic_conv"):
    padding = Operand(tensor_of("iu"))

    def infer(self, lhs: Shape, rhs: Shape, padding: Shape) -> Shape:
        self.joined(padding, (len(lhs) - 2, 2))
        return self.convolution([(None, None)] * (len(lhs) - 2)).result_shape(self, lhs, rhs)


class Fft(Inferred, name="stablehlo.fft", traits=[Reassociable]):
    """Along the last dimensions, whose sizes are `length`. Of a real signal's spectrum, only one half is kept."""

    operand = Operand(_Inexact)
    result = Result(_Inexact)
    fft_type = Property(FFT_TYPE)
    length = Property(DIMS, key="fft_length")
    format = f"$operand `,` `type` `=` $fft_type `,` `length` `=` $length {FUNCTIONAL}"
    alike = ""

    def infer(self, operand: Shape) -> Shape:
        whole = ir.ComplexType(part := real_part(self.operand.type.element))
        elements = {"RFFT": (part, whole), "IRFFT": (whole, part)}.get(self.fft_type, (whole, whole))
        self.require(
            (self.operand.type.element, self.result.type.element) == elements, "must turn {} into {}".format(*elements)
        )
        self.require(
            0 < len(self.length) <= len(operand) and min(self.length) >= 0,
            f"cannot have the lengths {list(self.length)}",
        )
        full = (*operand[: -len(self.length)], *self.length)
        half = (*full[:-1], self.length[-1] and self.length[-1] // 2 + 1)
        self.joined(operand, half if self.fft_type == "IRFFT" else full)
        return half if self.fft_type == "RFFT" else full


class TriangularSystem(NamedTuple):
    """`a x = b`, or `x a = b`, where `transpose` is applied to `a` and only one of its triangles is read."""

    left_side: bool
    lower: bool
    unit_diagonal: bool
    transpose: str

    def solution_shape(self, op: Inferred, a: Shape, b: Shape) -> Shape:
        op.require(len(b) >= 2, "needs matrices")
        size = b[-2 if self.left_side else -1]
        op.joined(square_shape(op, a), (*b[:-2], size, size))
        return b


def square_shape(op: Inferred, shape: Shape) -> Shape:
    op.require(len(shape) >= 2, "needs matrices")
    return *shape[:-2], *[op.same_size("both sides of a matrix", *shape[-2:])] * 2


class TriangularSolve(Inferred, name="stablehlo.triangular_solve", traits=[Reassociable]):
    a = Operand(_Inexact)
    b = Operand(_Inexact)
    result = Result(_Inexact)
    left_side = Property(BOOLEAN)
    lower = Property(BOOLEAN)
    unit_diagonal = Property(BOOLEAN)
    transpose_a = Property(TRANSPOSE)

    @property
    def system(self) -> TriangularSystem:
        return TriangularSystem(self.left_side, self.lower, self.unit_diagonal, self.transpose_a)

    def infer(self, a: Shape, b: Shape) -> Shape:
        return self.system.solution_shape(self, a, b)


class Cholesky(Inferred, name="stablehlo.cholesky", traits=[Reassociable]):
    """The other triangle of the result is zero. A matrix that is not positive definite gives NaNs."""

    a = Operand(_Inexact)
    result = Result(_Inexact)
    lower = Property(BOOLEAN, default=False, stored=False)
    _types = Types()
    format = "$a (`,` `lower` `=` $lower^)? attr-dict `:` $_types"

    def infer(self, a: Shape) -> Shape:
        return square_shape(self, a)


class BatchNorm(Inferred, traits=[Reassociable]):
    """Each operand or result is as large as the first operand, or has one element for each feature."""

    arguments = ir.Operands(tensor_of("f"))
    outputs = ir.Results(tensor_of("f"))
    epsilon = Property(kinds.Attr("a float", ir.FloatAttr))
    feature_index = Property(INTEGER)
    signature: ClassVar[tuple[str, str]]
    """Of the operands and of the results: "x" for a whole tensor, and "f" for one of features."""

    def infer(self, *shapes: Shape) -> list[Shape]:
        self.check_length(len(self.signature[0]), operands=shapes)
        self.check_dims([self.feature_index], len(shapes[0]))
        wanted = {"x": shapes[0], "f": (shapes[0][self.feature_index],)}
        for letter, shape in zip(self.signature[0], shapes, strict=True):
            self.joined(wanted[letter], shape)
        return [wanted[letter] for letter in self.signature[1]]


# fmt: off
# ruff: noqa: E701
class BatchNormInference(BatchNorm, name="stablehlo.batch_norm_inference"): signature = "xffff", "x"
class BatchNormTraining(BatchNorm, name="stablehlo.batch_norm_training"): signature = "xff", "xff"
class BatchNormGrad(BatchNorm, name="stablehlo.batch_norm_grad"): signature = "xfffx", "xff"
# fmt: on
