"""A base for the models of ops that update a destination."""

from __future__ import annotations

from typing import Any

from pyopt.bufferize.one_shot.buffer_types import BufferTypes
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import READ, Access, BufferType, Model, tensors
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.ir import DestinationStyle, Value


class DestinationModel(Model):
    """Reads every operand and writes the destinations. On buffers the op is the same, less its tensor results."""

    _op_base = DestinationStyle

    def access(self, op: Any, index: int, context: Context) -> Access:
        if index not in op.destination_indices:
            return READ
        return Access(reads=self.reads_destination(op, index), writes=True, same=(tied_result(op, index),))

    def reads_destination(self, op: Any, index: int) -> bool:
        """False if the op overwrites every element without looking at any."""
        return True

    def buffer_type(self, op: Any, value: Value, types: BufferTypes) -> BufferType:
        if value.op is None:  # a tensor of its own within the op's region
            raise op.error("has a region that takes tensors, which cannot be bufferized")
        return types[tied_operand(op, value)]

    def rewrite(self, op: Any, rewriter: BufferRewriter) -> None:
        updated = [index for index in op.destination_indices if rewriter.was_tensor(index)]
        rewriter.drop_tensor_results([op.operands[index] for index in updated])


def tied_result(op: DestinationStyle, index: int) -> Value:
    """Returns the result that holds the updated operand."""
    if len(op.results) == 1:
        return op.results[0]
    return op.results[len(tensors(op.operands[op.destination_indices.start : index]))]


def tied_operand(op: DestinationStyle, result: Value) -> Value:
    """Returns the destination that the result updates."""
    indices = op.destination_indices
    if len(indices) == len(op.results):
        return op.operands[indices[result.index]]
    return tensors(op.operands[indices.start : indices.stop])[result.index]
