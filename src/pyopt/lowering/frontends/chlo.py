"""The lowerings of `chlo`."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import chlo
from pyopt.lowering.frontends.common.combining import sort
from pyopt.lowering.frontends.common.numbers import comparison, convert, total_order
from pyopt.lowering.frontends.driver import lowers
from pyopt.lowering.frontends.stablehlo.elementwise import by_name
from pyopt.rewrite.emit.arithmetic import sizes_of
from pyopt.rewrite.emit.structured import generate
from pyopt.rewrite.emit.tensors import Tensor, slice_along

lowers(chlo.Unary, chlo.Binary)(by_name)


@lowers(chlo.TopK)
def _top_k(op: chlo.TopK) -> list[Tensor]:
    last, indices = op.operand.type.rank - 1, generate(sizes_of(op.operand), lambda *at: convert(at[-1], ir.I32))
    ordered = sort(
        lambda *pair: comparison("GT", *(total_order(each[0]) for each in pair)), [op.operand, indices], last
    )
    return [slice_along(each, last, 0, op.k) for each in ordered]
