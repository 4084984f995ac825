"""Rounds up the loops of a structured op, which then runs on larger copies of its operands.

The added iterations of a parallel loop write only padding, which is dropped. Those of a reduction loop must add no
term: a sum of products adds zeros there, and any other payload gets a `select` that keeps the old value.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import arith, linalg, tensor
from pyopt.ir import MixedIndex, Op, Value
from pyopt.ir.graph.operators import current_builder
from pyopt.manager import option
from pyopt.rewrite.emit import all_of, ceil_quotient, compare, constant, emit, insert, maximum, select
from pyopt.rewrite.emit.arithmetic import emit_size, sizes_of
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.transforms.linalg.common.arguments import size_for_each_loop
from pyopt.transforms.linalg.common.legality import as_plain, check_order
from pyopt.transforms.linalg.common.scratch import Scratch
from pyopt.transforms.linalg.common.selection import Step, check_not_negative
from pyopt.transforms.linalg.forms.generalize import generalize, replace_results
from pyopt.transforms.linalg.interface import Box, set_slices, slice_box
from pyopt.transforms.linalg.matching.contractions import factors_of
from pyopt.transforms.linalg.matching.regular import domain_of, kept_loops
from pyopt.transforms.linalg.matching.subscripts import subscripts_of


class LinalgPad(Step, name="linalg-pad"):
    """Round up the loops of structured ops, which then run on padded copies of their operands."""

    multiples: tuple[int, ...] = option(default=(), help="One for each loop; 0, or none, leaves a loop as it is.")

    def run(self, op: Op) -> None:
        check_not_negative("multiples", self.multiples)
        super().run(op)

    def _transform(self, op: linalg.Structured) -> Padded:
        return pad(op, self.multiples[: op.num_loops], assume_disjoint=self.assume_disjoint)


class Padded(NamedTuple):
    op: linalg.Structured
    pads: Sequence[Op]
    """For each operand that grew, a `tensor.pad`, or on memrefs the copy into a filled buffer."""
    copies_out: Sequence[Op]


def pad(op: Op, multiples: Sequence[int], *, copied: Collection[int] = (), assume_disjoint: bool = False) -> Padded:
    """Round each loop up to a multiple of its number, unless that is 0. A partial tile gets the size of a whole one.

    The operands at the positions `copied` get a copy even if they do not grow.
    """
    op = as_plain(op)
    subscripts, steps = subscripts_of(op), uneven_loops(op, multiples)
    if not steps and not copied:
        return Padded(op, (), ())
    check_order(op, assume_disjoint=assume_disjoint)
    padding, operands, pads, corners = NeutralPadding(op, steps), list(op.operands), [], {}
    with emitter_for(op), Scratch(op) as scratch:
        sizes = [emit_size(size) for size in domain_of(op)]
        rounded = [_rounded(size, steps[loop]) if loop in steps else size for loop, size in enumerate(sizes)]
        for at, (operand, map) in enumerate(zip(op.operands, op.indexing_maps, strict=True)):
            grown = [dim for dim, result in enumerate(map.results) if not result.dims.isdisjoint(steps)]
            if grown or (at in copied and isinstance(operand.type, ir.TensorType | ir.MemRefType)):
                corners[at] = Box.at_origin(own := sizes_of(operand))
                larger = list(own)
                for dim in grown:
                    needed = subscripts[at][dim].extent(rounded)
                    larger[dim] = maximum(own[dim], needed) if map.positions[dim] is None else needed
                operands[at], made = _grow(operand, corners[at], larger, padding.value(at), scratch)
                if isinstance(made, tensor.Pad):
                    made.nofold = at in copied
                pads.append(made)
        set_slices(padded := insert(op.clone()), operands)
        padded = padding.skip_added_terms(padded, sizes, lambda loop: emit(linalg.Index(loop)))
        outputs, copies_out = list(padded.results or padded.outputs), []
        for output, at in enumerate(op.destination_indices):
            if at in corners:
                copies_out.append(insert(linalg.Copy([slice_box(outputs[output], corners[at])], [op.operands[at]])))
                outputs[output] = copies_out[-1].results[0] if op.results else op.operands[at]
    replace_results(op, outputs, padded)
    return Padded(padded, pads, copies_out)


def uneven_loops(op: linalg.Structured, steps: Sequence[int]) -> dict[int, int]:
    """The steps that are not known to divide their loops, by loop. A step of 0 counts as dividing."""
    size_for_each_loop(op, op.num_loops, steps)
    pairs = enumerate(zip(steps, domain_of(op), strict=False))
    return {loop: step for loop, (step, size) in pairs if step > 1 and not (isinstance(size, int) and size % step == 0)}


def _rounded(size: MixedIndex, step: int) -> MixedIndex:
    bound = ValueBounds().upper_bound(size)
    return step if bound is not None and bound <= step else ceil_quotient(size, step) * step


def _grow(operand: Value, corner: Box, sizes: Sequence[MixedIndex], zero: Value, scratch: Scratch) -> tuple[Value, Op]:
    """A larger copy of an operand, and the op that puts the operand in its corner."""
    if isinstance(operand.type, ir.TensorType):
        highs = [size - own for size, own in zip(sizes, corner.sizes, strict=True)]
        type, body = operand.type.replace(shape=ir.static_part(sizes)), ir.Block([ir.INDEX] * len(sizes))
        body.insert(tensor.Yield(zero))
        padded = insert(tensor.Pad(operand, corner.offsets, highs, type, body))
        return padded.result, padded
    buffer = scratch.buffer(sizes, zero.type)
    insert(linalg.Fill([zero], [buffer]))
    return buffer, insert(linalg.Copy([operand], [slice_box(buffer, corner)]))


class NeutralPadding:
    """Keeps the iterations that are added to some loops from changing the result."""

    def __init__(self, op: linalg.Structured, loops: Collection[int], term: int | None = None) -> None:
        """`term` is an operand whose elements the op merely sums over those loops."""
        self._elements = [linalg.scalar_type(type) for type in op.operand_types]
        self._reductions = [loop for loop in loops if loop not in kept_loops(op)]
        self._negated = _factor_to_negate(op, self._reductions) if term is None else term

    def value(self, operand: int) -> Value:
        """Emit the number with which an operand is padded."""
        element = self._elements[operand]
        return constant(-0.0 if operand == self._negated and isinstance(element, ir.FloatType) else 0, element)

    def skip_added_terms(
        self, op: linalg.Structured, sizes: Sequence[MixedIndex], position: Callable[[int], Value]
    ) -> linalg.Structured:
        """Make the larger op keep its outputs where the `position` in a reduction loop has passed the old size."""
        if not self._reductions or self._negated is not None:
            return op
        op = generalize(op)
        end, olds = op.payload.terminator, op.payload.arguments[len(op.inputs) :]
        with current_builder().at(op.payload, end):
            is_real = all_of([compare("ult", position(loop), sizes[loop]) for loop in self._reductions])
            end.set_operands([select(is_real, new, old) for new, old in zip(op.yielded, olds, strict=True)])
        return op


def _factor_to_negate(op: linalg.Structured, loops: Collection[int]) -> int | None:
    """If the op sums products that are all of two zeros in the padding of those loops, the first factor's operand.

    It is padded with -0, since adding +0 would change a sum of -0.
    """
    if (factors := factors_of(op)) is None or factors[0].operand == factors[1].operand:
        return None
    if any(loop not in op.indexing_maps[factor.operand].positions for factor in factors for loop in loops):
        return None
    keeps_sign = all(isinstance(cast, arith.ExtF | arith.TruncF) for cast in factors[0].casts)
    return factors[0].operand if keeps_sign or isinstance(op.yielded[0].type, ir.IntegerType) else None
