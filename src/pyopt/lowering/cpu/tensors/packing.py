"""Packs the factors that are used many times, on tensors, into the panels that the micro-kernel reads.

    C[m, n] += A[m, k] * W[n, k]        becomes     P[n1, k, n0] = W[n1 * NR + n0, k]
                                                    C[m, n1, n0] += A[m, k] * P[n1, k, n0]

A convolution is the same with several loops for m and for k, so its result has its channels last, and `layouts`
carries that through the ops that follow. In a depthwise one, n indexes A too.

Bytes are packed in pairs along k, as `P[n1, k1, n0, 2]`, and A is widened to i16, so that a step adds two terms.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from math import ceil, prod
from typing import NamedTuple, cast

from pyopt import ir
from pyopt.analysis.constancy import constant_values
from pyopt.analysis.liveness import ancestor_in_block
from pyopt.dialects import arith, func, linalg, tensor
from pyopt.dialects.linalg.loop_nest import operand_shape
from pyopt.ir import Op, Value
from pyopt.ir.traits import Loop
from pyopt.lowering.cpu.options import Targeted
from pyopt.lowering.cpu.products.micro_kernel import LARGE_SCORES, indexes_once, is_packed, lanes_of, register_tile
from pyopt.lowering.cpu.tensors.layouts import Layouts
from pyopt.rewrite import Patterns, apply_greedily
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit import Emitter
from pyopt.rewrite.emit.arithmetic import constant, emit, sizes_of
from pyopt.rewrite.emit.structured import dims, elementwise, generic
from pyopt.rewrite.emit.tensors import Tensor, as_shape, empty, filled, reshape, slice_along
from pyopt.rewrite.folding import constant_of
from pyopt.target import Target
from pyopt.transforms.linalg.matching.contractions import Factor, factors_in_order, factors_of, infer_contraction_dims
from pyopt.transforms.linalg.matching.regular import estimate, is_plain

_FEWEST_WEIGHTS, _FEWEST_ROWS = 256, 128
_FEWEST_ROWS_IN_PAIRS = 4
_NARROWEST_FOR_PAIRS = 32
"""In bytes of a vector. The targets with such vectors have `pmaddwd`."""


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
        is_done = is_done and not is_packed_in_pairs(op, self._target)
        if factors and not is_done:
            for left, right in (factors, factors[::-1]):
                is_worthwhile = left.operand != right.operand and self._is_reused(op, right, moved)
                if is_worthwhile and (plan := _Plan.of(op, left, right, self._target)):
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
        return factor.operand == 1 and (is_attention or is_small or is_packed_in_pairs(op, self._target))

    def _pack(self, op: linalg.Structured, plan: _Plan) -> Tensor:
        left, right, column, width, *_ = plan
        old, inner = dims(op.num_loops), dims(op.num_loops + len(plan.tiles))[op.num_loops :]
        input, read = cast(Tensor, op.operands[left.operand]), op.indexing_maps[left.operand]
        convert: Callable[[Value], Value] = left.convert
        if column in read.positions:  # depthwise: the lanes of the input are its channels
            order = sorted(range(input.type.rank), key=lambda dim: read.positions[dim] == column)
            input = self._layouts.laid_out(input, order)
            read = read.replace(results=[read.results[dim] for dim in order])
        elif plan.in_pairs:
            input, convert = elementwise(lambda byte: emit(left.casts[0].create([byte], [ir.I16])), input), _widened
        elif left.casts:  # once, and not for each panel
            input, convert = elementwise(left.convert, input), Factor(left.operand).convert
        split = {old[loop]: old[loop] * size + at for (loop, size), at in zip(plan.tiles.items(), inner, strict=True)}
        subscripts = [split.get(each, each) for each in read.results]
        weights = op.operands[right.operand]
        with Emitter(_outermost_within(weights.block, op), self._pool):
            panels, loops = _panels(weights, op.indexing_maps[right.operand].positions, plan)

        init, written = cast(Tensor, op.outputs[0]), op.indexing_maps[-1].positions
        groups = () if read.is_projected_permutation else loops  # those of a convolution stay beside its channels
        order = sorted(range(init.type.rank), key=lambda dim: (written[dim] == column, written[dim] in groups))
        rows, size = [sizes_of(init)[dim] for dim in order[:-1]], plan.columns
        count = ceil(size / width)
        zeros = filled([*rows, count, width], constant(0, init.type.element))
        places = [*(op.indexing_maps[-1].results[dim] for dim in order), inner[0]]
        ins = [(input, subscripts), (panels, [*(old[loop] for loop in loops), *inner])]
        (total,) = generic(lambda a, b, c: c + convert(a) * right.convert(b), ins, [(zeros, places)])
        total = reshape(total, [*rows, count * width])
        total = total if count * width == size else slice_along(total, len(rows), 0, size)
        if not (isinstance(init.op, linalg.Fill) and _is_zero(init.op.inputs[0])):
            total = elementwise(operator.add, total, self._layouts.laid_out(init, order))
        return as_shape(self._layouts.restored(total, order), init.type.shape)


def is_packed_in_pairs(op: linalg.Structured, target: Target) -> bool:
    """Whether it is a product of bytes that has rows enough to pay for packing in each call."""
    factors = factors_of(op, [ir.I32]) if op.results and len(op.inputs) == 2 else None
    if not factors or not is_plain(op):
        return False
    left, right = factors_in_order(op)
    plan = _Plan.of(op, left, right, target) if left.operand != right.operand else None
    rows = prod(estimate(op.loop_ranges[loop]) for loop in infer_contraction_dims(op).m)
    return plan is not None and plan.in_pairs and rows >= _FEWEST_ROWS_IN_PAIRS


def _is_byte(factor: Factor) -> bool:
    match factor.casts:
        case [arith.ExtSI() | arith.ExtUI() as cast]:
            return cast.source.type is ir.I8 and cast.result.type is ir.I32
    return False


def _widened(half: Value) -> Value:
    return emit(arith.ExtSI(half, ir.I32))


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
    in_pairs: bool
    """Whether two terms of each sum lie side by side, as `pmaddwd` takes them."""
    columns: int
    """How many there are. The type of the output need not say."""

    @property
    def tiles(self) -> dict[int, int]:
        """The inner dimensions of a panel, by the loop that each splits."""
        return {self.column: self.width} | ({self.depth[-1]: 2} if self.in_pairs else {})

    @staticmethod
    def of(op: linalg.Structured, left: Factor, right: Factor, target: Target) -> _Plan | None:
        found, ranges = infer_contraction_dims(op, left.operand, right.operand), op.loop_ranges
        read, weighed = op.indexing_maps[left.operand], op.indexing_maps[right.operand]
        shape, lanes = operand_shape(op.operands[right.operand].type), lanes_of(op.yielded[0].type, target)
        is_simple = None not in shape and all(
            loop is not None or size == 1 for loop, size in zip(weighed.positions, shape, strict=True)
        )
        loops = [loop for loop in weighed.positions if loop is not None]
        is_distinct, has_all_terms = len(set(loops)) == len(loops), found.k and set(found.k) <= set(loops)
        if not (is_simple and is_distinct and has_all_terms) or (ir.static_product(shape) or 0) < _FEWEST_WEIGHTS:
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
        if not indexes_once(op.indexing_maps[-1], column):
            return None
        if is_depthwise and (size % lanes or not indexes_once(read, column)):
            return None
        rows = prod(estimate(ranges[loop]) for loop in found.m)
        # Depthwise, one vector leaves registers for a row of the filter, and for the pixels that windows share.
        widths = [1] if is_depthwise else range(1 if size < 2 * lanes else 2, 5)
        whole = [vectors for vectors in widths if size % (vectors * lanes) == 0]
        width = lanes * register_tile(rows, size, op.yielded[0].type, target, whole or range(1, 5))[1]
        places = {loop: at for at, result in enumerate(read.results) for loop in result.dims}
        depth = sorted(found.k, key=lambda loop: places.get(loop, -1))
        is_narrow = _is_byte(left) and _is_byte(right) and target.vector_bytes >= _NARROWEST_FOR_PAIRS
        is_even = (ranges[depth[-1]] or 1) % 2 == 0
        in_pairs = is_narrow and is_even and indexes_once(read, depth[-1]) and not is_depthwise
        return _Plan(left, right, column, width, depth, in_pairs, size)


def _panels(weights: Tensor, positions: Sequence[int | None], plan: _Plan) -> tuple[Tensor, list[int]]:
    """The packed tensor, and the loop for each of its outer dimensions."""
    sizes = {loop: size for size, loop in zip(weights.type.shape, positions, strict=True) if loop is not None}
    loops, tiles, element = list(sizes), plan.tiles, weights.type.element
    outer = [*(loop for loop in loops if loop != plan.column and loop not in plan.depth), plan.column, *plan.depth]
    dest = empty([*(ceil(sizes[loop] / tiles.get(loop, 1)) for loop in outer), *tiles.values()], element)
    pack = linalg.Pack(
        reshape(weights, list(sizes.values())),
        dest,
        inner_dims_pos=list(map(loops.index, tiles)),
        padding_value=constant(0, element) if sizes[plan.column] % plan.width else None,
        inner_tiles=list(tiles.values()),
        outer_dims_perm=list(map(loops.index, outer)),
    )
    return emit(pack), outer
