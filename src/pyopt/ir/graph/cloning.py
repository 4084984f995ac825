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
    twin = object.__new__(type(op))
    regions = [_copy_region(region, mapping, made) for region in op.regions] if op.regions else ()
    operands, successors = _mapped(op.operands, mapping), op.successors and _mapped(op.successors, mapping)
    twin._fill(operands, op._inherent, op._discardable, regions, successors, op.location)
    twin._make_results(op.result_types)
    for old in op.results:
        new = mapping[old] = twin.results[old.index]
        new.name = old.name
    made.append((op, twin))
    return twin


def _copy_region(region: Region, mapping: dict[Any, Any], made: list[tuple[Op, Op]]) -> Region:
    twin = Region()
    for block in region:
        copy = mapping[block] = Block(block.argument_types)
        twin.insert(copy)
        for old, new in zip(block.arguments, copy.arguments, strict=True):
            mapping[old], new.name, new._location = new, old.name, old._location
    for block in region:
        for op in block:
            mapping[block].insert(_copy_op(op, mapping, made))
    return twin


def _mapped(nodes: tuple[Any, ...], mapping: dict[Any, Any]) -> tuple[Any, ...]:
    return tuple(map(mapping.get, nodes, nodes))


def _connect(made: list[tuple[Op, Op]], mapping: dict[Any, Any]) -> None:
    """Redirect the uses that stand before their definitions in the text, and so were copied before those."""
    for op, twin in made:
        if (operands := _mapped(op.operands, mapping)) != twin.operands:
            twin.set_operands(operands)
