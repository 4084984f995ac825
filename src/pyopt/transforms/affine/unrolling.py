"""Unrolls innermost affine loops."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import affine
from pyopt.ir import AffineDim, AffineMap, Builder, Op, Value
from pyopt.manager import Pass, option

_FULL = -1


class AffineLoopUnroll(Pass, name="affine-loop-unroll"):
    """Unroll each innermost affine loop that has constant bounds. A second loop does the remaining iterations."""

    unroll_factor: int = option(default=4, help="How many iterations become one; -1 for all.")
    unroll_up_to_factor: bool = option(default=False, help="Unroll a shorter loop fully.")
    unroll_num_reps: int = option(default=1, help="How many times to unroll the loops that are then innermost.")

    def run(self, op: Op) -> None:
        if self.unroll_factor < 1 and self.unroll_factor != _FULL:
            raise ir.Error(f"unroll-factor must be positive or -1, not {self.unroll_factor}")
        for _ in range(self.unroll_num_reps):
            for loop in [each for each in op.walk(affine.For) if list(each.walk(affine.For)) == [each]]:
                start, trips = loop.lower.constant, loop.inductions()[0].trip_count
                if start is None or not trips:
                    continue
                is_full = self.unroll_factor == _FULL or (self.unroll_up_to_factor and trips < self.unroll_factor)
                if (factor := trips if is_full else self.unroll_factor) <= trips and (factor > 1 or is_full):
                    _unroll(loop, start, trips, factor)


def _unroll(loop: affine.For, start: int, trips: int, factor: int) -> None:
    builder, end = Builder.before(loop), start + (trips - trips % factor) * loop.step
    if factor == trips:
        loop.replace_with(
            _repeat(loop, builder, builder.emit(affine.Apply(*affine.AppliedMap.of(start))), factor, loop.inits)
        )
        return
    unrolled = builder.insert(affine.For.build(start, end, loop.step * factor, loop.inits))
    inner = builder.at(unrolled.body_block)
    inner.insert(affine.Yield(_repeat(loop, inner, unrolled.induction_variable, factor, unrolled.iter_args)))
    if trips % factor:
        loop.lower_map, loop.lower_operands = affine.AppliedMap.of(end)
        loop.inits = unrolled.results
    else:
        loop.replace_with(unrolled.results)


def _repeat(loop: affine.For, builder: Builder, first: Value, count: int, carried: Sequence[Value]) -> Sequence[Value]:
    """Inserts copies of the body for consecutive iterations, and returns what the last yields."""
    for copy in range(count):
        shift = AffineMap(1, 0, (AffineDim(0) + copy * loop.step,))
        index = builder.emit(affine.Apply(shift, [first])) if copy else first
        mapping = dict[Value, Value](zip(loop.body_block.arguments, (index, *carried), strict=True))
        for op in list(loop.body_block)[:-1]:
            builder.insert(op.clone(mapping))
        carried = [mapping.get(value, value) for value in loop.yielded]
    return carried
