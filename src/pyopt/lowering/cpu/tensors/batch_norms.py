"""Folds a scale and a shift for each channel into the constant weights and the bias of the contraction before them.

    f(bias + Σ x w)  =  f(bias) + Σ x (w f')

That holds for any `f` that is affine, however a front end spells a batch norm. The slope `f'` is found by
differentiating the payload, and both it and `f(bias)` are constant, so they are computed once.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from itertools import starmap
from typing import TypeGuard, cast

from pyopt import ir
from pyopt.analysis.constancy import constant_values
from pyopt.dialects import arith, func, linalg
from pyopt.ir import Op, Value
from pyopt.manager import Pass
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit import Emitter
from pyopt.rewrite.emit.arithmetic import constant, insert, sizes_of
from pyopt.rewrite.emit.structured import Access, broadcast, dims, mapped
from pyopt.rewrite.emit.tensors import Tensor, filled
from pyopt.transforms.linalg.matching.contractions import factors_of
from pyopt.transforms.linalg.matching.regular import is_plain


class LinalgFoldBatchNorms(Pass, name="linalg-fold-batch-norms"):
    """Fold constant scales and shifts of the channels of a convolution or a product into its constant weights."""

    changes_rounding = True

    def run(self, op: Op) -> None:
        pool = ConstantPool(op)
        for function in (each for each in op.walk(func.Func) if not each.is_external):
            constants = constant_values(function)
            for contraction in [each for each in function.body.entry if isinstance(each, linalg.Structured)]:
                for weight in _weights(contraction, constants):
                    while kind := _fold_user(contraction, weight, constants, pool):
                        self.statistics[kind] += 1


def _weights(op: linalg.Structured, constants: set[Value]) -> list[int]:
    """The positions of the constant factors, if the op is a contraction of floats on tensors."""
    factors = None if op.erased or not op.results else factors_of(op, (ir.F32, ir.F64))
    if not factors or factors[0].operand == factors[1].operand:  # a square would take the scale twice
        return []
    return [each.operand for each in factors if not each.casts and op.operands[each.operand] in constants]


def _fold_user(op: linalg.Structured, weight: int, constants: set[Value], pool: ConstantPool) -> str | None:
    """Says whether it has folded one of the "scales" or of the "shifts"."""
    result, (user, *others) = cast(Tensor, op.results[0]), op.results[0].users or [op]
    if others or user.parent is not op.parent or not _is_affine_in(user, result, constants):
        return None
    accesses = zip(user.inputs, user.indexing_maps, strict=False)
    reads = [(operand, map) for operand, map in accesses if operand is not result]
    match {dim for _, map in reads for each in map.results for dim in each.dims if result.type.shape[dim] != 1}:
        case axes if len(axes) == 1:
            (axis,) = axes
        case _:
            return None
    channel, size = op.indexing_maps[-1].positions[axis], result.type.shape[axis]
    weights, positions = cast(Tensor, op.operands[weight]), op.indexing_maps[weight].positions
    if size is None or channel is None or positions.count(channel) != 1 or not _is_bias(op.outputs[0], axis, constants):
        return None

    def by_channel(map: ir.AffineMap) -> list[ir.AffineExpr | int]:
        return [ir.AffineDim(0) if each == axis else 0 for each in map.positions]

    def apply(x: Value, *others: Value) -> tuple[Value, Value]:
        rest = iter(others)
        return _value_and_slope(user, [x if operand is result else next(rest) for operand in user.inputs], x)

    is_shift = all(isinstance(each, arith.AddF) and sum(varies) == 1 for each, varies in _dependents(user, result))
    op.move_before(user)
    with Emitter(op, pool):
        init = op.outputs[0].op
        assert isinstance(init, linalg.Structured)
        bias = filled([size], init.inputs[0]) if isinstance(init, linalg.Fill) else init.inputs[0]
        ins: list[Access] = [(bias, dims(1) if isinstance(init, linalg.Fill) else by_channel(init.indexing_maps[0]))]
        ins += [(operand, by_channel(map)) for operand, map in reads]
        bias, slope = (mapped([size], lambda *each, part=part: apply(*each)[part], ins) for part in (0, 1))
        op.set_operand(len(op.inputs), broadcast(bias, [axis], sizes_of(op.outputs[0])))
        if not is_shift:
            loops = dims(weights.type.rank)
            factors: list[Access] = [(weights, loops), (slope, [loops[positions.index(channel)]])]
            op.set_operand(weight, mapped(sizes_of(weights), operator.mul, factors))
    constants.update([bias, op.operands[weight]])
    user.replace_with(op.results)
    return "shifts" if is_shift else "scales"


def _is_bias(init: Value, axis: int, constants: set[Value]) -> bool:
    """Whether a tensor is one constant, or repeats a constant vector that lies along the axis."""
    op = init.op
    if not isinstance(op, linalg.Structured) or len(op.operands) != 2 or op.inputs[0] not in constants:
        return False
    is_copy = op.yielded[0] is op.argument_for(0) and op.indexing_maps[1].is_identity
    return isinstance(op, linalg.Fill) or (is_copy and op.indexing_maps[0].positions == (axis,))


def _is_affine_in(op: Op, value: Value, constants: set[Value]) -> TypeGuard[linalg.Structured]:
    """Whether an elementwise op only adds constants to the value, and multiplies it by them."""
    if not isinstance(op, linalg.Structured) or op.result_types != (value.type,) or not is_plain(op):
        return False
    if op.payload_uses(len(op.inputs)) or not op.indexing_maps[-1].is_identity or any(op.walk(linalg.Index)):
        return False

    def suits(input: Value, map: ir.AffineMap) -> bool:
        if input is value:
            return _reads_in_step(map, op.loop_ranges)
        return input in constants and isinstance(input.type, ir.TensorType) and _is_simple(map)

    is_whole = all(map(suits, op.inputs, op.indexing_maps))
    captured = [each for each in op.used_values() if each not in op.operands]
    dependents = _dependents(op, value)
    is_yielded = any(op.yielded[0] in each.results for each, _ in dependents)
    return is_whole and is_yielded and constants.issuperset(captured) and all(starmap(_is_affine, dependents))


def _dependents(op: linalg.Structured, value: Value) -> list[tuple[Op, tuple[bool, ...]]]:
    """The ops of the payload that depend on an input, each with which of its operands do."""
    varying: set[Value] = {op.argument_for(at) for at, each in enumerate(op.inputs) if each is value}
    found = []
    for nested in list(op.payload)[:-1]:
        if any(varies := tuple(each in varying for each in nested.operands)):
            varying.update(nested.results)
            found.append((nested, varies))
    return found


def _is_affine(op: Op, varies: tuple[bool, ...]) -> bool:
    match op:
        case arith.MulF():
            return sum(varies) == 1
        case arith.DivF():
            return varies == (True, False)
    return isinstance(op, arith.AddF | arith.SubF | arith.NegF)


def _is_simple(map: ir.AffineMap) -> bool:
    return all(isinstance(each, ir.AffineDim) or each is ir.AffineConstant(0) for each in map.results)


def _reads_in_step(map: ir.AffineMap, ranges: ir.Shape) -> bool:
    """Whether the map is the identity, but for zeros where a loop runs once."""
    if not _is_simple(map) or len(map.results) != len(ranges):
        return False
    return all(at == loop or (at is None and ranges[loop] == 1) for loop, at in enumerate(map.positions))


def _value_and_slope(op: linalg.Structured, arguments: Sequence[Value], x: Value) -> tuple[Value, Value]:
    """Emits the payload, and its derivative by `x` in forward mode."""
    values = dict[Value, Value](zip(op.payload.arguments, arguments, strict=False))
    slopes: dict[Value, Value] = {own: constant(1, x.type) for own, given in values.items() if given is x}
    for nested in list(op.payload)[:-1]:
        insert(nested.clone(values))
        if not slopes.keys().isdisjoint(nested.operands):
            is_sum = isinstance(nested, arith.AddF | arith.SubF)
            fixed = {each: constant(0, x.type) for each in nested.operands if is_sum}
            slopes[nested.results[0]] = insert(nested.clone(values | fixed | slopes)).results[0]
    return values[op.yielded[0]], slopes[op.yielded[0]]
