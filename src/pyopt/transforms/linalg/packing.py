"""Gives a structured op dense copies of some operands, so that a tile is contiguous and stays in the cache."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import Op, Value
from pyopt.manager import option
from pyopt.rewrite.emit.arithmetic import sizes_of
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.transforms.linalg.scratch import Scratch
from pyopt.transforms.linalg.selection import Selection, Step, check_not_negative, check_permutation


class LinalgPackOperands(Step, name="linalg-pack-operands"):
    """Give structured ops on memrefs dense copies of some of their operands. An output is copied back."""

    operands: tuple[int, ...] = option(default=(), help="Their positions, from 0; the outputs follow the inputs.")
    permutation: tuple[int, ...] = option(default=(), help="The order of an operand's first dimensions in its copy.")

    def run(self, op: Op) -> None:
        pack_operands(self._select(op), self.operands, self.permutation)


def pack_operands(selection: Selection, operands: Sequence[int], permutation: Sequence[int]) -> None:
    check_not_negative("operands", operands)
    check_permutation("permutation", permutation)
    selection.rewrite(partial(_pack, operands, permutation))


def _pack(wanted: Sequence[int], permutation: Sequence[int], op: linalg.Structured, emitter: Emitter) -> bool:
    types = {
        at: type
        for at, type in enumerate(op.operand_types)
        if at in wanted and isinstance(type, ir.MemRefType) and type.rank >= len(permutation)
    }
    if not types:
        return False
    scratch, operands, maps = Scratch(emitter), list(op.operands), list(op.indexing_maps)
    emitter = scratch.emitter
    for at, type in types.items():
        order = [*permutation, *range(len(permutation), type.rank)]
        with emitter:
            sizes = sizes_of(op.operands[at])
        operands[at] = scratch.buffer([sizes[dim] for dim in order], type.element)
        maps[at] = maps[at].replace(results=tuple([maps[at].results[dim] for dim in order]))
        emitter.insert(_copy(op.operands[at], operands[at], order))
        if at >= len(op.inputs):
            scratch.finally_insert(_copy(operands[at], op.operands[at], list(map(order.index, range(type.rank)))))
    if tuple(maps) == op.indexing_maps:
        emitter.insert(op.clone()).set_operands(operands)
    else:
        inputs, outputs = operands[: len(op.inputs)], operands[len(op.inputs) :]
        emitter.insert(linalg.Generic(inputs, outputs, maps, op.iterator_types, ir.Region().take_blocks(op.body)))
    scratch.close()
    return True


def _copy(source: Value, target: Value, order: list[int]) -> Op:
    if order == sorted(order):
        return linalg.Copy([source], [target])
    return linalg.Transpose([source], [target], permutation=order)
