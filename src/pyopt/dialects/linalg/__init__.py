"""The `linalg` dialect: loop nests over tensors and memrefs, each held in one op. Passes see them as `Structured`."""

# ruff: noqa: F403, F405 - three modules are tables of ops, whose names `__all__` lists
from pyopt.dialects.linalg.contractions import *
from pyopt.dialects.linalg.elementwise import *
from pyopt.dialects.linalg.generic import Generic
from pyopt.dialects.linalg.loop_nest import IteratorType, operand_shape, scalar_type
from pyopt.dialects.linalg.named import Named
from pyopt.dialects.linalg.primitives import Broadcast, Map, Reduce, Transpose
from pyopt.dialects.linalg.relayout import Pack, Relayout, Unpack
from pyopt.dialects.linalg.softmax import Softmax
from pyopt.dialects.linalg.structured import Index, Structured, Yield
from pyopt.dialects.linalg.windows import *

__all__ = [
    "Abs", "Add", "BatchMatmul", "BatchMatvec", "BatchMmt4D", "BatchReduceMatmul", "BatchVecmat", "Broadcast", "Ceil",
    "Contract", "Contraction", "Conv1D", "Conv1DNcwFcw", "Conv1DNwcWcf", "Conv2D", "Conv2DNchwFchw", "Conv2DNchwFchwQ",
    "Conv2DNgchwFgchw", "Conv2DNgchwGfchw", "Conv2DNgchwGfchwQ", "Conv2DNhwcFhwc", "Conv2DNhwcFhwcQ", "Conv2DNhwcHwcf",
    "Conv2DNhwcHwcfQ", "Conv2DNhwgcGfhwc", "Conv2DNhwgcGfhwcQ", "Conv3D", "Conv3DNcdhwFcdhw", "Conv3DNdhwcDhwcf",
    "Conv3DNdhwcDhwcfQ", "Copy", "DepthwiseConv1DNcwCw", "DepthwiseConv1DNwcWc", "DepthwiseConv1DNwcWcm",
    "DepthwiseConv2DNchwChw", "DepthwiseConv2DNhwcHwc", "DepthwiseConv2DNhwcHwcQ", "DepthwiseConv2DNhwcHwcm",
    "DepthwiseConv2DNhwcHwcmQ", "DepthwiseConv3DNcdhwCdhw", "DepthwiseConv3DNdhwcDhwc", "DepthwiseConv3DNdhwcDhwcm",
    "Div", "DivUnsigned", "Dot", "Elementwise", "Erf", "Exp", "Fill", "Floor", "Generic", "Index", "IteratorType",
    "Log", "Map", "Matmul", "Matvec", "Max", "Min", "Mmt4D", "Mul", "Named", "NegF", "Pack", "PoolingNchwMax",
    "PoolingNchwSum", "PoolingNcwMax", "PoolingNcwSum", "PoolingNdhwcMax", "PoolingNdhwcMin", "PoolingNdhwcSum",
    "PoolingNhwcMax", "PoolingNhwcMaxUnsigned", "PoolingNhwcMin", "PoolingNhwcMinUnsigned", "PoolingNhwcSum",
    "PoolingNwcMax", "PoolingNwcMaxUnsigned", "PoolingNwcMin", "PoolingNwcMinUnsigned", "PoolingNwcSum", "PowF",
    "QuantizedBatchMatmul", "QuantizedMatmul", "Reciprocal", "Reduce", "Relayout", "Round", "Rsqrt", "Select",
    "Softmax", "Sqrt", "Square", "Structured", "Sub", "Tanh", "Transpose", "Unpack", "Vecmat", "Windowed", "Yield",
    "operand_shape", "scalar_type",
]  # fmt: skip
