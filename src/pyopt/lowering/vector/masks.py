"""Dissolves `vector.mask`. A transfer takes the mask as an operand, and arithmetic selects by it."""

from __future__ import annotations

from pyopt.dialects import arith, vector
from pyopt.ir import I1, Op, Value, with_element
from pyopt.lowering.vector.products import expand_contraction, neutralized
from pyopt.manager import Pass
from pyopt.rewrite import Patterns, Rewriter
from pyopt.rewrite.emit import emit
from pyopt.rewrite.emit.emitter import lower
from pyopt.rewrite.emit.vectors import arranged

MASK_PATTERNS = Patterns()


class LowerVectorMask(Pass, name="lower-vector-mask"):
    """Replace `vector.mask` with masked transfers and with selects."""

    def run(self, op: Op) -> None:
        lower_masks(op)


def lower_masks(root: Op, around: type[Op] | None = None) -> None:
    """Lowers every mask, or only those `around` one class of op."""
    masks = [op for op in root.walk(vector.Mask) if around is None or isinstance(op.masked_op, around)]
    lower(root, MASK_PATTERNS, masks)


@MASK_PATTERNS.on(vector.Mask)
def _mask(op: vector.Mask, rewriter: Rewriter) -> bool:
    match masked := op.masked_op:
        case None:
            yielded = op.mask_region.entry.terminator.operands
            if op.passthru is None:
                return rewriter.replace(op, yielded)
            if op.mask.type is not with_element(op.passthru.type, I1):
                return rewriter.fail(f"{op.mask.type} does not have the shape of {op.passthru.type}")
            return rewriter.replace(op, arith.Select(op.mask, yielded[0], op.passthru))
        case vector.TransferRead():
            return rewriter.replace(op, _read(masked, op.mask, op.passthru))
        case vector.TransferWrite():
            place = masked.base, masked.indices, masked.permutation_map, masked.in_bounds
            lanes = _with_own_mask(masked, op.mask)
            return rewriter.replace(op, vector.TransferWrite(masked.value_to_store, *place, lanes))
        case vector.Reduction():
            terms = neutralized(masked.kind, masked.vector, op.mask)
            flags = masked.fastmath - {"nnan", "ninf"}  # the identity may be either
            return rewriter.replace(op, vector.Reduction(masked.kind, terms, masked.acc, fastmath=flags))
        case vector.MultiReduction():
            terms = neutralized(masked.kind, masked.source, op.mask)
            return rewriter.replace(op, vector.MultiReduction(masked.kind, terms, masked.acc, masked.reduction_dims))
        case vector.OuterProduct():
            product = emit(vector.OuterProduct(masked.lhs, masked.rhs, masked.acc, masked.kind))
            others = masked.acc or emit(arith.Constant.of(0, product.type))
            return rewriter.replace(op, arith.Select(op.mask, product, others))
        case vector.Contract():
            return rewriter.replace(op, expand_contraction(masked, op.mask))
    return rewriter.fail(f"'{masked.name}' has no masked form")


def _with_own_mask(op: vector.Transfer, mask: Value) -> Value:
    return mask if op.mask is None else emit(arith.AndI(mask, op.mask))


def _read(op: vector.TransferRead, mask: Value, passthru: Value | None) -> Value:
    type, map, lanes = op.vector_type, op.permutation_map, _with_own_mask(op, mask)
    value = emit(vector.TransferRead(op.base, op.indices, op.padding, type, map, op.in_bounds, lanes))
    if passthru is None:
        return value
    dims = sorted(dim for dim in map.positions if dim is not None)
    return emit(arith.Select(arranged(mask, dims, map.positions, type.static_shape), value, passthru))
