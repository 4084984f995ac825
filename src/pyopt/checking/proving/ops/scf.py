"""`scf`, and the loops and branches that `affine` shares with it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count, product
from typing import Any

from pyopt import ir
from pyopt.checking.proving.access import Slice
from pyopt.checking.proving.executor import Executor, means
from pyopt.checking.proving.outcomes import UnknownError
from pyopt.checking.proving.terms import SMTTerm, sort_of
from pyopt.dialects import scf, tensor


def iterations(
    ex: Executor, lower: SMTTerm, upper: SMTTerm, step: SMTTerm, unsigned: bool = False
) -> Iterator[SMTTerm]:
    """Counts one bit wider than the bounds, so that the last step cannot wrap."""
    terms = ex.terms
    if not unsigned and None not in (numbers := [each.number for each in (lower, upper, step)]):
        ex.path.require(terms.binary("cmpi.sgt", step, 0))
        yield from (terms.constant(number, lower.sort) for number in range(*numbers))  # type: ignore[arg-type]
        return
    variable = lower
    wide, end, stride = (
        terms.resized(each, ir.IntegerType(each.sort.width + 2), not unsigned) for each in (lower, upper, step)
    )
    ex.path.require(terms.binary("cmpi.sgt", stride, 0))
    for trips in count(1):
        if not ex.path.decide(goes_on := terms.binary("cmpi.slt", wide, end)):
            return
        if goes_on.bits is None:
            ex.path.count_trip(trips)
        yield variable
        variable, wide = terms.binary("addi", variable, step), terms.binary("addi", wide, stride)


def parallel_points(ex: Executor, *bounds: Sequence[SMTTerm]) -> Iterator[tuple[SMTTerm, ...]]:
    points = product(*(list(iterations(ex, *each)) for each in zip(*bounds, strict=True)))
    with ex.memory.in_parallel() as current:
        for current[0], point in enumerate(points):
            with ex.stack_scope():
                yield point


def run_loop(ex: Executor, body: ir.Block, variables: Iterator[SMTTerm], carried: Sequence[Any]) -> list[Any]:
    for variable in variables:
        with ex.stack_scope():
            carried = ex.run_block(body, [variable, *carried])
    return list(carried)


def run_if(ex: Executor, op: ir.Op, condition: SMTTerm) -> list[Any]:
    """A branch that only computes scalars becomes a selection, which spares a case split for each element."""
    only_computes = op.results and all(
        isinstance(type, ir.IntegerType | ir.IndexType | ir.FloatType) for type in op.result_types
    )
    if condition.bits is None and only_computes and all(map(_only_reads, op.walk())):
        ex.path.require_defined(condition)
        sides = []
        for region, guard in zip(op.regions, (condition, ex.terms.negated(condition)), strict=True):
            sides.append([ex.terms.poison(sort_of(type)) for type in op.result_types])
            with ex.path.only_if(guard):
                sides[-1] = ex.run_region(region)
        return [ex.terms.select(condition, *pair) for pair in zip(*sides, strict=True)]
    region = op.regions[0 if ex.path.decide(condition) else 1]
    return [] if region.empty else ex.run_region(region)


def _only_reads(op: ir.Op) -> bool:
    is_plain = not op.regions or op.name in ("scf.if", "affine.if")
    return is_plain and all(effect is ir.Effect.READ for effect, _ in op.effects())


means(scf.If)(run_if)
means(scf.ExecuteRegion)(lambda ex, op: ex.run_region(op.body))


@means(scf.For)
def _for(ex: Executor, op: scf.For, lower: SMTTerm, upper: SMTTerm, step: SMTTerm, *inits: Any) -> list[Any]:
    return run_loop(ex, op.body_block, iterations(ex, lower, upper, step, op.unsigned), inits)


@means(scf.While)
def _while(ex: Executor, op: scf.While, *carried: Any) -> list[Any]:
    trips, values = 0, list(carried)
    while True:
        condition, *values = ex.run_block(op.before_block, values)
        if not ex.path.decide(condition):
            return values
        ex.path.count_trip(trips := trips + (condition.bits is None))
        values = ex.run_block(op.after_block, values)


@means(scf.IndexSwitch)
def _index_switch(ex: Executor, op: scf.IndexSwitch, selector: SMTTerm) -> list[Any]:
    cases = zip(op.cases, op.case_regions, strict=True)
    chosen = (region for case, region in cases if ex.path.decide(ex.terms.binary("cmpi.eq", selector, case)))
    return ex.run_region(next(chosen, op.default_region))


@means(scf.Parallel)
def _parallel(ex: Executor, op: scf.Parallel, *_: Any) -> list[Any]:
    results = ex.all(op.inits)
    for point in parallel_points(ex, *map(ex.all, (op.lower, op.upper, op.step))):
        reductions = zip(op.reduce_op.reductions, results, ex.run_block(op.body_block, point), strict=True)
        results = [ex.run_region(region, pair)[0] for region, *pair in reductions]
    return results


@means(scf.Forall)
def _forall(ex: Executor, op: scf.Forall, *_: Any) -> list[Any]:
    """Each iteration sees the initial tensors, and writes to buffers, in which overlapping writes show as races."""
    inits = ex.all(op.inits)
    shared = [ex.memory.holding(type, init, "given") for type, init in zip(op.result_types, inits, strict=True)]
    for point in parallel_points(ex, *([ex.term(each) for each in bounds] for bounds in (op.lower, op.upper, op.step))):
        ex.run_block(op.body_block, [*point, *inits])
        for write in op.in_parallel.body_block:
            if not isinstance(write, tensor.ParallelInsertSlice) or write.dest not in op.shared_outs:
                raise UnknownError(f"a proof has no meaning for '{write.name}' here", write.location)
            view = shared[write.dest.index - op.rank]
            ex.memory.write(view, ex[write.source], Slice.of(ex, write, view.shape).positions(view, write.kept_dims))
    return list(map(ex.memory.read, shared))
