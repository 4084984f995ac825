"""The canonical forms of `scf`: no branch whose outcome is known, and no loop that runs less than twice."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import arith, scf, tensor
from pyopt.dialects.arith import constant_integer
from pyopt.ir import Block, Op, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.canonical import CANONICAL_PATTERNS
from pyopt.transforms.canonical.common import carried
from pyopt.transforms.canonical.common.refining import refine, static_indices

on = CANONICAL_PATTERNS.on


@on(scf.If)
def _if_on_constant(op: scf.If, rewriter: Rewriter) -> bool:
    condition = constant_integer(op.condition)
    if condition is None:
        return rewriter.fail("its condition is not a constant")
    return carried.take_branch(op, rewriter, op.then_region if condition else op.else_region)


@on(scf.IndexSwitch)
def _index_switch_on_constant(op: scf.IndexSwitch, rewriter: Rewriter) -> bool:
    selector = constant_integer(op.selector)
    if selector is None:
        return rewriter.fail("its selector is not a constant")
    cases = dict(zip(op.cases, op.case_regions, strict=True))
    return carried.take_branch(op, rewriter, cases.get(selector, op.default_region))


@on(scf.ExecuteRegion)
def _inline_region(op: scf.ExecuteRegion, rewriter: Rewriter) -> bool:
    if op.no_inline or not op.body.has_one_block or not isinstance(op.body.entry.last, scf.Yield):
        return rewriter.fail("it must stay, or has control flow of its own")
    return carried.take_branch(op, rewriter, op.body)


@on(scf.For)
def _short_for(op: scf.For, rewriter: Rewriter) -> bool:
    trip_count = op.inductions()[0].trip_count
    if trip_count == 0:
        return rewriter.replace(op, op.inits)
    if trip_count == 1:
        return rewriter.replace(op, rewriter.inline_body(op.body_block, [op.lower, *op.inits]))
    body = op.body_block
    if trip_count and body.first is body.last and all(value.block is not body for value in op.yielded):
        return rewriter.replace(op, op.yielded)
    return rewriter.fail("it may run more than once")


@on(scf.Parallel, scf.Forall)
def _short_parallel_loop(op: scf.Parallel | scf.Forall, rewriter: Rewriter) -> bool:
    trip_counts = [induction.trip_count for induction in op.inductions()]
    if 0 in trip_counts:
        return rewriter.replace(op, op.inits)
    if any(count != 1 for count in trip_counts) or op.properties.get("mapping") or op.attributes:
        return rewriter.fail("it may run more than once, or is meant for a device")
    starts = [rewriter.emit(arith.Constant.of(x)) if isinstance(x, int) else x for x in op.lower]
    end, results = op.body_block.terminator, list(op.inits)
    if isinstance(op, scf.Forall):
        writes = [(write, write.dest.index - op.rank) for write in op.in_parallel.walk(tensor.ParallelInsertSlice)]
        rewriter.inline_block(op.body_block, [*starts, *op.inits])
        for write, at in writes:
            box = write.offsets, write.sizes, write.strides
            results[at] = rewriter.emit(tensor.InsertSlice(write.source, results[at], *box))
    else:
        rewriter.inline_block(op.body_block, starts)
        for at, combiner in enumerate(end.regions):
            (results[at],) = rewriter.inline_body(combiner.entry, [results[at], end.operands[at]])
    rewriter.erase(end)
    return rewriter.replace(op, results)


@on(scf.Forall)
def _static_forall(op: scf.Forall, rewriter: Rewriter) -> bool:
    return refine(op, rewriter, **{name: static_indices(getattr(op, name)) for name in ("lower", "upper", "step")})


@on(scf.While)
def _while_false(op: scf.While, rewriter: Rewriter) -> bool:
    if constant_integer(op.condition_op.condition) != 0:
        return rewriter.fail("its condition may hold")
    return rewriter.replace(op, rewriter.inline_body(op.before_block, op.inits)[1:])


on(scf.If, scf.IndexSwitch, scf.For, scf.While)(carried.forward_invariant_values)
on(scf.If, scf.IndexSwitch, scf.For, scf.While)(carried.drop_unused_values)
on(scf.If)(carried.drop_empty_else)


@on(scf.If)
def _if_as_select(op: scf.If, rewriter: Rewriter) -> bool:
    """Select the results that neither branch computes. Tensors stay: bufferization does better with the branch."""
    changed = False
    for result, *choices in zip(op.results, *(block.terminator.operands for block in _blocks(op)), strict=True):
        outside = not any(value.block.parent_op is op for value in choices)
        if result.uses and outside and not isinstance(result.type, ir.TENSOR_TYPES):
            rewriter.replace_uses(result, rewriter.emit(arith.Select(op.condition, *choices)))
            changed = True
    if changed:
        rewriter.listener.modified(op)
    return changed or rewriter.fail("its branches compute its results")


@on(scf.If)
def _if_on_not(op: scf.If, rewriter: Rewriter) -> bool:
    negation = op.condition.op
    if not isinstance(negation, arith.XOrI) or constant_integer(negation.rhs) != 1 or op.else_region.empty:
        return rewriter.fail("its condition is not a negation, or it has no 'else'")
    with rewriter.modifying(op):
        op.condition = negation.lhs
        op.set_regions(op.regions[::-1])
    return True


@on(scf.If)
def _condition_within_branch(op: scf.If, rewriter: Rewriter) -> bool:
    condition, changed = op.condition, False
    if len(condition.uses) == 1:
        return rewriter.fail("nothing else uses its condition")
    for truth, block in zip((1, 0), _blocks(op), strict=False):
        if any(condition in user.operands for user in block.walk()):
            _substitute(block, {condition: rewriter.emit(arith.Constant.of(truth, ir.I1))}, rewriter)
            changed = True
    return changed or rewriter.fail("its branches do not use its condition")


@on(scf.If)
def _join_ifs(op: scf.If, rewriter: Rewriter) -> bool:
    """Takes in all that follow on the same condition and have no results."""
    joined = False
    while isinstance(other := op.next, scf.If) and other.condition is op.condition and not other.results:
        with rewriter.modifying(op):
            if op.else_region.empty and not other.else_region.empty:
                op.else_region.insert(Block())
                rewriter.at(op.else_region.entry).insert(scf.Yield([]))
            for source, target in zip(_blocks(other), _blocks(op), strict=False):
                _substitute(source, dict(zip(op.results, target.terminator.operands, strict=True)), rewriter)
                rewriter.at(target, target.terminator).inline_body(source)
        joined = rewriter.erase(other)
    return joined or rewriter.fail("no 'if' without results follows on the same condition")


def _substitute(block: Block, values: dict[Value, Value], rewriter: Rewriter) -> None:
    if not values:
        return
    for user in block.walk():
        for index, operand in enumerate(user.operands):
            if operand in values:
                rewriter.set_operand(user, index, values[operand])


@on(scf.If)
def _join_nested_ifs(op: scf.If, rewriter: Rewriter) -> bool:
    inner = op.then_block.first
    if not (isinstance(inner, scf.If) and inner.next is op.then_block.last):
        return rewriter.fail("it holds something other than an 'if'")
    if not (op.else_region.empty and inner.else_region.empty):
        return rewriter.fail("one of the two has an 'else'")
    # Where the outer condition is false the inner one may be poison, which a select ignores and an 'and' does not.
    both = rewriter.emit(arith.Select(op.condition, inner.condition, rewriter.emit(arith.Constant.of(0, ir.I1))))
    rewriter.set_operand(inner, 0, both)
    rewriter.move(inner)
    return rewriter.erase(op)


def _blocks(op: Op) -> Sequence[Block]:
    return [block for region in op.regions for block in region]
