"""Simplifies the control flow between the blocks of a region."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.ir import Block, BlockArgument, Branch, Op, Region, Value, is_removable, reverse_post_order
from pyopt.ir.traits import Pure
from pyopt.rewrite.rewriter import Rewriter


def erase_unreachable_blocks(region: Region) -> bool:
    """Returns whether there were any."""
    reachable = set(reverse_post_order(region))
    doomed = [block for block in region if block not in reachable]
    for block in doomed:
        for op in block.walk():
            op.drop_references()
    for block in doomed:
        block.erase()
    return bool(doomed)


def simplify_region(region: Region) -> bool:
    """Drop unreachable blocks and needless block arguments, and join straight lines. Returns whether it changed."""
    steps = (erase_unreachable_blocks, _forward_arguments, _erase_dead_arguments, _join_blocks)
    return any([step(region) for step in steps])  # noqa: C419 (every step must run)


def _inner_blocks(region: Region) -> list[Block]:
    """The blocks whose arguments all come from branches that are understood."""
    return [block for block in reverse_post_order(region)[1:] if all(isinstance(op, Branch) for op, _ in block.uses)]


def incoming_values(block: Block) -> list[tuple[Value, ...]]:
    """What each branch to the block passes to it."""
    return [op.successor_operands(index) for op, index in block.uses if isinstance(op, Branch)]


def _forward_arguments(region: Region) -> bool:
    """Replace each argument that only ever gets one value, apart from itself."""
    changed = False
    for block in _inner_blocks(region):
        for argument, values in zip(block.arguments, zip(*incoming_values(block), strict=True), strict=True):
            others = set(values) - {argument}
            if len(others) == 1 and argument.uses:
                argument.replace_uses(others.pop())
                changed = True
    return changed


def _erase_dead_arguments(region: Region) -> bool:
    """An argument is dead if no effect depends on it, even if it feeds itself round a loop."""
    incoming = {block: incoming_values(block) for block in _inner_blocks(region) if block.arguments}
    if not incoming:
        return False
    live = _live_parts(region, incoming)
    dead = {block: [argument for argument in block.arguments if argument not in live] for block in incoming}
    if not any(dead.values()):
        return False
    for block in filter(dead.get, incoming):
        for branch, index in list(block.uses):
            assert isinstance(branch, Branch)
            passed = zip(branch.successor_operands(index), block.arguments, strict=True)
            branch.set_successor_operands(index, [value for value, argument in passed if argument in live])
    doomed = [op for block in region for op in block if op not in live]
    for op in doomed:
        for nested in op.walk():
            nested.drop_references()
    for op in doomed:
        op.erase()
    for block, arguments in dead.items():
        for argument in reversed(arguments):
            block.erase_argument(argument.index)
    return True


def _live_parts(region: Region, incoming: dict[Block, list[tuple[Value, ...]]]) -> set[Op | Value]:
    pending: list[Op | Value] = [op for block in region for op in block if op is block.last or not is_removable(op)]
    live: set[Op | Value] = set()
    while pending:
        part = pending.pop()
        if part in live:
            continue
        live.add(part)
        if isinstance(part, BlockArgument):
            pending += (values[part.index] for values in incoming.get(part.block, ()))
        elif isinstance(part, Op):
            pending += _needs(part, incoming)
        elif part.op is not None and part.block.parent is region:
            pending.append(part.op)
    return live


def _needs(op: Op, incoming: dict[Block, list[tuple[Value, ...]]]) -> Iterator[Value]:
    """What the op uses, less what it only hands on to arguments that may yet prove dead."""
    if isinstance(op, Branch):
        spans = zip(op.successors, op.forwarded(), strict=True)
        handed = {index for successor, span in spans if successor in incoming for index in span}
        return (operand for index, operand in enumerate(op.operands) if index not in handed)
    return (operand for nested in op.walk() for operand in nested.operands)


def _join_blocks(region: Region) -> bool:
    """Append a block to its only predecessor, if that does nothing but jump to it."""
    changed = False
    for block in _inner_blocks(region):
        (branch, _), *others = block.uses
        if not others and len(branch.successors) == 1 and Pure in branch.traits and branch.parent is not block:
            assert isinstance(branch, Branch)
            rewriter, passed = Rewriter(branch.block), branch.successor_operands(0)
            rewriter.erase(branch)
            rewriter.inline_block(block, passed)
            block.erase()
            changed = True
    return changed
