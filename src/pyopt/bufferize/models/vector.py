"""Models for the `vector` dialect."""

from __future__ import annotations

from pyopt.bufferize.one_shot.buffer_types import BufferTypes
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.destination import DestinationModel
from pyopt.bufferize.one_shot.interface import MODELS, Access, BufferType, Model, is_tensor
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.dialects import vector
from pyopt.dialects.arith import constant_integer
from pyopt.ir import Op, Value


@MODELS.register(vector.TransferRead, vector.Gather)
class _Unchanged(Model):
    def rewrite(self, op: Op, rewriter: BufferRewriter) -> None:
        rewriter.keep()


@MODELS.register(vector.TransferWrite)
class _TransferWrite(DestinationModel):
    def reads_destination(self, op: vector.TransferWrite, index: int) -> bool:
        """A mask, a smaller vector or one of lower rank leaves old elements standing."""
        if op.mask or op.masking_op or any(constant_integer(at) != 0 for at in op.indices):
            return True
        written = dict(zip(op.permutation_map.positions, op.vector_type.static_shape, strict=False))
        return any(size is None or size > written.get(dim, 1) for dim, size in enumerate(op.base.type.shape))


MODELS.add(vector.Scatter, DestinationModel())


@MODELS.register(vector.Yield)
class _Yield(_Unchanged):
    def access(self, op: vector.Yield, index: int, context: Context) -> Access:
        return Access(reads=True, same=(op.block.region.op.results[index],), in_place=True)


@MODELS.register(vector.Mask)
class _Mask(Model):
    def buffer_type(self, op: vector.Mask, value: Value, types: BufferTypes) -> BufferType:
        return types[op.mask_region.entry.terminator.operands[value.index]]

    def rewrite(self, op: vector.Mask, rewriter: BufferRewriter) -> None:
        terminator = op.mask_region.entry.terminator
        pairs = list(zip(terminator.operands, op.results, strict=True))
        terminator.set_operands([value for value, result in pairs if not is_tensor(result)])
        rewriter.drop_tensor_results([value for value, result in pairs if is_tensor(result)])
