"""Which blocks of a program have run, and whether any of them holds a change."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable

from pyopt import ir
from pyopt.ir import Block, Op, Value
from pyopt.ir.traits import ConstantLike, Loop, ParallelLoop


def control_blocks(module: Op) -> list[Block]:
    """The blocks that control flow may or may not reach. A payload runs whenever its op does."""
    holders = (op for op in module.walk() if _directs_control(op) and not any(map(_has_payload, op.ancestors())))
    return [block for op in holders for region in op.regions for block in region]


def _directs_control(op: Op) -> bool:
    is_control = isinstance(op, ir.FunctionLike | ir.RegionBranch) or Loop in op.traits or ParallelLoop in op.traits
    return is_control and not _has_payload(op)


def _has_payload(op: Op) -> bool:
    return op.name.startswith(("linalg.", "tensor."))


def only_unreached_change(
    before: Op, ran_before: Collection[Block], after: Op, ran_after: Collection[Block]
) -> Op | None:
    """Returns a new op that has not run, if the ops that have are as they were."""
    old_blocks, new_blocks = control_blocks(before), control_blocks(after)
    if not (unreached := [block for block in new_blocks if block not in ran_after]):
        return None
    if _ops(each for each in old_blocks if each in ran_before) != _ops(
        each for each in new_blocks if each in ran_after
    ):
        return None
    known = _ops(each for each in old_blocks if each not in ran_before)
    return next((op for block in unreached for op in _own_ops(block) if _fingerprint(op) not in known), None)


def _ops(blocks: Iterable[Block]) -> Counter[Hashable]:
    return Counter(_fingerprint(op) for block in blocks for op in _own_ops(block))


def _own_ops(block: Block) -> list[Op]:
    """A constant counts as a part of its users, since it may lie in another block."""
    ops = (nested for op in block for nested in ([op] if _directs_control(op) else op.walk()))
    return [op for op in ops if ConstantLike not in op.traits]


def _fingerprint(op: Op) -> Hashable:
    return (
        op.name,
        *sorted(op.properties.items(), key=lambda item: item[0]),
        op.result_types,
        *map(_source, op.operands),
    )


def _source(value: Value) -> Hashable:
    if value.op is None:
        return value.index, value.type
    return (value.op.name, value.index, *value.op.properties.values())
