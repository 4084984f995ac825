"""Loops and branches. Their regions move into `scf`, and a tensor of rank 0 is carried as a scalar."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from pyopt import ir
from pyopt.dialects.common.inference import Branching, Looping, number_kind
from pyopt.ir import Region, Value
from pyopt.lowering.frontends.driver import fitted
from pyopt.rewrite.emit.control import choose, current_rewriter, while_loop
from pyopt.rewrite.emit.tensors import Tensor, element_at, from_scalars


def unwrapped(values: Iterable[Value]) -> list[Value]:
    return [
        element_at(each) if isinstance(each.type, ir.TensorType) and not each.type.rank else each for each in values
    ]


def wrapped(values: Iterable[Value]) -> list[Value]:
    return [
        each if number_kind(each.type) == "?" or isinstance(each.type, ir.TensorType) else from_scalars([each])
        for each in values
    ]


def inlined(region: Region, arguments: Sequence[Value]) -> Sequence[Value]:
    return current_rewriter().inline_body(region.entry, arguments)


def is_true(condition: Tensor) -> Value:
    return element_at(condition, [0] * condition.type.rank)


def branch(op: Branching, region: Region) -> list[Value]:
    return unwrapped(fitted(inlined(region, op.operands[1:]), op.result_types))


def if_else(op: Branching) -> list[Value]:
    return wrapped(choose(is_true(op.operands[0]), *(partial(branch, op, region) for region in op.regions)))


class LoopState:
    """Tells the values that a loop changes from those that it only hands on, such as the weights in a scan."""

    def __init__(self, op: Looping) -> None:
        self._op, body = op, op.regions[1].entry
        self.changing = [
            own.index for own, given in zip(body.arguments, body.terminator.operands, strict=True) if own is not given
        ]

    def carried(self, values: Sequence[Value]) -> list[Value]:
        return unwrapped(values[at] for at in self.changing)

    def all_values(self, carried: Sequence[Value]) -> list[Value]:
        new = dict(zip(self.changing, wrapped(carried), strict=True))
        return [new.get(at, init) for at, init in enumerate(self._op.inits)]

    def advance(self, values: Sequence[Value]) -> list[Value]:
        """Moves the body to the insertion point, and gives the next carried values."""
        return self.carried(fitted(inlined(self._op.regions[1], values), self._op.result_types))


def loop(op: Looping) -> list[Value]:
    state = LoopState(op)

    def condition(*carried: Value) -> Value:
        return is_true(inlined(op.regions[0], state.all_values(carried))[0])

    return state.all_values(
        while_loop(state.carried(op.inits), condition, lambda *carried: state.advance(state.all_values(carried)))
    )
