"""Lowers `math` ops to calls of the C library."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import math
from pyopt.ir import Op, Value
from pyopt.lowering.llvm.driver import LLVMTarget
from pyopt.lowering.llvm.elementwise import by_lanes, resize, rowwise
from pyopt.lowering.llvm.functions.names import library_name, library_type, make_way_for_library
from pyopt.lowering.llvm.functions.pinned import pinned_ops
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.lowering.llvm.types import LLVMTypeConverter
from pyopt.manager import Pass
from pyopt.rewrite import Patterns, convert

_OPS = (
    math.AbsF, math.Acos, math.Acosh, math.Asin, math.Asinh, math.Atan, math.Atan2, math.Atanh, math.Cbrt, math.Ceil,
    math.Cos, math.Cosh, math.Erf, math.Erfc, math.Exp, math.Exp2, math.ExpM1, math.Floor, math.Fma, math.Log,
    math.Log10, math.Log1p, math.Log2, math.PowF, math.Round, math.RoundEven, math.Sin, math.Sinh, math.Sqrt, math.Tan,
    math.Tanh, math.Trunc,
)  # fmt: skip
_PATTERNS = Patterns()


class ConvertMathToLibm(Pass, name="convert-math-to-libm"):
    """Lower math ops to calls of the C library, even those that LLVM has an intrinsic for."""

    def run(self, op: ir.Op) -> None:
        make_way_for_library(op)
        target = LLVMTarget(["math"], (), pinned_ops(op))
        convert(op, target, _PATTERNS, LLVMTypeConverter.for_target_of(op), rewriter_class=LLVMRewriter)


@rowwise(*_OPS, table=_PATTERNS)
def call_libm(op: Op, rewriter: LLVMRewriter, *operands: Value) -> Value:
    type = ir.element_of(operands[0].type)
    name, wide = library_name(op), library_type(type)
    if (function := op.enclosing(ir.FunctionLike)) and function.sym_name == name:
        raise op.error(f"needs the C library's '{name}', which would make @{name} call itself; rename the function")

    def call(*scalars: Value) -> Value:
        (result,) = rewriter.call(name, [resize(scalar, wide) for scalar in scalars], wide)
        return resize(result, type)

    return by_lanes(operands, call)
