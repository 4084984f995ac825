"""What the switches of `cf` and `llvm` have in common."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.ir.diagnostics import counted


def pack_cases(numbers: Sequence[int], type: ir.IntegerType) -> ir.DenseElementsAttr | None:
    scalars = [ir.IntegerAttr(number, type) for number in numbers]
    return ir.DenseElementsAttr.of(ir.VectorType((len(scalars),), type), scalars) if scalars else None


def unpack_cases(values: ir.DenseElementsAttr | None, type: ir.IntegerType, count: int) -> list[ir.IntegerAttr]:
    if values is None:
        return []
    return [ir.IntegerAttr(word, type) for word in values.words() * (count if values.is_splat else 1)]


def verify_cases(op: ir.Op, values: ir.DenseElementsAttr | None, type: ir.IntegerType, count: int) -> None:
    if values is not None and values.type.element is not type:
        raise op.error(f"switches on {type}, but its case values are {values.type.element}")
    if (given := 0 if values is None else values.type.size or 0) != count:
        raise op.error(f"has {counted(given, 'case value')}, but {counted(count, 'block')} for them")
