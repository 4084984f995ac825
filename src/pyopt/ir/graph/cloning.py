"""Deep copies of ops and regions."""

from __future__ import annotations

from typing import Any, TypeVar

from pyopt.ir.graph.blocks import Block, Region
from pyopt.ir.graph.operation import Op

_O = TypeVar("_O", bound=Op)


def clone_op(op: _O, mapping: dict[Any, Any]) -> _O:
    made: list[tuple[Op, Op]] = []
    twin = _copy_op(op, mapping, made)
    _connect(made, mapping)
    return twin


def clone_region(region: Region, mapping: dict[Any, Any] | None = None) -> Region:
    """A detached deep copy. `mapping` takes values and blocks to their stand-ins, and gains the new ones."""
    mapping = {} if mapping is None else mapping
    made: list[tuple[Op, Op]] = []
    twin = _copy_region(region, mapping, made)
    _connect(made, mapping)
    return twin


def _copy_op(op: _O, mapping: dict[Any, Any], made: list[tuple[Op, Op]]) -> _O:
    regions = [_copy_region(region, mapping, made) for region in op.regions]
    successors = [mapping.get(block, block) for block in op.successors]
    twin = op.create((), op.result_types, op.properties, op.attributes, regions, successors, op.location)
    for old, new in zip(op.results, twin.results, strict=True):
        mapping[old], new.name = new, old.name
    made.append((op, twin))
    return twin


def _copy_region(region: Region, mapping: dict[Any, Any], made: list[tuple[Op, Op]]) -> Region:
    twin = Region()
    for block in region:
        mapping[block] = Block()
        twin.insert(mapping[block])
        for old in block.arguments:
            mapping[old] = mapping[block].add_argument(old.type, old.location)
            mapping[old].name = old.name
    for block in region:
        for op in block:
            mapping[block].insert(_copy_op(op, mapping, made))
    return twin


def _connect(made: list[tuple[Op, Op]], mapping: dict[Any, Any]) -> None:
    """Operands come last, since a use may stand before its definition in the text."""
    for op, twin in made:
        twin.set_operands([mapping.get(operand, operand) for operand in op.operands])
