"""The canonical forms of `affine`: maps composed and simplified, and no branch or loop that is known not to run."""

from __future__ import annotations

import math

from pyopt import ir
from pyopt.dialects import affine
from pyopt.dialects.affine.maps import demote_symbols
from pyopt.ir import INDEX, AffineConstant, AffineMap, IntegerAttr
from pyopt.rewrite import FOLDERS, Constants, Folded, Rewriter
from pyopt.transforms.canonical import CANONICAL_PATTERNS
from pyopt.transforms.canonical.common import carried
from pyopt.transforms.canonical.common.affine_maps import simplify_applied
from pyopt.transforms.canonical.common.refining import cast_source, refine, static_indices

on = CANONICAL_PATTERNS.on


def _numbers(constants: Constants) -> list[int] | None:
    numbers = [constant.value for constant in constants if isinstance(constant, IntegerAttr)]
    return numbers if len(numbers) == len(constants) else None


@FOLDERS.register(affine.Apply, affine.Min, affine.Max)
def _fold_map(op: affine.MapOp, constants: Constants) -> Folded:
    match op.map.results:
        case [ir.AffineDim(position)]:
            return op.operands[position]
        case [ir.AffineSymbol(position)]:
            return op.operands[op.map.num_dims + position]
    numbers = _numbers(constants)
    if numbers is None or not all(number > -(1 << 63) for number in numbers):
        return None
    leaves = [AffineConstant(number) for number in numbers]
    results = [result.substitute(leaves, leaves[op.map.num_dims :]) for result in op.map.results]
    known = [result.value for result in results if isinstance(result, AffineConstant)]
    return (
        IntegerAttr((max if isinstance(op, affine.Max) else min)(known), INDEX) if len(known) == len(results) else None
    )


@on(affine.MapOp)
def _simplify_map(op: affine.MapOp, rewriter: Rewriter) -> bool:
    map, operands = simplify_applied(op.applied)
    if isinstance(op, affine.Min | affine.Max):
        map = _without_repeats(map, greatest=isinstance(op, affine.Max))
    elif isinstance(op, affine.Apply):
        map, operands = demote_symbols(affine.AppliedMap(map, operands), op) or op.applied
    return refine(op, rewriter, map=map, map_operands=operands)


def _without_repeats(map: AffineMap, greatest: bool) -> AffineMap:
    """Of results that differ by a constant, only one can be the least or the greatest."""
    best: dict[ir.AffineExpr | None, tuple[int, ir.AffineExpr]] = {}
    for result in map.results:
        match result:
            case AffineConstant(offset):
                base = None
            case ir.AffineBinary("+", base, AffineConstant(offset)):
                pass
            case _:
                base, offset = result, 0
        if base not in best or (offset > best[base][0]) == greatest:
            best[base] = offset, result
    return map.replace(results=[result for _, result in best.values()])


@on(affine.Access)
def _affine_access_through_cast(op: affine.Access, rewriter: Rewriter) -> bool:
    return refine(op, rewriter, memref=cast_source(op.memref))


@on(affine.For)
def _simplify_bounds(op: affine.For, rewriter: Rewriter) -> bool:
    lower, upper = simplify_applied(op.lower), simplify_applied(op.upper)
    return refine(
        op,
        rewriter,
        lower_map=_without_repeats(lower.map, greatest=True),
        lower_operands=lower.operands,
        upper_map=_without_repeats(upper.map, greatest=False),
        upper_operands=upper.operands,
    )


@on(affine.For)
def _affine_for_never_runs(op: affine.For, rewriter: Rewriter) -> bool:
    if op.inductions()[0].trip_count != 0:
        return rewriter.fail("it may run")
    return rewriter.replace(op, op.inits)


@on(affine.If)
def _simplify_condition(op: affine.If, rewriter: Rewriter) -> bool:
    set = op.condition
    map, inputs = simplify_applied(
        affine.AppliedMap(AffineMap(set.num_dims, set.num_symbols, set.constraints), op.inputs)
    )
    undecided = []
    for constraint, is_equality in zip(map.results, set.equalities, strict=True):
        if not isinstance(constraint, AffineConstant):
            undecided.append((constraint, is_equality))
        elif constraint.value < 0 or (is_equality and constraint.value):
            return carried.take_branch(op, rewriter, op.else_region)
    if not undecided:
        return carried.take_branch(op, rewriter, op.then_region)
    condition = ir.AffineSet(map.num_dims, map.num_symbols, *zip(*undecided, strict=True))
    return refine(op, rewriter, condition=condition, inputs=inputs)


on(affine.For, affine.If)(carried.forward_invariant_values)
on(affine.For, affine.If)(carried.drop_unused_values)
on(affine.If)(carried.drop_empty_else)


@on(affine.DelinearizeIndex, affine.LinearizeIndex)
def _static_basis(op: affine.DelinearizeIndex | affine.LinearizeIndex, rewriter: Rewriter) -> bool:
    return refine(op, rewriter, basis=static_indices(op.basis))


def _strides(op: affine.DelinearizeIndex | affine.LinearizeIndex) -> list[int] | None:
    inner = op.basis[len(op.basis) + 1 - len(op.indices) :]
    sizes = [size for size in inner if isinstance(size, int)]
    return [math.prod(sizes[dim:]) for dim in range(len(op.indices))] if len(sizes) == len(inner) else None


@FOLDERS.register(affine.LinearizeIndex)
def _fold_linearize(op: affine.LinearizeIndex, constants: Constants) -> Folded:
    if len(op.indices) == 1:
        return op.indices[0]
    numbers, strides = _numbers(constants[: len(op.indices)]), _strides(op)
    if numbers is None or strides is None:
        return None
    return IntegerAttr(sum(number * stride for number, stride in zip(numbers, strides, strict=True)), INDEX)


@FOLDERS.register(affine.DelinearizeIndex)
def _fold_delinearize(op: affine.DelinearizeIndex, constants: Constants) -> Folded:
    if len(op.indices) == 1:
        return op.linear_index
    strides = _strides(op)
    if not isinstance(constants[0], IntegerAttr) or strides is None:
        return None
    rest, indices = constants[0].value, []
    for stride in strides:
        index, rest = divmod(rest, stride)
        indices.append(IntegerAttr(index, INDEX))
    return indices


@on(affine.DelinearizeIndex)
def _delinearize_linearized(op: affine.DelinearizeIndex, rewriter: Rewriter) -> bool:
    inner = op.linear_index.op
    if not (isinstance(inner, affine.LinearizeIndex) and inner.disjoint):
        return rewriter.fail("its index is not made of disjoint parts")
    if inner.basis != op.basis or len(inner.indices) != len(op.indices):
        return rewriter.fail("the two have different bases")
    return rewriter.replace(op, inner.indices)


@on(affine.LinearizeIndex)
def _linearize_delinearized(op: affine.LinearizeIndex, rewriter: Rewriter) -> bool:
    inner = op.indices[0].op if op.indices else None
    if not isinstance(inner, affine.DelinearizeIndex) or (inner.indices, inner.basis) != (op.indices, op.basis):
        return rewriter.fail("its indices are not the parts of one")
    return rewriter.replace(op, inner.linear_index)
