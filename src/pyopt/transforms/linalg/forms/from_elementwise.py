"""Elementwise ops on tensors become `linalg.generic`, which has a destination and so can be bufferized."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt import ir
from pyopt.dialects import arith, linalg, tensor
from pyopt.ir import AffineMap, Op, TensorType, Value
from pyopt.ir.traits import Elementwise
from pyopt.manager import Pass, option
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import as_values, emit, size_of
from pyopt.rewrite.emit.emitter import Emitter, lower


class ConvertElementwiseToLinalg(Pass, name="convert-elementwise-to-linalg"):
    """Turn elementwise ops on ranked tensors into `linalg.generic`."""

    reuse_operands: bool = option(
        default=True, help="Take the first operand of the result's type as destination, and not an empty tensor."
    )

    def run(self, op: Op) -> None:
        ops = (each for each in op.walk() if Elementwise in each.traits or isinstance(each, arith.Select))
        convert_to_generic(op, ops, reuse_operands=self.reuse_operands)


def convert_to_generic(root: Op, ops: Iterable[Op], *, reuse_operands: bool = False) -> None:
    """Converts some of the elementwise ops within `root`."""
    patterns = Patterns()

    @patterns.on(Op)
    def to_generic(op: Op, emitter: Emitter) -> bool:
        return _to_generic(op, emitter, reuse_operands)

    lower(root, patterns, ops)


def _to_generic(op: Op, emitter: Emitter, reuse_operands: bool) -> bool:
    tensors = [operand for operand in op.operands if isinstance(operand.type, TensorType)]
    types = [type for type in op.result_types if isinstance(type, TensorType)]
    if not tensors or not types or any(isinstance(type, ir.UnrankedTensorType) for type in op.operand_types):
        return False
    if isinstance(op, arith.Select) and op.condition.type is ir.I1 and types[0].dynamic_dims:
        return False  # it chooses a whole tensor, and the two need not have the same sizes
    rank = types[0].rank
    reusable = {operand.type: operand for operand in reversed(tensors) if reuse_operands}
    outputs = [reusable.get(type) or _empty_like(type, tensors[0]) for type in types]
    whole, nothing = AffineMap.identity(rank), AffineMap.projection(rank, ())
    maps = [whole if isinstance(value.type, TensorType) else nothing for value in (*op.operands, *outputs)]
    generic = linalg.Generic(op.operands, outputs, maps, ["parallel"] * rank)
    elements = generic.payload.arguments[: len(op.operands)]
    scalar = op.create(elements, [type.element for type in types], op.properties, op.attributes)
    generic.payload.insert(scalar)
    generic.payload.insert(linalg.Yield(scalar.results))
    return emitter.replace(op, generic)


def _empty_like(type: TensorType, shaped: Value) -> Value:
    return emit(tensor.Empty(as_values(size_of(shaped, dim) for dim in type.dynamic_dims), type))
