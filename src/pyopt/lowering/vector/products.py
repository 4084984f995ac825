"""Contractions become outer products, and those become fused multiply-adds, one for each row of the result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyopt import ir
from pyopt.dialects import arith, vector
from pyopt.dialects.vector.attributes import shape_of
from pyopt.ir import Value
from pyopt.rewrite import Patterns, Rewriter
from pyopt.rewrite.emit import emit
from pyopt.rewrite.emit.combining import combine, identity, is_float
from pyopt.rewrite.emit.vectors import arranged, assembled, part, positions, spread, transposed

PRODUCT_PATTERNS, ELEMENTWISE_PATTERNS = Patterns(), Patterns()


@PRODUCT_PATTERNS.on(vector.OuterProduct)
def _outer_product(op: vector.OuterProduct, rewriter: Rewriter) -> bool:
    type = op.result.type
    column, row = (op.lhs, op.rhs) if type.rank == 2 else (op.rhs, op.lhs)
    rows = []
    for position in positions(type.static_shape[:-1]):
        factor = spread(part(column, position), row.type)
        acc = op.acc and part(op.acc, position)
        rows.append((position, _accumulate(op.kind, factor, row, acc)))
    return rewriter.replace(op, assembled(type, rows))


def _accumulate(kind: str, lhs: Value, rhs: Value, acc: Value | None) -> Value:
    if acc is not None and kind == "add" and is_float(acc.type) and isinstance(acc.type, ir.VectorType):
        return emit(vector.FMA(lhs, rhs, acc))
    product = combine("mul", lhs, rhs)
    return product if acc is None else combine(kind, acc, product)


@PRODUCT_PATTERNS.on(vector.Contract)
def _contract(op: vector.Contract, rewriter: Rewriter) -> bool:
    return rewriter.replace(op, expand_contraction(op))


@ELEMENTWISE_PATTERNS.on(vector.Contract)
def _contract_of_one_term(op: vector.Contract, rewriter: Rewriter) -> bool:
    sizes = op.loop_sizes
    *used, kept = ([loop for loop in map.positions if loop is not None] for map in op.indexing_maps)
    reduced = [loop for loop in range(len(sizes)) if loop not in kept]
    if op.masking_op or any(sizes[loop] != 1 for loop in reduced):
        return rewriter.fail("it is masked, or has several terms")
    order, shape = reduced + kept, [sizes[loop] for loop in reduced + kept]
    factors = (arranged(_promoted(op, x), own, order, shape) for x, own in zip((op.lhs, op.rhs), used, strict=True))
    lhs, rhs = (spread(part(factor, [0] * len(reduced)), op.acc.type) for factor in factors)
    return rewriter.replace(op, _accumulate(op.kind, lhs, rhs, op.acc))


def expand_contraction(op: vector.Contract, mask: Value | None = None) -> Value:
    """The result of `op`, under a mask over its loops. The terms are combined in the order of their indices."""
    sizes, loops = op.loop_sizes, range(len(op.iterator_types))
    *used, kept = ([loop for loop in map.positions if loop is not None] for map in op.indexing_maps)
    factors = [(_promoted(op, x), own) for x, own in zip((op.lhs, op.rhs), used, strict=True)]
    if not kept:
        return _inner_product(op, [arranged(x, own, loops, sizes) for x, own in factors], mask)

    *outer, lanes = kept
    reduced = [loop for loop in loops if loop not in kept]
    lhs, rhs = (_Rows(x, own, lanes) for x, own in factors)
    masks = mask and _Rows(mask, loops, lanes)
    rows = {position: part(op.acc, position) for position in positions(shape_of(op.acc.type)[:-1])}
    for step in positions(sizes[loop] for loop in reduced):
        for position, acc in rows.items():
            at = dict(zip(reduced + outer, step + position, strict=True))
            row = _add_product(op.kind, lhs.at(at), rhs.at(at), acc)
            rows[position] = emit(arith.Select(masks.at(at), row, acc)) if masks else row
    return assembled(op.result.type, rows.items())


def _add_product(kind: str, lhs: Value, rhs: Value, acc: Value) -> Value:
    """One factor may be a scalar."""
    if lhs.type is rhs.type:
        return _accumulate(kind, lhs, rhs, acc)
    row, scalar = (lhs, rhs) if lhs.type is acc.type else (rhs, lhs)
    return emit(vector.OuterProduct(row, scalar, acc, kind))


def _inner_product(op: vector.Contract, factors: Sequence[Value], mask: Value | None) -> Value:
    terms = combine("mul", *factors)
    if mask is not None:
        terms = neutralized(op.kind, terms, mask)
    acc = emit(vector.ToElements(op.acc)) if isinstance(op.acc.type, ir.VectorType) else op.acc
    total = emit(vector.MultiReduction(op.kind, terms, acc, range(len(op.iterator_types))))
    return spread(total, op.result.type)


def neutralized(kind: str, terms: Value, mask: Value) -> Value:
    """The terms of a reduction, with its identity in the lanes that are masked off."""
    return emit(arith.Select(mask, terms, emit(identity(kind, terms.type))))


def _promoted(op: vector.Contract, factor: Value) -> Value:
    """A factor in the element type of the accumulator. Integers count as signed."""
    given, wanted = ir.element_of(factor.type), ir.element_of(op.acc.type)
    cast: type[arith.Cast]
    match given, wanted:
        case _ if given is wanted:
            return factor
        case ir.FloatType(width=narrow), ir.FloatType(width=wide) if narrow < wide:
            cast = arith.ExtF
        case ir.IntegerType(width=narrow), ir.IntegerType(width=wide) if narrow < wide:
            cast = arith.ExtSI
        case ir.IntegerType(), ir.FloatType():
            cast = arith.SIToFP
        case _:
            raise op.error(f"cannot be lowered: {given} does not widen to {wanted}, the type of the accumulator")
    return emit(cast(factor, ir.with_element(factor.type, wanted)))


class _Rows:
    """An operand of a contraction, as rows along the loop `lanes`; as scalars if it does not vary along that."""

    def __init__(self, value: Value, loops: Sequence[int], lanes: int) -> None:
        self._outer = [loop for loop in loops if loop != lanes]
        self._value = transposed(value, loops, [*self._outer, lanes])
        self._taken: dict[tuple[int, ...], Value] = {}

    def at(self, point: Mapping[int, int]) -> Value:
        position = tuple([point[loop] for loop in self._outer])
        if position not in self._taken:
            self._taken[position] = part(self._value, position)
        return self._taken[position]
