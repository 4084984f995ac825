"""Simplifies the values that structured control flow hands on: the arguments of its regions, and its results.

These are the targets of the op's edges. Each gets its value from one operand, or slot, on every edge that leads to it.
"""

from __future__ import annotations

from collections.abc import Collection

from pyopt.analysis.copies import redundant_phis
from pyopt.ir import BlockArgument, Op, Region, RegionBranch, Use, Value
from pyopt.rewrite import Rewriter


def _slots(op: RegionBranch) -> dict[Value, list[Use]]:
    slots: dict[Value, list[Use]] = {}
    for edge in op.edges():
        for index, target in zip(edge.operands, edge.targets, strict=True):
            slots.setdefault(target, []).append((edge.source, index))
    return slots


def forward_invariant_values(op: RegionBranch, rewriter: Rewriter) -> bool:
    """A target that can only ever hold one value from outside, or always holds what another does, gives way to it."""
    incoming = {target: [user.operands[index] for user, index in slots] for target, slots in _slots(op).items()}
    origins = redundant_phis(incoming, lambda value, _: value not in incoming and not _is_within(value, op))
    twins: dict[tuple[object, ...], Value] = {}
    changed = False
    for target, values in incoming.items():
        origin = origins.get(target) or twins.setdefault((target.op or target.block, *values), target)
        if origin is not target and target.uses:
            rewriter.replace_uses(target, origin)
            changed = True
    if changed:
        rewriter.listener.modified(op)
    return changed or rewriter.fail("every value that it hands on varies")


def _is_within(value: Value, op: Op) -> bool:
    holder = value.block.parent_op
    return holder is op or (holder is not None and op.contains(holder))


def drop_unused_values(op: RegionBranch, rewriter: Rewriter) -> bool:
    """Targets go, with their slots, if they are used only to feed each other."""
    slots = _slots(op)
    fed: dict[Use, list[Value]] = {}
    for target, uses in slots.items():
        for use in uses:
            fed.setdefault(use, []).append(target)
    pending = [target for target in slots if any(use not in fed for use in target.uses)]
    live = set(pending)
    while pending:
        for user, index in slots[pending.pop()]:  # a slot stays whole: what it holds, and all that it feeds
            found = [
                value for value in (user.operands[index], *fed[user, index]) if value in slots and value not in live
            ]
            live.update(found)
            pending += found
    dead = [target for target in slots if target not in live]
    if not dead:
        return rewriter.fail("every value that it hands on is used")
    doomed: dict[Op, set[int]] = {}
    for user, index in (use for target in dead for use in slots[target]):
        doomed.setdefault(user, set()).add(index)
    for user, indices in doomed.items():
        with rewriter.modifying(user):
            _drop_operands(user, indices)
    for target in sorted(dead, key=lambda target: -target.index):
        if isinstance(target, BlockArgument):
            target.block.erase_argument(target.index)
    return _keep_results(op, rewriter, [result for result in op.results if result in live or result not in slots])


def _drop_operands(op: Op, indices: Collection[int]) -> None:
    for field in reversed(op.schema.operands):
        span = field.indices(op)
        if any(index in indices for index in span):
            setattr(op, field.name, [op.operands[index] for index in span if index not in indices])


def _keep_results(op: Op, rewriter: Rewriter, kept: list[Value]) -> bool:
    regions = [Region().take_blocks(region) for region in op.regions]
    new = op.create(
        op.operands, [result.type for result in kept], op.properties, op.attributes, regions, (), op.location
    )
    rewriter.insert(new)
    for old, result in zip(kept, new.results, strict=True):
        result.name = old.name
        rewriter.replace_uses(old, result)
    return rewriter.erase(op)


def take_branch(op: Op, rewriter: Rewriter, region: Region) -> bool:
    """Replace `op` by the one region, of at most one block, that it is known to run."""
    return rewriter.replace(op, [] if region.empty else rewriter.inline_body(region.entry))


def drop_empty_else(op: Op, rewriter: Rewriter) -> bool:
    block = op.regions[1].first
    if op.results or block is None or block.first is not block.last:
        return rewriter.fail("it has no empty 'else'")
    with rewriter.modifying(op):
        rewriter.erase(block.terminator)
        block.erase()
    return True
