"""Gives a structured op dense copies of some operands, so that a tile is contiguous and stays in the cache."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import arith, bufferization, linalg
from pyopt.ir import Op, Value
from pyopt.manager import option
from pyopt.rewrite.emit import emit, insert
from pyopt.rewrite.emit.arithmetic import sizes_of
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.base import TransformError
from pyopt.transforms.linalg.common.arguments import as_structured, whole_permutation
from pyopt.transforms.linalg.common.legality import check_order
from pyopt.transforms.linalg.common.scratch import Scratch
from pyopt.transforms.linalg.common.selection import Step, check_not_negative, check_permutation
from pyopt.transforms.linalg.forms.generalize import copy_by, generic_like, replace_results
from pyopt.transforms.linalg.interface import set_slices
from pyopt.transforms.linalg.models.linalg import check_payload


class LinalgPackOperands(Step, name="linalg-pack-operands"):
    """Give structured ops dense copies of some of their operands. An output is copied back."""

    operands: tuple[int, ...] = option(default=(), help="Their positions, from 0; the outputs follow the inputs.")
    permutation: tuple[int, ...] = option(default=(), help="The order of an operand's first dimensions in its copy.")

    def run(self, op: Op) -> None:
        check_not_negative("operands", self.operands)
        check_permutation("permutation", self.permutation)
        super().run(op)

    def _transform(self, op: linalg.Structured) -> Promoted:
        suited = [at for at in _shaped_operands(op) if len(op.indexing_maps[at].results) >= len(self.permutation)]
        wanted = [at for at in suited if at in self.operands]
        return promote(op, wanted, permutation=self.permutation, assume_disjoint=self.assume_disjoint)


class Promoted(NamedTuple):
    op: linalg.Structured
    copies_in: Sequence[Op]
    copies_out: Sequence[Op]


def promote(
    op: Op,
    operands: Collection[int],
    *,
    permutation: Sequence[int] = (),
    convert: bool = False,
    space: ir.Attribute | None = None,
    alignment: int | None = None,
    on_stack: bool | None = None,
    assume_disjoint: bool = False,
) -> Promoted:
    """Run the op on dense copies of the operands at these positions, with their dimensions in the order given.

    With `convert`, the casts that the payload first applies to such an input are done once, by its copy.
    Unless `on_stack` says where they go, small copies are on the stack.
    """
    op = as_structured(op)
    if strays := sorted(set(operands) - set(_shaped_operands(op))):
        raise TransformError(op, f"which has no tensor or memref as operand {strays[0]}")
    orders = {at: whole_permutation(op, len(op.indexing_maps[at].results), permutation) for at in sorted(operands)}
    if not orders:
        return Promoted(op, (), ())
    check_payload(op)
    check_order(op, assume_disjoint=assume_disjoint)
    dense, maps, copies_in, copies_out = list(op.operands), list(op.indexing_maps), [], []
    casts = {at: _leading_casts(op, at) if convert and at < len(op.inputs) else [] for at in orders}
    with emitter_for(op), Scratch(op, space, alignment, on_stack) as scratch:
        for at, order in orders.items():
            source, sizes = op.operands[at], sizes_of(op.operands[at])
            element = casts[at][-1].result.type if casts[at] else linalg.scalar_type(source.type)
            target = _allocate(source, [sizes[dim] for dim in order], element, scratch, space)
            copies_in.append(_convert(source, target, order, casts[at]) if casts[at] else _copy(source, target, order))
            dense[at] = copies_in[-1].results[0] if op.results else target
            maps[at] = maps[at].replace(results=tuple([maps[at].results[dim] for dim in order]))
        if tuple(maps) == op.indexing_maps and not any(casts.values()):
            set_slices(promoted := insert(op.clone()), dense)
        else:  # it takes the old payload, out of which `_convert` has moved the casts
            promoted = generic_like(op, dense, maps, op.iterator_types)
        outputs = list(promoted.results or promoted.outputs)
        for output, at in enumerate(op.destination_indices):
            if at in orders:
                inverse = [orders[at].index(dim) for dim in range(len(orders[at]))]
                copies_out.append(_copy(outputs[output], op.operands[at], inverse))
                outputs[output] = copies_out[-1].results[0] if op.results else op.operands[at]
    replace_results(op, outputs, promoted)
    return Promoted(promoted, copies_in, copies_out)


def _shaped_operands(op: Op) -> list[int]:
    return [at for at, type in enumerate(op.operand_types) if isinstance(type, ir.TensorType | ir.MemRefType)]


def _leading_casts(op: linalg.Structured, at: int) -> list[arith.Cast]:
    """The casts through which alone the payload uses an operand."""
    value: Value = op.payload.arguments[at]
    casts = []
    while len(value.users) == 1 and isinstance(cast := value.users[0], arith.Cast) and cast.block is op.payload:
        casts.append(cast)
        value = cast.result
    return casts


def _allocate(
    like: Value, sizes: Sequence[ir.MixedIndex], element: ir.Type, scratch: Scratch, space: ir.Attribute | None
) -> Value:
    if isinstance(like.type, ir.MemRefType):
        return scratch.buffer(sizes, element)
    dynamic = [size for size in sizes if isinstance(size, Value)]
    return emit(bufferization.AllocTensor(dynamic, ir.TensorType(ir.static_part(sizes), element), memory_space=space))


def _copy(source: Value, target: Value, order: list[int]) -> Op:
    if order == sorted(order):
        return insert(linalg.Copy([source], [target]))
    return insert(linalg.Transpose([source], [target], permutation=order))


def _convert(source: Value, target: Value, order: list[int], casts: Sequence[arith.Cast]) -> Op:
    """A copy that takes the casts out of their payload, whose argument then stands for what they gave."""
    copy = copy_by([ir.AffineMap.identity(len(order)), ir.AffineMap.projection(len(order), order)], source, target)
    argument, converted, end = casts[0].source, casts[-1].result, copy.payload.terminator
    casts[0].set_operand(0, copy.payload.arguments[0])
    argument.type = converted.type
    converted.replace_uses(argument)
    for cast in casts:
        cast.move_before(end)
    end.set_operand(0, converted)
    return copy
