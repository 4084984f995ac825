"""Makes one loop of perfectly nested ones whose bounds do not depend on each other. Iterations keep their order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects import affine, scf
from pyopt.ir import Op, Value
from pyopt.ir.loops import perfect_nest
from pyopt.ir.traits import AffineScope
from pyopt.manager import Pass
from pyopt.rewrite.emit import (
    Range,
    as_value,
    current_rewriter,
    emit,
    induction_value,
    insert,
    known,
    maximum,
    product,
    trip_count,
    within,
)
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.base import TransformError


class AffineLoopCoalescing(Pass, name="affine-loop-coalescing"):
    """Make one loop of each perfect nest of `affine.for` or of `scf.for`."""

    def run(self, op: Op) -> None:
        for loop in op.walk(ir.CountedLoop):
            if isinstance(loop, affine.For | scf.For) and len(nest := _band(loop)) > 1:
                _coalesce(nest)


def coalesce(loop: Op) -> Op:
    """Coalesce each band of the perfect nest that starts at `loop`, and return what is then its outermost loop."""
    if not isinstance(loop, affine.For | scf.For):
        raise TransformError(loop, "which is no 'scf.for' or 'affine.for'")
    made = {each: _coalesce(band) for each in perfect_nest(loop) if not each.erased and len(band := _band(each)) > 1}
    if not made:
        raise TransformError(loop, "which holds no loops that are perfectly nested, with independent bounds")
    return made.get(loop, loop)


def _band(loop: Any) -> list[Any]:
    band: list[Any] = []
    for inner in perfect_nest(loop):
        bounds = inner.operands[: inner.operand_indices("inits").start]
        is_chained = not band or (band[-1].iter_args, band[-1].yielded) == (inner.inits, inner.results)
        is_private = not band or all(len(each.uses) == 1 for each in band[-1].iter_args)
        is_independent = not any(loop.contains(it.block.region.op) for it in bounds)
        is_empty = inner.inductions()[0].trip_count == 0  # the new index would be divided by 0
        if is_empty or not (is_chained and is_private and is_independent and _is_simple(inner)):
            break
        band.append(inner)
    return band


def _is_simple(loop: affine.For | scf.For) -> bool:
    """A count that is no constant must be a symbol, to bound an affine loop and to divide by."""
    if isinstance(loop, scf.For):
        return loop.step.type is ir.INDEX and not loop.unsigned
    holder = next(it for it in loop.ancestors() if not isinstance(it, affine.For) or loop not in perfect_nest(it))
    has_count = AffineScope in holder.traits or loop.inductions()[0].trip_count is not None
    return loop.step > 0 and len(loop.lower_map.results) == 1 and has_count


def _coalesce(band: Sequence[Any]) -> Op:
    with emitter_for(band[0]) as emitter:
        new, indices = (_scf_loop if isinstance(band[0], scf.For) else _affine_loop)(band)
        for loop, index in zip(band, indices, strict=True):
            loop.induction_variable.replace_uses(index)
        with within(new.body_block):
            current_rewriter().inline_block(band[-1].body_block, [indices[-1], *new.iter_args])
        emitter.replace(band[0], new)
    return new


def _scf_loop(band: Sequence[scf.For]) -> tuple[ir.CountedLoop, list[Value]]:
    # The step of a loop that is never reached may be anything.
    ranges = [Range(known(loop.lower), known(loop.upper), maximum(known(loop.step), 1)) for loop in band]
    counts = list(map(trip_count, ranges))
    new = insert(scf.For.build(as_value(0), as_value(product(counts)), as_value(1), band[0].inits))
    with within(new.body_block):
        numbers = insert(affine.DelinearizeIndex(new.induction_variable, counts, [ir.INDEX] * len(band))).results
        return new, list(map(induction_value, ranges, numbers))


def _affine_loop(band: Sequence[affine.For]) -> tuple[ir.CountedLoop, list[Value]]:
    def bound(applied: affine.AppliedMap) -> ir.MixedIndex:
        return emit(affine.Min(*applied)) if applied.constant is None else applied.constant

    ranges = [Range(bound(loop.lower), bound(loop.upper), loop.step) for loop in band]
    counts = list(map(trip_count, ranges))
    new = insert(affine.For.build(0, product(counts), 1, band[0].inits))
    symbols: list[Value] = []

    def expr(number: ir.MixedIndex) -> ir.AffineExpr:
        if isinstance(number, int):
            return ir.AffineConstant(number)
        symbols.append(number)
        return ir.AffineSymbol(len(symbols) - 1)

    rest: ir.AffineExpr = ir.AffineDim(0)
    results: list[ir.AffineExpr] = []
    for bounds, count in zip(ranges[::-1], map(expr, counts[::-1]), strict=True):
        results.append(
            (rest % count if len(results) < len(band) - 1 else rest) * expr(bounds.step) + expr(bounds.lower)
        )
        rest //= count
    with within(new.body_block):
        operands = [new.induction_variable, *symbols]
        return new, [emit(affine.Apply(ir.AffineMap(1, len(symbols), (each,)), operands)) for each in results[::-1]]
