"""Spells `linalg.softmax` out in structured ops, which can then be fused and vectorized."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt import ir
from pyopt.dialects import arith, linalg, math, memref
from pyopt.ir import AffineMap, Op, Value
from pyopt.manager import Pass
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit.emitter import Emitter, lower

_PATTERNS = Patterns()


class LinalgDecomposeSoftmax(Pass, name="linalg-decompose-softmax"):
    """Turn `linalg.softmax` on memrefs of f32 or f64 into structured ops."""

    def run(self, op: Op) -> None:
        decompose_softmax(op)


def decompose_softmax(root: Op) -> None:
    """Only on memrefs of `f32` and `f64`. Narrower floats need a wider sum, which the lowering to loops gives them."""
    lower(root, _PATTERNS)


@_PATTERNS.on(linalg.Softmax)
def _decompose(op: linalg.Softmax, emitter: Emitter) -> bool:
    source, output, type = op.input, op.output, op.input.type
    if type.element not in (ir.F32, ir.F64) or not all(isinstance(each, ir.MemRefType) for each in op.operand_types):
        return False
    kept = [dim for dim in range(type.rank) if dim != op.dimension]
    sizes = [emitter.size(source, dim) for dim in kept]
    rows: list[Value] = []

    def for_each_row(start: float) -> Value:
        dynamic = [size for size in sizes if isinstance(size, Value)]
        rows.append(emitter.emit(memref.Alloc(dynamic, ir.MemRefType(ir.static_part(sizes), type.element))))
        emitter.insert(linalg.Fill([emitter.constant(start, type.element)], rows[-1:]))
        return rows[-1]

    def sweep(inputs: Sequence[Value], target: Value, compute: Callable[..., Op]) -> None:
        maps = [
            AffineMap.projection(type.rank, kept if each in rows else range(type.rank)) for each in (*inputs, target)
        ]
        iterators = ["reduction" if target in rows and dim not in kept else "parallel" for dim in range(type.rank)]
        payload = emitter.insert(linalg.Generic(inputs, [target], maps, iterators)).payload
        inside = emitter.at(payload)
        inside.insert(linalg.Yield([inside.emit(compute(inside.emit, *payload.arguments))]))

    maximum, total = for_each_row(float("-inf")), for_each_row(0)
    sweep([source], maximum, lambda emit, x, so_far: arith.MaximumF(so_far, x))
    sweep([source, maximum], output, lambda emit, x, most, _: math.Exp(emit(arith.SubF(x, most))))
    sweep([output], total, lambda emit, power, so_far: arith.AddF(so_far, power))
    sweep([total], output, lambda emit, divisor, power: arith.DivF(power, divisor))
    for buffer in rows:
        emitter.insert(memref.Dealloc(buffer))
    return emitter.erase(op)
