"""Convolutions and pooling: the ops that slide a window over their first input. `einsum` explains the rows."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt import ir
from pyopt.dialects.linalg.einsum import Einsum, row_maps
from pyopt.ir import AffineMap, DenseElementsAttr, Property, kinds


class _Steps(kinds.Kind[tuple[int, ...]]):
    """`dense<2> : tensor<2xi64>`: a number for each axis of the window."""

    def __init__(self, axes: int) -> None:
        self._axes = axes
        self.description = f"a dense constant of shape {axes}xi64"

    def accepts(self, attribute: ir.Attribute) -> bool:
        return (
            isinstance(attribute, DenseElementsAttr)
            and attribute.type.shape == (self._axes,)
            and attribute.type.element is ir.I64
        )

    def encode(self, value: Iterable[int]) -> ir.Attribute:
        return DenseElementsAttr.of(ir.TensorType((self._axes,), ir.I64), map(ir.IntegerAttr, value))

    def decode(self, attribute: DenseElementsAttr) -> tuple[int, ...]:
        steps = tuple(ir.IntegerAttr(word).value for word in attribute.words())
        return steps * self._axes if attribute.is_splat else steps


def _steps(axes: int) -> Property[tuple[int, ...]]:
    return Property(_Steps(axes), default=(1,) * axes, stored=False)


class Windowed(Einsum):
    """A convolution or pooling that has strides and dilations, one for each axis of its window."""

    strides: Property[tuple[int, ...]]
    dilations: Property[tuple[int, ...]]

    @property
    def indexing_maps(self) -> tuple[AffineMap, ...]:
        return row_maps(self.row, self.strides, self.dilations)

    def verify(self) -> None:
        super().verify()
        if 0 in self.strides + self.dilations:
            steps = f"strides {list(self.strides)} and dilations {list(self.dilations)}"
            raise self.error(f"cannot step by zero, but has {steps}")


class _Window1(Windowed):
    strides, dilations = _steps(1), _steps(1)


class _Window2(Windowed):
    strides, dilations = _steps(2), _steps(2)


class _Window3(Windowed):
    strides, dilations = _steps(3), _steps(3)


# fmt: off
# ruff: noqa: E701
class Conv1D(Einsum, name="linalg.conv_1d"): row = "wx: W x -> w"
class Conv2D(Einsum, name="linalg.conv_2d"): row = "hwyx: HW yx -> hw"
class Conv3D(Einsum, name="linalg.conv_3d"): row = "dhwzyx: DHW zyx -> dhw"

class Conv1DNcwFcw(_Window1, name="linalg.conv_1d_ncw_fcw"):
    row = "nfwcx: ncW fcx -> nfw"
class Conv1DNwcWcf(_Window1, name="linalg.conv_1d_nwc_wcf"):
    row = "nwfxc: nWc xcf -> nwf"
class Conv2DNchwFchw(_Window2, name="linalg.conv_2d_nchw_fchw"):
    row = "nfhwcyx: ncHW fcyx -> nfhw"
class Conv2DNchwFchwQ(_Window2, name="linalg.conv_2d_nchw_fchw_q"):
    row = "nfhwcyx: ncHW fcyx - - -> nfhw"
class Conv2DNgchwFgchw(_Window2, name="linalg.conv_2d_ngchw_fgchw"):
    row = "ngfhwcyx: ngcHW fgcyx -> ngfhw"
class Conv2DNgchwGfchw(_Window2, name="linalg.conv_2d_ngchw_gfchw"):
    row = "ngfhwcyx: ngcHW gfcyx -> ngfhw"
class Conv2DNgchwGfchwQ(_Window2, name="linalg.conv_2d_ngchw_gfchw_q"):
    row = "ngfhwcyx: ngcHW gfcyx - - -> ngfhw"
class Conv2DNhwcFhwc(_Window2, name="linalg.conv_2d_nhwc_fhwc"):
    row = "nhwfyxc: nHWc fyxc -> nhwf"
class Conv2DNhwcFhwcQ(_Window2, name="linalg.conv_2d_nhwc_fhwc_q"):
    row = "nhwfyxc: nHWc fyxc - - -> nhwf"
class Conv2DNhwcHwcf(_Window2, name="linalg.conv_2d_nhwc_hwcf"):
    row = "nhwfyxc: nHWc yxcf -> nhwf"
class Conv2DNhwcHwcfQ(_Window2, name="linalg.conv_2d_nhwc_hwcf_q"):
    row = "nhwfyxc: nHWc yxcf - - -> nhwf"
class Conv2DNhwgcGfhwc(_Window2, name="linalg.conv_2d_nhwgc_gfhwc"):
    row = "nhwgfyxc: nHWgc gfyxc -> nhwgf"
class Conv2DNhwgcGfhwcQ(_Window2, name="linalg.conv_2d_nhwgc_gfhwc_q"):
    row = "nhwgfyxc: nHWgc gfyxc - - -> nhwgf"
class Conv3DNcdhwFcdhw(_Window3, name="linalg.conv_3d_ncdhw_fcdhw"):
    row = "nfdhwczyx: ncDHW fczyx -> nfdhw"
class Conv3DNdhwcDhwcf(_Window3, name="linalg.conv_3d_ndhwc_dhwcf"):
    row = "ndhwfzyxc: nDHWc zyxcf -> ndhwf"
class Conv3DNdhwcDhwcfQ(_Window3, name="linalg.conv_3d_ndhwc_dhwcf_q"):
    row = "ndhwfzyxc: nDHWc zyxcf - - -> ndhwf"

class DepthwiseConv1DNcwCw(_Window1, name="linalg.depthwise_conv_1d_ncw_cw"):
    row = "nwcx: ncW cx -> ncw"
class DepthwiseConv1DNwcWc(_Window1, name="linalg.depthwise_conv_1d_nwc_wc"):
    row = "nwcx: nWc xc -> nwc"
class DepthwiseConv1DNwcWcm(_Window1, name="linalg.depthwise_conv_1d_nwc_wcm"):
    row = "nwcmx: nWc xcm -> nwcm"
class DepthwiseConv2DNchwChw(_Window2, name="linalg.depthwise_conv_2d_nchw_chw"):
    row = "nhwcyx: ncHW cyx -> nchw"
class DepthwiseConv2DNhwcHwc(_Window2, name="linalg.depthwise_conv_2d_nhwc_hwc"):
    row = "nhwcyx: nHWc yxc -> nhwc"
class DepthwiseConv2DNhwcHwcQ(_Window2, name="linalg.depthwise_conv_2d_nhwc_hwc_q"):
    row = "nhwcyx: nHWc yxc - - -> nhwc"
class DepthwiseConv2DNhwcHwcm(_Window2, name="linalg.depthwise_conv_2d_nhwc_hwcm"):
    row = "nhwcmyx: nHWc yxcm -> nhwcm"
class DepthwiseConv2DNhwcHwcmQ(_Window2, name="linalg.depthwise_conv_2d_nhwc_hwcm_q"):
    row = "nhwcmyx: nHWc yxcm - - -> nhwcm"
class DepthwiseConv3DNcdhwCdhw(_Window3, name="linalg.depthwise_conv_3d_ncdhw_cdhw"):
    row = "ndhwzyxc: ncDHW czyx -> ncdhw"
class DepthwiseConv3DNdhwcDhwc(_Window3, name="linalg.depthwise_conv_3d_ndhwc_dhwc"):
    row = "ndhwzyxc: nDHWc zyxc -> ndhwc"
class DepthwiseConv3DNdhwcDhwcm(_Window3, name="linalg.depthwise_conv_3d_ndhwc_dhwcm"):
    row = "ndhwmzyxc: nDHWc zyxcm -> ndhwcm"

class PoolingNcwMax(_Window1, name="linalg.pooling_ncw_max"):
    row = "ncwx: ncW x -> ncw by max_signed"
class PoolingNcwSum(_Window1, name="linalg.pooling_ncw_sum"):
    row = "ncwx: ncW x -> ncw by add"
class PoolingNwcMax(_Window1, name="linalg.pooling_nwc_max"):
    row = "nwcx: nWc x -> nwc by max_signed"
class PoolingNwcMaxUnsigned(_Window1, name="linalg.pooling_nwc_max_unsigned"):
    row = "nwcx: nWc x -> nwc by max_unsigned"
class PoolingNwcMin(_Window1, name="linalg.pooling_nwc_min"):
    row = "nwcx: nWc x -> nwc by min_signed"
class PoolingNwcMinUnsigned(_Window1, name="linalg.pooling_nwc_min_unsigned"):
    row = "nwcx: nWc x -> nwc by min_unsigned"
class PoolingNwcSum(_Window1, name="linalg.pooling_nwc_sum"):
    row = "nwcx: nWc x -> nwc by add"
class PoolingNchwMax(_Window2, name="linalg.pooling_nchw_max"):
    row = "nchwyx: ncHW yx -> nchw by max_signed"
class PoolingNchwSum(_Window2, name="linalg.pooling_nchw_sum"):
    row = "nchwyx: ncHW yx -> nchw by add"
class PoolingNhwcMax(_Window2, name="linalg.pooling_nhwc_max"):
    row = "nhwcyx: nHWc yx -> nhwc by max_signed"
class PoolingNhwcMaxUnsigned(_Window2, name="linalg.pooling_nhwc_max_unsigned"):
    row = "nhwcyx: nHWc yx -> nhwc by max_unsigned"
class PoolingNhwcMin(_Window2, name="linalg.pooling_nhwc_min"):
    row = "nhwcyx: nHWc yx -> nhwc by min_signed"
class PoolingNhwcMinUnsigned(_Window2, name="linalg.pooling_nhwc_min_unsigned"):
    row = "nhwcyx: nHWc yx -> nhwc by min_unsigned"
class PoolingNhwcSum(_Window2, name="linalg.pooling_nhwc_sum"):
    row = "nhwcyx: nHWc yx -> nhwc by add"
class PoolingNdhwcMax(_Window3, name="linalg.pooling_ndhwc_max"):
    row = "ndhwczyx: nDHWc zyx -> ndhwc by max_signed"
class PoolingNdhwcMin(_Window3, name="linalg.pooling_ndhwc_min"):
    row = "ndhwczyx: nDHWc zyx -> ndhwc by min_signed"
class PoolingNdhwcSum(_Window3, name="linalg.pooling_ndhwc_sum"):
    row = "ndhwczyx: nDHWc zyx -> ndhwc by add"
# fmt: on
