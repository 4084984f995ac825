"""The `chlo` dialect: the functions that JAX uses beside those of `stablehlo`."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.common.addressing import check_slice_sizes
from pyopt.dialects.common.inference import Inferred, Tensor, tensor_of
from pyopt.dialects.stablehlo import elementwise
from pyopt.ir import Operand, Property, Result, Shape, kinds
from pyopt.ir.constraints import RankedTensor, exactly
from pyopt.ir.traits import Approximate, CorrectlyRounded


class Unary(elementwise.Unary):
    takes = "f"
    format = "$operand attr-dict `:` type($operand) `->` type($result)"


class Function(Unary, traits=[Approximate]):
    takes = "fc"


class Test(Unary):
    result = Result(tensor_of("b"))
    alike = ""


class Binary(elementwise.Binary):
    takes = "f"
    format = "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)"


class TopK(Inferred, name="chlo.top_k"):
    """The `k` greatest along the last dimension, by the total order of floats. Of equals, the first comes first."""

    operand = Operand(tensor_of("biuf"))
    k = Property(kinds.Integer())
    values = Result(Tensor, hint="values")
    indices = Result(RankedTensor.of(exactly(ir.I32)), hint="indices")
    alike = "operand values"
    format = (
        "`(` $operand `,` `k` `=` $k `)` attr-dict `:` type($operand) `->` `(` type($values) `,` type($indices) `)`"
    )

    def infer(self, operand: Shape) -> Shape:
        self.require(operand, "needs an operand of rank 1 or more")
        check_slice_sizes(self, operand, shape := (*operand[:-1], self.k))
        return shape


# fmt: off
# ruff: noqa: E701
class Acos(Function, name="chlo.acos"): ...
class Acosh(Function, name="chlo.acosh"): ...
class Asin(Function, name="chlo.asin"): ...
class Asinh(Function, name="chlo.asinh"): ...
class Atan(Function, name="chlo.atan"): ...
class Atanh(Function, name="chlo.atanh"): ...
class Cosh(Function, name="chlo.cosh"): ...
class Sinh(Function, name="chlo.sinh"): ...
class Tan(Function, name="chlo.tan"): ...
class BesselI1e(Function, name="chlo.bessel_i1e"): takes = "f"
class Digamma(Function, name="chlo.digamma"): takes = "f"
class Erf(Function, name="chlo.erf"): takes = "f"
class ErfInv(Function, name="chlo.erf_inv"): takes = "f"
class Erfc(Function, name="chlo.erfc"): takes = "f"
class Lgamma(Function, name="chlo.lgamma"): takes = "f"
class Conj(Unary, name="chlo.conj"): takes = "fc"
class Square(Unary, name="chlo.square", traits=[CorrectlyRounded]): takes = "iufc"
class IsInf(Test, name="chlo.is_inf"): ...
class IsNegInf(Test, name="chlo.is_neg_inf"): ...
class IsPosInf(Test, name="chlo.is_pos_inf"): ...
class Mulhi(Binary, name="chlo.mulhi"): takes = "iu"
class NextAfter(Binary, name="chlo.next_after"): ...
class Polygamma(Binary, name="chlo.polygamma", traits=[Approximate]): ...
class Zeta(Binary, name="chlo.zeta", traits=[Approximate]): ...
# fmt: on
