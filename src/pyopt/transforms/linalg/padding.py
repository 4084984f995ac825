"""Rounds up the loops of a structured op, which then runs on larger copies of its operands."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.dialects import arith, linalg
from pyopt.ir import MixedIndex, Op, Value
from pyopt.manager import option
from pyopt.rewrite.emit.arithmetic import sizes_of
from pyopt.rewrite.emit.counting import ceil_quotient, divides, maximum
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.transforms.linalg.boxes import Box, reach, subscripts_of
from pyopt.transforms.linalg.contractions import factors_of
from pyopt.transforms.linalg.generalize import generalize
from pyopt.transforms.linalg.regular import emit_loop_sizes, kept_loops
from pyopt.transforms.linalg.scratch import Scratch
from pyopt.transforms.linalg.selection import Selection, Step, check_not_negative


class LinalgPad(Step, name="linalg-pad"):
    """Round up the loops of structured ops on memrefs, which then run on padded copies of their operands."""

    multiples: tuple[int, ...] = option(default=(), help="One for each loop; 0, or none, leaves a loop as it is.")

    def run(self, op: Op) -> None:
        pad_ops(self._select(op), self.multiples)


def pad_ops(selection: Selection, multiples: Sequence[int]) -> None:
    check_not_negative("multiples", multiples)
    selection.rewrite(partial(_pad, multiples))


def _pad(multiples: Sequence[int], op: linalg.Structured, emitter: Emitter) -> bool:
    with emitter:
        sizes, subscripts = emit_loop_sizes(op), subscripts_of(op)
    pairs = enumerate(zip(multiples, sizes, strict=False))
    padded = {loop: _rounded(emitter, size, step) for loop, (step, size) in pairs if step and not divides(step, size)}
    if not padded or subscripts is None:
        return False
    surplus = {loop: sizes[loop] for loop in padded if loop not in kept_loops(op)}
    negated = _factor_to_negate(op, surplus)
    box = Box([0] * len(sizes), [padded.get(loop, size) for loop, size in enumerate(sizes)])

    scratch, operands = Scratch(emitter), list(op.operands)
    emitter = scratch.emitter
    for at, (operand, map) in enumerate(zip(op.operands, op.indexing_maps, strict=True)):
        if grown := [dim for dim, result in enumerate(map.results) if not result.dims.isdisjoint(padded)]:
            with emitter:
                own, needed = sizes_of(operand), reach(emitter, subscripts[at], box).sizes
            larger = list(own)
            for dim in grown:
                is_window = map.positions[dim] is None
                larger[dim] = maximum(emitter, own[dim], needed[dim]) if is_window else needed[dim]
            operands[at] = buffer = scratch.buffer(larger, element := ir.element_of(operand.type))
            zero = -0.0 if at == negated and isinstance(element, ir.FloatType) else 0
            emitter.insert(linalg.Fill([emitter.constant(zero, element)], [buffer]))
            corner = Box([0] * len(own), own).view(emitter, buffer)
            emitter.insert(linalg.Copy([operand], [corner]))
            if at >= len(op.inputs):
                scratch.finally_insert(linalg.Copy([corner], [operand]))
    larger_op = emitter.insert(op.clone())
    larger_op.set_operands(operands)
    if surplus and negated is None:
        _skip_iterations(emitter, generalize(larger_op), surplus)
    scratch.close()
    return True


def _rounded(emitter: Emitter, size: MixedIndex, step: int) -> MixedIndex:
    """The size of a ragged tile becomes that of a whole one, which is static."""
    bound = ValueBounds().upper_bound(size)
    return step if bound is not None and bound <= step else emitter.multiply(ceil_quotient(emitter, size, step), step)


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


def _skip_iterations(emitter: Emitter, op: linalg.Structured, sizes: Mapping[int, MixedIndex]) -> None:
    """The payload keeps the old outputs where a loop has passed its size."""
    end = op.payload.terminator
    emitter = emitter.at(op.payload, end)
    is_real = emitter.all_of([emitter.compare("ult", emitter.emit(linalg.Index(at)), n) for at, n in sizes.items()])
    olds: Sequence[Value] = op.payload.arguments[len(op.inputs) :]
    end.set_operands([emitter.emit(arith.Select(is_real, new, old)) for new, old in zip(op.yielded, olds, strict=True)])
