"""The canonical forms of `cf`: no branch whose outcome is known, and none to a block that only jumps on."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import arith, cf
from pyopt.dialects.arith import constant_integer
from pyopt.ir import Block, Value
from pyopt.rewrite import Rewriter, Rules, constant_of, match
from pyopt.transforms.canonical import CANONICAL_PATTERNS

on = CANONICAL_PATTERNS.on

CANONICAL_PATTERNS.extend(Rules(assert_true=match(cf.Assert)(1) >> []))


def taken_successor(op: ir.Op, selector: ir.Attribute | None) -> int | None:
    """Where a branch goes if its first operand is `selector`; None if that does not settle it."""
    if not isinstance(selector, ir.IntegerAttr):
        return None
    if isinstance(op, cf.Switch):
        return op.cases.index(selector) + 1 if selector in op.cases else 0
    return 1 - selector.value if isinstance(op, cf.CondBr) else None


@on(cf.CondBr, cf.Switch)
def _branch_with_one_outcome(op: cf.CondBr | cf.Switch, rewriter: Rewriter) -> bool:
    edges = [(block, op.successor_operands(index)) for index, block in enumerate(op.successors)]
    taken = 0 if len(set(edges)) == 1 else taken_successor(op, constant_of(op.operands[0]))
    return rewriter.fail("it may go either way") if taken is None else rewriter.replace(op, cf.Br(*edges[taken]))


@on(cf.CondBr)
def _branch_on_not(op: cf.CondBr, rewriter: Rewriter) -> bool:
    negation = op.condition.op
    if not isinstance(negation, arith.XOrI) or constant_integer(negation.rhs) != 1:
        return rewriter.fail("its condition is not a negation")
    weights = op.weights and op.weights[::-1]
    swapped = cf.CondBr(negation.lhs, op.false_dest, op.false_operands, op.true_dest, op.true_operands, weights)
    return rewriter.replace(op, swapped)


@on(cf.CondBr)
def _branch_as_select(op: cf.CondBr, rewriter: Rewriter) -> bool:
    if op.true_dest is not op.false_dest or len(op.true_dest.uses) > 2:
        return rewriter.fail("it is not the only way into one block")
    pairs = zip(op.true_operands, op.false_operands, strict=True)
    return rewriter.replace(
        op, cf.Br(op.true_dest, [rewriter.emit(arith.Select(op.condition, *pair)) for pair in pairs])
    )


@on(cf.Br, cf.CondBr, cf.Switch)
def _skip_jumps(op: ir.Branch, rewriter: Rewriter) -> bool:
    if op.block.previous is not None and _only_jumps(op.block):
        return rewriter.fail("the branches to its block will skip it")
    for index, successor in enumerate(op.successors):
        block, values = _destination(successor, op.successor_operands(index))
        if block is not successor:
            with rewriter.modifying(op):
                op.set_successor(index, block)
                op.set_successor_operands(index, values)
            return True
    return rewriter.fail("no successor only jumps on")


def _only_jumps(block: Block) -> bool:
    jump = block.first
    return isinstance(jump, cf.Br) and all(user is jump for argument in block.arguments for user, _ in argument.uses)


def _destination(start: Block, passed: Sequence[Value]) -> tuple[Block, Sequence[Value]]:
    """Where a run of jumps ends, and with what; `start` if it never does."""
    block, values, seen = start, passed, {start}
    while _only_jumps(block):
        given: dict[Value, Value] = dict(zip(block.arguments, values, strict=True))
        block, values = block.successors[0], [given.get(value, value) for value in block.terminator.operands]
        if block in seen:
            return start, passed
        seen.add(block)
    return block, values
