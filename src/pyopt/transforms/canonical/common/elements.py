"""Folders that move the elements of constant tensors and vectors about. The elements stay as bytes."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.ir import Attribute, DenseElementsAttr, Op, ShapedType, Type
from pyopt.rewrite import Constants, Folded, scalar_of
from pyopt.rewrite.folding import Scalar


def fold_splat(op: Op, constants: Constants) -> Folded:
    """Fold an op whose elements all come from its first operand."""
    scalar = scalar_of(constants[0])
    if scalar is None or not (isinstance(type := op.results[0].type, ShapedType) and _can_be_constant(type)):
        return None
    return DenseElementsAttr.of(type, [scalar])


def fold_reshape(op: Op, constants: Constants) -> Folded:
    """Fold an op that keeps the elements of its first operand in order."""
    source, type = constants[0], op.results[0].type
    if not (isinstance(source, DenseElementsAttr) and isinstance(type, ShapedType) and _can_be_constant(type)):
        return None
    return DenseElementsAttr(type, source.data) if source.type.size == type.size else None


def fold_from_elements(op: Op, constants: Constants) -> Folded:
    scalars, type = [constant for constant in constants if isinstance(constant, Scalar)], op.results[0].type
    assert isinstance(type, ShapedType)
    return DenseElementsAttr.of(type, scalars) if scalars and len(scalars) == len(constants) else None


def flat_position(indices: Sequence[int | None], type: ShapedType) -> int | None:
    """Where the part at these leading indices comes in row-major order; None unless that is known and in bounds."""
    position = 0
    for index, size in zip(indices, type.shape, strict=False):
        if index is None or size is None or not 0 <= index < size:
            return None
        position = position * size + index
    return position


def part_of(whole: DenseElementsAttr, position: int | None, type: Type) -> Attribute | None:
    """One of the equal parts of a constant, each of which is a scalar or a vector of `type`."""
    if isinstance(whole.type.element, ir.ComplexType) or (position is None and not whole.is_splat):
        return None
    shaped = type if isinstance(type, ShapedType) else ir.TensorType((), type)
    size = ir.byte_size(shaped) or 1
    start = (position or 0) * size
    part = DenseElementsAttr(shaped, whole.data if whole.is_splat else whole.data[start : start + size])
    return part if shaped is type else part.scalars()[0]


def _can_be_constant(type: ShapedType) -> bool:
    return not type.dynamic_dims and getattr(type, "encoding", None) is None
