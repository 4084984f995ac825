"""Packs the factors that are used many times, on tensors, into the panels that the micro-kernel reads.

    C[m, n] += A[m, k] * W[n, k]        becomes     P[n1, k, n0] = W[n1 * NR + n0, k]
                                                    C[m, n1, n0] += A[m, k] * P[n1, k, n0]

A convolution is the same with several loops for m and for k, so its result has its channels last, and `layouts`
carries that through the ops that follow. In a depthwise one, n indexes A too.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from math import ceil, prod
from typing import NamedTuple, cast

from pyopt import ir
from pyopt.analysis.constancy import constant_values
from pyopt.analysis.liveness import ancestor_in_block
from pyopt.dialects import func, linalg, tensor
from pyopt.dialects.linalg.loop_nest import operand_shape
from pyopt.ir import Op, Value
from pyopt.ir.traits import Loop
from pyopt.lowering.cpu.options import Targeted
from pyopt.lowering.cpu.products.micro_kernel import LARGE_SCORES, is_packed, lanes_of, register_tile
from pyopt.lowering.cpu.tensors.layouts import Layouts
from pyopt.rewrite import Patterns, apply_greedily
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit import Emitter
from pyopt.rewrite.emit.arithmetic import constant, emit, sizes_of
from pyopt.rewrite.emit.structured import dims, elementwise, generic
from pyopt.rewrite.emit.tensors import Tensor, as_shape, empty, filled, reshape, slice_along
from pyopt.rewrite.folding import constant_of
from pyopt.target import Target
from pyopt.transforms.linalg.matching.contractions import Factor, factors_of, infer_contraction_dims
from pyopt.transforms.linalg.matching.regular import estimate, is_plain

_FEWEST_WEIGHTS, _FEWEST_ROWS = 256, 128


class LinalgPackFactors(Targeted, name="linalg-pack-factors"):
    """Pack the factors that are constant, fixed in a loop, or small beside their product, and put channels last."""

    changes_rounding = True

    def run(self, op: Op) -> None:
        if not self.reassociate:
            return
        target, pool = self.tune(op), ConstantPool(op)
        for function in (each for each in op.walk(func.Func) if not each.is_external):
            packer = _Packer(target, constant_values(function), pool)
            for each in function.walk():
                packer.visit(each)
            self.statistics["packed"] += packer.count
            if packer.count:
                apply_greedily(function, Patterns(), fold=False, simplify_regions=False)


class _Packer:
    def __init__(self, target: Target, constants: set[Value], pool: ConstantPool) -> None:
        self._target, self._constants, self._pool = target, constants, pool
        self._layouts = Layouts()
        self.count = 0

    def visit(self, op: Op) -> None:
        if isinstance(op, tensor.Pad | tensor.Concat) and self._layouts.reaches(op):
            with Emitter(op, self._pool):
                self._layouts.sink_through(op)
        elif isinstance(op, tensor.ExpandShape | tensor.CollapseShape) and self._layouts.reaches(op):
            with Emitter(op, self._pool):
                self._layouts.sink_reshape(op)
        if not isinstance(op, linalg.Structured) or len(op.results) != len(op.outputs):
            return
        before = op.inputs
        op = self._layouts.absorb(op) if self._layouts.reaches(op) else op
        moved = [map for map, *pair in zip(op.indexing_maps, before, op.inputs, strict=False) if pair[0] is not pair[1]]
        factors = factors_of(op) if is_plain(op) and len(op.inputs) == 2 else None
        is_done = any(is_packed(op, factor.operand, self._target) for factor in factors or ())
        for left, right in (factors, factors[::-1]) if factors and not is_done else ():
            if (
                left.operand != right.operand
                and self._is_reused(op, right, moved)
                and (plan := _Plan.of(op, left, right, self._target))
            ):
                with Emitter(op, self._pool) as emitter:
                    emitter.replace(op, self._pack(op, plan))
                self.count += 1
                return
        if moved and isinstance(op, linalg.Generic) and not factors:
            with Emitter(op, self._pool):
                self._layouts.follow(op, moved[0])

    def _is_reused(self, op: linalg.Structured, factor: Factor, moved: Sequence[ir.AffineMap]) -> bool:
        """A factor that is packed in each call must be small beside the work, and beside the result.

        A convolution whose image has had its channels put last needs only the first, since im2col would have to gather.
        """
        weights = op.operands[factor.operand]
        holder = _outermost_within(weights.block, op)
        if weights in self._constants or (holder is not op and Loop in holder.traits):
            return op.operands[1 - factor.operand] not in self._constants
        found = infer_contraction_dims(op, 1 - factor.operand, factor.operand)
        m, n, k = (prod(op.loop_ranges[loop] or 0 for loop in loops) for loops in (found.m, found.n, found.k))
        is_attention = bool(found.batch) and m >= 4 * min(n, k) and m * max(n, k) >= LARGE_SCORES
        fewest = _FEWEST_ROWS if any(not map.is_projected_permutation for map in moved) else max(k, _FEWEST_ROWS)
        is_small = m >= fewest and (n == 1 or n % (2 * lanes_of(op.yielded[0].type, self._target)) == 0)
        return factor.operand == 1 and (is_attention or is_small)

    def _pack(self, op: linalg.Structured, plan: _Plan) -> Tensor:
        left, right, column, width, depth = plan
        *old, within = dims(op.num_loops + 1)
        input, read = cast(Tensor, op.operands[left.operand]), op.indexing_maps[left.operand]
        if column in read.positions:  # depthwise: the lanes of the input are its channels
            order = sorted(range(input.type.rank), key=lambda dim: read.positions[dim] == column)
            input, read = (
                self._layouts.laid_out(input, order),
                read.replace(results=[read.results[dim] for dim in order]),
            )
        elif left.casts:  # once, and not for each panel
            input, left = elementwise(left.convert, input), left._replace(casts=())
        subscripts = [each * width + within if each is old[column] else each for each in read.results]
        weights = op.operands[right.operand]
        with Emitter(_outermost_within(weights.block, op), self._pool):
            panels, loops = _panels(weights, op.indexing_maps[right.operand].positions, column, width, depth)

        init, written = cast(Tensor, op.outputs[0]), op.indexing_maps[-1].positions
        groups = () if read.is_projected_permutation else loops  # those of a convolution stay beside its channels
        order = sorted(range(init.type.rank), key=lambda dim: (written[dim] == column, written[dim] in groups))
        *rows, size = (sizes_of(init)[dim] for dim in order)
        count = ceil(cast(int, size) / width)
        zeros = (
            filled([*rows, count, width], constant(0, init.type.element)),
            [*(op.indexing_maps[-1].results[dim] for dim in order), within],
        )
        ins = [(input, subscripts), (panels, [*(old[loop] for loop in loops), within])]
        (total,) = generic(lambda a, b, c: c + left.convert(a) * right.convert(b), ins, [zeros])
        total = reshape(total, [*rows, count * width])
        total = total if count * width == size else slice_along(total, len(rows), 0, size)
        if not (isinstance(init.op, linalg.Fill) and _is_zero(init.op.inputs[0])):
            total = elementwise(operator.add, total, self._layouts.laid_out(init, order))
        return as_shape(self._layouts.restored(total, order), init.type.shape)


def _is_zero(scalar: Value) -> bool:
    return getattr(constant_of(scalar), "value", None) == 0


def _outermost_within(block: ir.Block, op: Op) -> Op:
    """The op of a block that holds another; or that one, if it is in a later block."""
    return ancestor_in_block(block, op) or op


class _Plan(NamedTuple):
    left: Factor
    right: Factor
    column: int
    """The loop that is split into panels."""
    width: int
    depth: list[int]
    """The loops of the sum, in the order in which the left factor lies in memory."""

    @staticmethod
    def of(op: linalg.Structured, left: Factor, right: Factor, target: Target) -> _Plan | None:
        found, ranges = infer_contraction_dims(op, left.operand, right.operand), op.loop_ranges
        read, weighed = op.indexing_maps[left.operand], op.indexing_maps[right.operand]
        shape, lanes = (
            operand_shape(op.operands[right.operand].type),
            lanes_of(op.yielded[0].type, target),
        )
        is_simple = None not in shape and all(
            loop is not None or size == 1 for loop, size in zip(weighed.positions, shape, strict=True)
        )
        loops = [loop for loop in weighed.positions if loop is not None]
        if (
            not is_simple
            or len(set(loops)) < len(loops)
            or not found.k
            or not set(found.k) <= set(loops)
            or (ir.static_product(shape) or 0) < _FEWEST_WEIGHTS
        ):
            return None
        columns = [loop for loop in found.n if ranges[loop] != 1]
        is_depthwise = not columns and not read.is_projected_permutation
        column = max(
            [loop for loop in found.batch if loop in read.positions] if is_depthwise else columns,
            key=lambda loop: ranges[loop] or 0,
            default=None,
        )
        if column is None or (size := ranges[column] or 0) < lanes:
            return None
        if is_depthwise and size % lanes:
            return None
        rows = prod(estimate(ranges[loop]) for loop in found.m)
        whole = [
            vectors
            for vectors in range(1 if is_depthwise or size < 2 * lanes else 2, 5)
            if size % (vectors * lanes) == 0
        ]
        width = lanes * register_tile(rows, size, op.yielded[0].type, target, whole or range(1, 5))[1]
        places = {loop: at for at, result in enumerate(read.results) for loop in result.dims}
        return _Plan(left, right, column, width, sorted(found.k, key=lambda loop: places.get(loop, -1)))


def _panels(
    weights: Tensor, positions: Sequence[int | None], column: int, width: int, depth: Sequence[int]
) -> tuple[Tensor, list[int]]:
    """The packed tensor, and the loop for each of its dimensions but the last."""
    loops = [loop for loop in positions if loop is not None]
    sizes = [size for size, loop in zip(weights.type.shape, positions, strict=True) if loop is not None]
    outer = [*(loop for loop in loops if loop != column and loop not in depth), column, *depth]
    at, order = loops.index(column), list(map(loops.index, outer))
    dest = empty(
        [*(ceil(sizes[dim] / width) if dim == at else sizes[dim] for dim in order), width], weights.type.element
    )
    padding = constant(0, weights.type.element) if sizes[at] % width else None
    return emit(
        linalg.Pack(
            reshape(weights, sizes),
            dest,
            inner_dims_pos=[at],
            padding_value=padding,
            inner_tiles=[width],
            outer_dims_perm=order,
        )
    ), outer
