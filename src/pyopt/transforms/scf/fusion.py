"""Fuses two loops that have the same bounds. The fused loop is built, and kept if no dependence is then reversed."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from pyopt import ir
from pyopt.analysis import DependenceAnalysis, ValueBounds
from pyopt.dialects import scf
from pyopt.ir import Builder, Op, Value
from pyopt.rewrite import Rewriter
from pyopt.transforms.base import Reordering, TransformError

_Loop = scf.For | scf.Forall | scf.Parallel
_MOST_OPS = 128
"""A loop of more ops takes in no other, so that the pass takes linear time."""


class SCFParallelLoopFusion(Reordering, name="scf-parallel-loop-fusion"):
    """Fuse each `scf.parallel` with the next one of its block, if no iteration of that then needs another's result."""

    def run(self, op: Op) -> None:
        for block in dict.fromkeys(loop.block for loop in op.walk(scf.Parallel, post_order=True)):
            earlier: Op | None = None
            for loop in [each for each in block if isinstance(each, scf.Parallel)]:
                fused: Op = loop
                with suppress(TransformError):
                    fused = fuse_sibling(earlier, loop, assume_disjoint=self.assume_disjoint) if earlier else loop
                earlier = fused if len(list(fused.walk())) <= _MOST_OPS else None


def fuse_sibling(loop: Op, into: Op, *, assume_disjoint: bool = False) -> Op:
    """Return the loop that does the work of both, which stands where `into` did."""
    if not isinstance(loop, _Loop) or type(into) is not type(loop) or loop.parent is not into.parent or loop is into:
        raise TransformError(loop, "which is not another loop of 'scf', of the same kind and in the same block")
    first, second = (loop, into) if loop.is_before(into) else (into, loop)
    if _bounds(first) != _bounds(second):
        raise TransformError(loop, "whose bounds or whose mapping are not those of the other loop")
    between = list(first.later_ops(second))
    if not _are_independent(loop, between, assume_disjoint) or _uses(second, first):
        raise TransformError(loop, "which depends on the other loop, or on an op between the two", is_hazard=True)
    fused, count = Builder.before(into).insert(_joined(first, second)), len(list(first.regions[0].entry)) - 1
    analysis = DependenceAnalysis(fused, disjoint_arguments=assume_disjoint)
    ops = list(fused.regions[0].entry)
    early, late = ([each for op in own for each in analysis.accesses(op)] for own in (ops[:count], ops[count:]))
    pairs = [(b, a) for a in early for b in late]
    pairs += [(a, b) for b, a in pairs if not isinstance(fused, scf.For)]  # its iterations have no order
    found = (each for pair in pairs for each in analysis.dependences(*pair))
    if any(each.carrier is not None and each.levels[each.carrier].loop is fused for each in found):
        fused.erase()
        raise TransformError(
            loop, "in which an iteration shares memory with another one of the other loop", is_hazard=True
        )
    rewriter, split = Rewriter(fused.block), len(first.results)
    rewriter.replace(first, fused.results[:split])
    rewriter.replace(second, fused.results[split:])
    return fused


def _bounds(loop: Any) -> object:
    key = ValueBounds().key
    ranges = [
        (key(it.lower[0]), key(it.upper[0]), key(it.step), it.unsigned, it.variable.type) for it in loop.inductions()
    ]
    return ranges, loop.properties.get("mapping"), loop.attributes.get("mapping")


def _uses(user: Op, definer: Op) -> bool:
    return any(user.contains(each) for result in definer.results for each in result.users)


def _are_independent(loop: Op, others: list[Op], assume_disjoint: bool) -> bool:
    if DependenceAnalysis(loop, disjoint_arguments=assume_disjoint).may_interfere([loop], others):
        return False
    return not any(_uses(other, loop) or _uses(loop, other) for other in others)


def _joined(first: Any, second: Any) -> Op:
    """A detached loop with a copy of each body."""
    fused: Any = type(first).build(first.lower, first.upper, first.step, [*first.inits, *second.inits])
    fused.properties |= {key: first.properties[key] for key in ("mapping", "unsignedCmp") if key in first.properties}
    fused.attributes = first.attributes
    block, rank, ends = fused.body_block, len(first.inductions()), []
    carried = iter(block.arguments[rank:])
    for loop in (first, second):
        own = loop.body_block.arguments
        mapping: dict[Value, Value] = dict(
            zip(own, [*block.arguments[:rank], *(next(carried) for _ in own[rank:])], strict=True)
        )
        *ops, end = (op.clone(mapping) for op in loop.body_block)
        for op in ops:
            block.insert(op)
        ends.append(end)
    kept, other = ends
    kept.set_operands([*kept.operands, *other.operands])
    if isinstance(kept, scf.InParallel):
        for op in other.body_block:
            op.move_to(kept.body_block)
    else:
        kept.set_regions([*kept.regions, *(ir.Region().take_blocks(region) for region in other.regions)])
    other.erase()
    block.insert(kept)
    return fused  # type: ignore[no-any-return]
