"""Has products of narrow numbers sum in f32, for which processors have their fastest multiply-add.

For f16 and bf16 that only rounds less often. For i8 it is exact, as long as the sum cannot pass 2^24. A product of i8
that `packing` lays out in pairs is faster still, and is left alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from pyopt import ir
from pyopt.dialects import arith, linalg
from pyopt.dialects.linalg.loop_nest import operand_shape
from pyopt.ir import Op, Value
from pyopt.lowering.cpu.options import Targeted
from pyopt.lowering.cpu.products.contractions import is_matrix_product
from pyopt.lowering.cpu.tensors.packing import is_packed_in_pairs
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import Emitter, lower
from pyopt.rewrite.emit.arithmetic import constant, emit, sizes_of
from pyopt.rewrite.emit.structured import elementwise, generic
from pyopt.rewrite.emit.tensors import as_shape, filled
from pyopt.transforms.linalg.matching.contractions import Factor, factors_in_order, factors_of, infer_contraction_dims
from pyopt.transforms.linalg.matching.regular import is_plain

_TO_FLOAT: dict[type[Op], tuple[type[Op], int]] = {arith.ExtSI: (arith.SIToFP, 128), arith.ExtUI: (arith.UIToFP, 255)}
"""For the cast of an i8: the one to use instead, and the largest magnitude that it gives."""
_PATTERNS = Patterns()


class LinalgWidenSums(Targeted, name="linalg-widen-sums"):
    """Have matrix products on tensors of f16, bf16 or i8 sum in f32."""

    changes_rounding = True

    def run(self, op: Op) -> None:
        if self.reassociate and (target := self.tune(op)).has_fma:
            lower(op, _PATTERNS, [each for each in op.walk(linalg.Structured) if not is_packed_in_pairs(each, target)])


@_PATTERNS.on(linalg.Structured)
def _widen(op: linalg.Structured, emitter: Emitter) -> bool:
    sums = ir.F16, ir.BF16, ir.I32
    factors = factors_of(op, sums) if op.results and len(op.inputs) == 2 and is_plain(op) else None
    if not factors or not is_matrix_product(op, sums):
        return False
    if not (casts := _casts_for(op, factors_in_order(op))):
        return False

    def finish(total: Value, init: Value) -> Value:
        if init.type is ir.I32:
            return init + emit(arith.FPToSI(total, ir.I32))
        return emit(arith.TruncF(total + emit(arith.ExtF(init, ir.F32)), init.type))

    ins = [(operand, map.results) for operand, map in zip(op.inputs, op.indexing_maps, strict=False)]
    zeros = filled(sizes_of(op.outputs[0]), constant(0, ir.F32)), op.indexing_maps[-1].results
    (total,) = generic(lambda a, b, c: c + emit(casts[0](a, ir.F32)) * emit(casts[1](b, ir.F32)), ins, [zeros])
    return emitter.replace(op, as_shape(elementwise(finish, total, op.outputs[0]), operand_shape(op.results[0].type)))


def _casts_for(op: linalg.Structured, factors: Sequence[Factor]) -> list[type[Op]] | None:
    if [factor.operand for factor in factors] != [0, 1]:
        return None
    if op.yielded[0].type is not ir.I32:
        return None if any(factor.casts for factor in factors) else [arith.ExtF] * 2
    found = [
        _TO_FLOAT.get(type(each.casts[0]))
        for each in factors
        if len(each.casts) == 1 and each.casts[0].operand_types == (ir.I8,)
    ]
    terms = ir.static_product(op.loop_ranges[loop] for loop in infer_contraction_dims(op).k)
    pairs = list(filter(None, found))
    is_exact = len(pairs) == 2 and terms is not None and terms * prod(most for _, most in pairs) <= 1 << 24
    return [cast for cast, _ in pairs] if is_exact else None
