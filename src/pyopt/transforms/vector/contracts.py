"""Raises a sum of products to `vector.contract`, and folds its broadcasts and transposes into its maps."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects import arith, vector
from pyopt.dialects.vector.attributes import shape_of
from pyopt.ir import Op, Value
from pyopt.ir.traits import Elementwise
from pyopt.rewrite import Patterns, Rewriter
from pyopt.rewrite.emit import emit
from pyopt.rewrite.emit.combining import kind_of
from pyopt.rewrite.emit.vectors import spread
from pyopt.rewrite.folding import Scalar, constant_of, scalar_of

CONTRACT_PATTERNS, SINKING_PATTERNS = Patterns(), Patterns()


@CONTRACT_PATTERNS.on(vector.MultiReduction)
def _sum_of_products(op: vector.MultiReduction, rewriter: Rewriter) -> bool:
    product, rank = op.source.op, op.source.type.rank
    if op.kind != "add" or product is None or kind_of(product) != "mul" or not op.reduction_dims:
        return rewriter.fail("it is no sum of products")
    kept = [dim for dim in range(rank) if dim not in op.reduction_dims]
    maps = [*[ir.AffineMap.identity(rank)] * 2, ir.AffineMap.projection(rank, kept)]
    iterators = ["parallel" if dim in kept else "reduction" for dim in range(rank)]
    return rewriter.replace(op, vector.Contract(*product.operands, op.acc, maps, iterators))


def _source(factor: Value[Any], map: ir.AffineMap) -> tuple[Value, ir.AffineMap] | None:
    """What a factor is a transpose of, or a broadcast along new dimensions, and the map that reads the same of that."""
    match made := factor.op:
        case vector.Transpose():
            order = [made.permutation.index(dim) for dim in range(factor.type.rank)]
            return made.vector, map.replace(results=tuple(map.results[dim] for dim in order))
        case vector.Broadcast() if (own := shape_of(made.source.type)) and own == factor.type.shape[-len(own) :]:
            return made.source, map.replace(results=map.results[-len(own) :])
    return None


@CONTRACT_PATTERNS.on(vector.Contract)
def _absorb_layout(op: vector.Contract, rewriter: Rewriter) -> bool:
    for side in (0, 1):
        if found := _source(op.operands[side], op.indexing_maps[side]):
            maps = [found[1] if at == side else map for at, map in enumerate(op.indexing_maps)]
            left, right, kept = (set(map.positions) for map in maps)
            # Each loop needs a size, and one that is summed over must run through both factors.
            if left ^ right <= kept <= left | right and len(left | right) == len(op.iterator_types):
                with rewriter.modifying(op):
                    op.set_operand(side, found[0])
                    op.indexing_maps = tuple(maps)
                return True
    return rewriter.fail("no factor is a transpose or a broadcast that its map could state")


@SINKING_PATTERNS.on(arith.Cast, arith.IntegerBinary, arith.FloatBinary, arith.FloatUnary)
def _compute_before_layout(op: Op, rewriter: Rewriter) -> bool:
    """An elementwise op on vectors that are all broadcast or transposed alike comes before that."""
    first, result = op.operands[0].op, op.results[0].type
    if not isinstance(first, vector.Broadcast | vector.Transpose) or Elementwise not in op.traits:
        return rewriter.fail("its first operand is no broadcast or transpose")
    type = first.operands[0].type
    splats = {each: scalar_of(constant_of(each)) for each in op.operands}
    for made in (each.op for each in op.operands if splats[each] is None):
        if made is None or (made.name, made.properties, made.operand_types) != (first.name, first.properties, (type,)):
            return rewriter.fail("its operands are not laid out alike")
    sources = [_before(each, splats[each], type) for each in op.operands]
    small = emit(op.create(sources, [ir.with_element(type, ir.element_of(result))], op.properties, op.attributes))
    if isinstance(first, vector.Transpose):
        return rewriter.replace(op, vector.Transpose(small, first.permutation))
    return rewriter.replace(op, spread(small, result))


def _before(operand: Value, splat: Scalar | None, type: ir.Type) -> Value:
    if splat is None:
        assert operand.op is not None
        return operand.op.operands[0]
    return emit(arith.Constant(ir.DenseElementsAttr.of(type, [splat]) if isinstance(type, ir.VectorType) else splat))


@SINKING_PATTERNS.on(vector.Step)
def _step_as_constant(op: vector.Step, rewriter: Rewriter) -> bool:
    """Arithmetic on it then folds."""
    lanes = (ir.IntegerAttr(lane, ir.INDEX) for lane in range(op.result.type.static_shape[0]))
    return rewriter.replace(op, arith.Constant(ir.DenseElementsAttr.of(op.result.type, lanes)))
