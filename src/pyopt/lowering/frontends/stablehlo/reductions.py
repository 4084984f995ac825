"""The ops that apply a region to elements."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import stablehlo
from pyopt.dialects.stablehlo.reductions import Combining, Reduction
from pyopt.ir import Value
from pyopt.lowering.frontends.common.addressing import clamped, scatter
from pyopt.lowering.frontends.common.combining import Combiner, interleaved, on_scalars, reduce_dims, scan, sort
from pyopt.lowering.frontends.common.functions import compute
from pyopt.lowering.frontends.common.numbers import at_least_single, convert, converted, number
from pyopt.lowering.frontends.common.sliding import reduce_windows
from pyopt.lowering.frontends.driver import lowers
from pyopt.rewrite.emit import Range, loops_carrying
from pyopt.rewrite.emit.arithmetic import all_of, as_values, compare, constant, select, sizes_of
from pyopt.rewrite.emit.control import choose
from pyopt.rewrite.emit.structured import dims, elementwise, generic
from pyopt.rewrite.emit.tensors import Tensor, element_at, filled, with_element


def _combiner(op: Combining) -> Combiner:
    if (sole := op.sole_op) is None:
        return on_scalars(op.body)
    return lambda a, b: [compute(sole.name.removeprefix("stablehlo."), a, b)]


def _inits(op: Reduction) -> list[Value]:
    """In the types to accumulate in. A long sum in a narrow float would stop growing."""
    types = [result.type.element for result in op.outputs]
    types = list(map(at_least_single, types)) if isinstance(op.sole_op, stablehlo.Add | stablehlo.Multiply) else types
    return [convert(element_at(init), type) for init, type in zip(op.inits, types, strict=True)]


def _as_results(op: Combining, tensors: Sequence[Tensor]) -> list[Tensor]:
    return [converted(each, result.type.element) for each, result in zip(tensors, op.outputs, strict=True)]


lowers(stablehlo.Reduce)(lambda op: _as_results(op, reduce_dims(_combiner(op), op.inputs, _inits(op), op.dimensions)))


@lowers(stablehlo.ReduceWindow)
def _reduce_window(op: stablehlo.ReduceWindow) -> list[Tensor]:
    combine, inits = _combiner(op), _inits(op)
    if (found := op.as_scan(op.inputs[0].type.shape)) is None:
        return _as_results(op, reduce_windows(combine, op.inputs, inits, op.window_dimensions, op.windows))
    prefixes = scan(
        combine, [converted(input, init.type) for input, init in zip(op.inputs, inits, strict=True)], *found
    )
    loops = dims(op.inputs[0].type.rank)
    return _as_results(op, generic(lambda *each: combine(*inits, *each), [], [(each, loops) for each in prefixes]))


@lowers(stablehlo.SelectAndScatter)
def _select_and_scatter(op: stablehlo.SelectAndScatter) -> Tensor:
    keeps, add, extents = on_scalars(op.select), on_scalars(op.scatter), sizes_of(op.operand)

    def scatter_one(window: Sequence[Value], carried: Sequence[Tensor]) -> Sequence[Tensor]:
        def consider(within: Sequence[Value], state: Sequence[Value]) -> list[Value]:
            found, best = state[:2]
            wanted = [i * each.stride + j - each.low for i, j, each in zip(window, within, op.windows, strict=True)]
            is_inside = all_of([compare("ult", *pair) for pair in zip(wanted, extents, strict=True)])
            place = as_values(clamped(i, 1, extent) for i, extent in zip(wanted, extents, strict=True))
            candidate = element_at(op.operand, place)
            takes = is_inside & ~(found & keeps(best, candidate)[0])
            return [
                found | is_inside,
                *(select(takes, *pair) for pair in zip([candidate, *place], state[1:], strict=True)),
            ]

        def added() -> list[Tensor]:
            return [with_element(carried[0], place, *add(element_at(carried[0], place), element_at(op.source, window)))]

        nothing = [constant(0, ir.I1), number(0, op.operand.type.element), *as_values([0] * len(extents))]
        found, _, *place = loops_carrying([Range(0, size) for size in op.window_dimensions], nothing, consider)
        return choose(found, added, lambda: carried)

    result = filled(extents, element_at(op.init_value))
    return loops_carrying([Range(0, size) for size in sizes_of(op.source)], [result], scatter_one)[0]


@lowers(stablehlo.Scatter)
def _scatter(op: stablehlo.Scatter) -> Sequence[Tensor]:
    inputs, indices, updates = op.parts(op.operands)
    return scatter(op.addressing, _combiner(op), _as_results(op, inputs), indices, updates, drops=True)


@lowers(stablehlo.Sort)
def _sort(op: stablehlo.Sort) -> list[Tensor]:
    is_less = on_scalars(op.comparator)
    return sort(lambda *pair: is_less(*interleaved(*pair))[0], op.inputs, op.dimension % op.inputs[0].type.rank)


lowers(stablehlo.Map)(lambda op: elementwise(lambda *scalars: on_scalars(op.computation)(*scalars)[0], *op.inputs))
