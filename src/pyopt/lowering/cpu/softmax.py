"""Spells `linalg.softmax` out in structured ops, which can then be fused and vectorized."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt import ir
from pyopt.dialects import linalg, math, memref
from pyopt.ir import AffineMap, Op, Value
from pyopt.manager import Pass
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import Emitter, constant, emit, insert, lower, maximum, size_of, within

_PATTERNS = Patterns()


class LinalgDecomposeSoftmax(Pass, name="linalg-decompose-softmax"):
    """Turn `linalg.softmax` on memrefs of f32 or f64 into structured ops."""

    def run(self, op: Op) -> None:
        lower(op, _PATTERNS)


@_PATTERNS.on(linalg.Softmax)
def _decompose(op: linalg.Softmax, emitter: Emitter) -> bool:
    source, output, type = op.input, op.output, op.input.type
    # Narrower floats need a wider sum, which the lowering to loops gives them.
    if type.element not in (ir.F32, ir.F64) or not all(isinstance(each, ir.MemRefType) for each in op.operand_types):
        return False
    kept = [dim for dim in range(type.rank) if dim != op.dimension]
    sizes = [size_of(source, dim) for dim in kept]

    def for_each_row(start: float) -> Value:
        dynamic = [size for size in sizes if isinstance(size, Value)]
        buffer = emit(memref.Alloc(dynamic, ir.MemRefType(ir.static_part(sizes), type.element)))
        insert(linalg.Fill([constant(start, type.element)], [buffer]))
        return buffer

    def sweep(inputs: Sequence[Value], target: Value, compute: Callable[..., Value]) -> None:
        dims = range(type.rank)
        maps = [AffineMap.projection(type.rank, kept if each in rows else dims) for each in (*inputs, target)]
        iterators = ["reduction" if target in rows and dim not in kept else "parallel" for dim in dims]
        payload = insert(linalg.Generic(inputs, [target], maps, iterators)).payload
        with within(payload):
            insert(linalg.Yield([compute(*payload.arguments)]))

    rows = largest, total = for_each_row(float("-inf")), for_each_row(0)
    sweep([source], largest, lambda x, so_far: maximum(so_far, x))
    sweep([source, largest], output, lambda x, most, _: emit(math.Exp(x - most)))
    sweep([output], total, lambda power, so_far: so_far + power)
    sweep([total], output, lambda divisor, power: power / divisor)
    for buffer in rows:
        insert(memref.Dealloc(buffer))
    return emitter.erase(op)
