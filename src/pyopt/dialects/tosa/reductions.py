"""Reductions, products, convolutions and poolings. Images have the layout NHWC."""

from __future__ import annotations

from collections.abc import Sequence
from string import digits
from typing import Any, ClassVar

from pyopt.dialects.common.inference import Dims, number_kind, tensor_of, with_size
from pyopt.dialects.common.windows import Convolution, Window, windowed_shape
from pyopt.dialects.tosa.base import AXIS, BOOLEAN, TYPE, Number, Single, TosaOp, of_rank
from pyopt.dialects.tosa.elementwise import MindsNaN
from pyopt.ir import Operand, Property, Result, Shape, kinds
from pyopt.ir.traits import Reassociable

_DIMS = kinds.IntegerArray()


class Reduction(TosaOp):
    """The axis stays, with size 1."""

    input = Operand(tensor_of("iuf"))
    output = Result(Number)
    axis = Property(AXIS)

    def infer(self, input: Shape) -> Shape:
        self.check_dims([self.axis], len(input))
        return with_size(input, self.axis, 1)


class _Logical(Reduction):
    input = Operand(tensor_of("b"))


# fmt: off
class ReduceAll(_Logical, name="tosa.reduce_all"): ...
class ReduceAny(_Logical, name="tosa.reduce_any"): ...
class ReduceMax(Reduction, MindsNaN, name="tosa.reduce_max"): ...
class ReduceMin(Reduction, MindsNaN, name="tosa.reduce_min"): ...
class ReduceProduct(Reduction, name="tosa.reduce_product", traits=[Reassociable]): ...
class ReduceSum(Reduction, name="tosa.reduce_sum", traits=[Reassociable]): ...
# fmt: on


class ArgMax(TosaOp, MindsNaN, name="tosa.argmax"):
    """The first position of the greatest element. Unless NaNs are ignored, they are greatest."""

    input = Operand(tensor_of("iuf"))
    output = Result(tensor_of("i"))
    axis = Property(AXIS)
    alike = ""

    def infer(self, input: Shape) -> Shape:
        self.check_dims([self.axis], len(input))
        return input[: self.axis] + input[self.axis + 1 :]


class MatMul(TosaOp, name="tosa.matmul", traits=[Reassociable]):
    """A batch of products. Here and below, a zero point is subtracted first, and is 0 for floats."""

    a = Operand(of_rank(3))
    b = Operand(of_rank(3))
    a_zp = Operand(Single)
    b_zp = Operand(Single)
    output = Result(Number)
    alike = "a a_zp"

    def infer(self, a: Shape, b: Shape, *_: Shape) -> Shape:
        self.same_elements(self.b, self.b_zp)
        self.same_size("the terms of a sum", a[2], b[1])
        return self.same_size("the batch", a[0], b[0]), a[1], b[2]


class Convolving(TosaOp, traits=[Reassociable]):
    input = Operand(Number)
    weight = Operand(Number)
    bias = Operand(of_rank(1))
    input_zp = Operand(Single)
    weight_zp = Operand(Single)
    output = Result(Number)
    stride = Property(_DIMS)
    acc_type = Property(TYPE)
    local_bound = Property(BOOLEAN, default=False, stored=False)
    alike = "bias output"
    spatial_rank: ClassVar[int] = 2

    def windows(self, weight: Shape) -> list[Window]:
        raise NotImplementedError

    def kernel_shape(self, weight: Sequence[Any]) -> tuple[Any, ...]:
        """The shape in which `convolution` takes the weight."""
        return tuple(weight)

    def convolution(self, weight: Shape) -> Convolution:
        labels = digits[: self.spatial_rank]
        return Convolution((f"b{labels}f", f"o{labels}i", f"b{labels}f"), self.windows(weight))

    def infer(self, input: Shape, weight: Shape, bias: Shape, *_: Shape) -> Shape:
        self.same_elements(self.input, self.input_zp)
        self.same_elements(self.weight, self.weight_zp)
        self.check_length(self.spatial_rank + 2, weight=weight)
        self.check_length(self.spatial_rank, stride=self.stride)
        self.require(None not in self.weight.type.shape, "needs a weight with a static shape")
        self.require(number_kind(self.acc_type) == number_kind(self.output.type), f"cannot sum in {self.acc_type}")
        shape = self.convolution(weight).result_shape(self, input, self.kernel_shape(weight))
        self.same_size("the output channels", shape[-1], None if bias == (1,) else bias[0])
        return shape


class _Forward(Convolving):
    pad = Property(_DIMS)
    dilation = Property(_DIMS)

    def windows(self, weight: Shape) -> list[Window]:
        self.check_length(2 * self.spatial_rank, pad=self.pad)
        self.check_length(self.spatial_rank, dilation=self.dilation)
        columns = zip(self.stride, self.pad[::2], self.pad[1::2], self.dilation, strict=True)
        return [Window(stride, low, high, dilation=dilation) for stride, low, high, dilation in columns]


class Conv2D(_Forward, name="tosa.conv2d"): ...


class Conv3D(_Forward, name="tosa.conv3d"):
    spatial_rank = 3


class DepthwiseConv2D(_Forward, name="tosa.depthwise_conv2d"):
    """The weight has the layout HWCM, for M output channels from each of C."""

    def kernel_shape(self, weight: Sequence[Any]) -> tuple[Any, ...]:
        return weight[0], weight[1], 1, weight[2] * weight[3]

    def convolution(self, weight: Shape) -> Convolution:
        return Convolution(("b01f", "01io", "b01f"), self.windows(weight), feature_groups=weight[2] or 1)


class TransposeConv2D(Convolving, name="tosa.transpose_conv2d"):
    out_pad = Property(_DIMS)

    def windows(self, weight: Shape) -> list[Window]:
        """To spread each input over a window is to slide the reversed window over the spread inputs."""
        self.check_length(4, out_pad=self.out_pad)
        columns = zip(self.stride, self.out_pad[::2], self.out_pad[1::2], weight[1:3], strict=True)
        return [
            Window(1, (size or 0) - 1 + low, (size or 0) - 1 + high, stride, reverses=True)
            for stride, low, high, size in columns
        ]


class Pooling(TosaOp):
    """The padding takes no part."""

    input = Operand(of_rank(4, "iuf"))
    output = Result(Number)
    kernel = Property(_DIMS)
    stride = Property(_DIMS)
    pad = Property(_DIMS)

    @property
    def window_dimensions(self) -> Dims:
        return 1, *self.kernel, 1

    @property
    def windows(self) -> list[Window]:
        return [Window(), *map(Window, self.stride, self.pad[::2], self.pad[1::2]), Window()]

    def infer(self, input: Shape, *_: Shape) -> Shape:
        self.check_length(2, kernel=self.kernel, stride=self.stride)
        self.check_length(4, pad=self.pad)
        fits = all(0 <= amount < self.kernel[at // 2] for at, amount in enumerate(self.pad))
        self.require(fits, "needs padding that is less than its kernel, and not negative")
        return windowed_shape(self, input, self.window_dimensions, self.windows)


class MaxPool2D(Pooling, MindsNaN, name="tosa.max_pool2d"): ...


class AvgPool2D(Pooling, name="tosa.avg_pool2d", traits=[Reassociable]):
    input_zp = Operand(Single)
    output_zp = Operand(Single)
    acc_type = Property(TYPE)


class _Fourier(TosaOp, traits=[Reassociable]):
    """Over the last two dimensions, with the parts of complex numbers in separate tensors. An inverse is not scaled."""

    input_real = Operand(
        of_rank(3, "f").where("whose images have a static size", lambda type: None not in type.shape[1:])
    )
    output_real = Result(Number, hint="output_real")
    output_imag = Result(Number, hint="output_imag")
    local_bound = Property(BOOLEAN, default=False, stored=False)


class Fft2D(_Fourier, name="tosa.fft2d"):
    input_imag = Operand(Number)
    inverse = Property(BOOLEAN)


class Rfft2D(_Fourier, name="tosa.rfft2d"):
    def infer(self, input: Shape) -> Shape:
        return *input[:2], input[2] and input[2] // 2 + 1
