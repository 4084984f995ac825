"""Structural equivalence of ops, as a key to hash. MLIR calls this OperationEquivalence."""

from __future__ import annotations

from collections.abc import Hashable

from pyopt.ir import Block, Op, Value
from pyopt.ir.traits import Commutative


def structure_of(op: Op, numbers: dict[Value, int]) -> tuple[object, ...]:
    """Gives a key that only ops which compute the same share, whatever their locations.

    A value stands for itself, unless `numbers` has it. The values that the op's regions define are added to those.
    """
    operands = [numbers.get(operand, operand) for operand in op.operands] if numbers else op.operands
    return (
        type(op),
        frozenset(operands) if Commutative in op.traits and len(operands) == 2 else tuple(operands),
        op.result_types,
        frozenset(op.properties.items()),
        frozenset(op.attributes.items()),
        op.successors,
        *[_block_structure(block, numbers, at) for at, region in enumerate(op.regions) for block in region],
    )


def _block_structure(block: Block, numbers: dict[Value, int], region_number: int) -> Hashable:
    parts: list[Hashable] = [region_number, block.argument_types]
    for argument in block.arguments:
        numbers[argument] = len(numbers)
    for op in block:
        parts.append(structure_of(op, numbers))
        for result in op.results:
            numbers[result] = len(numbers)
    return tuple(parts)
