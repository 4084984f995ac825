"""Models for the `bufferization` dialect."""

from __future__ import annotations

from pyopt.bufferize.explain.explanations import Reason
from pyopt.bufferize.one_shot.buffer_types import BufferTypes, dense_buffer
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.destination import DestinationModel
from pyopt.bufferize.one_shot.interface import MODELS, WHOLE, Access, BufferType, Model
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.dialects import bufferization, memref
from pyopt.ir import Value

LOOP_INIT = "pyopt.loop_init"
"""Marks an `alloc_tensor` that the program did not ask for, but a pass made to give a loop its own buffer."""

_FOR_LOOP = Reason(
    "loop-yield",
    "a loop works in a buffer of its own, so that no iteration has to allocate one",
    "start the loop from a tensor that nothing else uses",
)
_ALLOCATED = Reason("requested", "alloc_tensor asks for one", "use tensor.empty, or the tensor itself")
_MATERIALIZED = Reason(
    "requested",
    "it was computed elsewhere than in the destination",
    "compute it with that destination, as --eliminate-empty-tensors does",
)
_OTHER_LAYOUT = Reason("layout", "its buffer may not have the layout that to_buffer states", "state a dynamic layout")


@MODELS.register(bufferization.AllocTensor)
class _AllocTensor(Model):
    def is_defined(self, op: bufferization.AllocTensor, result: Value) -> bool:
        return op.copy is not None

    def buffer_type(self, op: bufferization.AllocTensor, value: Value, types: BufferTypes) -> BufferType:
        if op.memory_space is not None:
            return dense_buffer(value.type, op.memory_space)
        return types.fresh(value, beside=op.copy or types.stand_ins.get(op))

    def rewrite(self, op: bufferization.AllocTensor, rewriter: BufferRewriter) -> None:
        if not op.result.uses:
            op.erase()
            return
        if op not in rewriter.types.stand_ins:  # those were explained when they were decided
            reason = _FOR_LOOP if LOOP_INIT in op.attributes else _ALLOCATED
            rewriter.explain(op.copy or op.result, reason, allocates=True, copies=op.copy is not None)
        type = rewriter.types.ranked(op.result)
        rewriter.replace(rewriter.duplicate(op.copy, type) if op.copy else rewriter.allocate(type, op.dynamic_sizes))


@MODELS.register(bufferization.DeallocTensor)
class _DeallocTensor(Model):
    def access(self, op: bufferization.DeallocTensor, index: int, context: Context) -> Access:
        return Access()

    def rewrite(self, op: bufferization.DeallocTensor, rewriter: BufferRewriter) -> None:
        rewriter.insert(memref.Dealloc(op.tensor))
        rewriter.replace()


@MODELS.register(bufferization.MaterializeInDestination)
class _Materialize(DestinationModel):
    def access(self, op: bufferization.MaterializeInDestination, index: int, context: Context) -> Access:
        if index == 0:
            return Access(reads=True, elementwise=True)
        return Access(writes=True, same=op.results, in_place=True, elementwise=True, part=WHOLE, replaced_by=0)

    def rewrite(self, op: bufferization.MaterializeInDestination, rewriter: BufferRewriter) -> None:
        if op.source is not op.dest:
            rewriter.copy_operand(0, op.dest, _MATERIALIZED)
        rewriter.replace(*(op.dest for _ in op.results))


@MODELS.register(bufferization.ToTensor)
class _ToTensor(Model):
    def is_writable(self, op: bufferization.ToTensor, value: Value, context: Context) -> bool:
        return op.writable

    def is_new(self, op: bufferization.ToTensor, result: Value) -> bool:
        return False

    def buffer_type(self, op: bufferization.ToTensor, value: Value, types: BufferTypes) -> BufferType:
        return types[op.buffer]

    def rewrite(self, op: bufferization.ToTensor, rewriter: BufferRewriter) -> None:
        rewriter.cross(op.buffer, restrict=op.restrict, protect_source=op.writable)


@MODELS.register(bufferization.ToBuffer)
class _ToBuffer(Model):
    def access(self, op: bufferization.ToBuffer, index: int, context: Context) -> Access:
        return Access(reads=True, writes=not op.read_only, exposed_as=op.result)

    def rewrite(self, op: bufferization.ToBuffer, rewriter: BufferRewriter) -> None:
        buffer = rewriter.coerce(op.tensor, op.result.type, _OTHER_LAYOUT)
        rewriter.cross(buffer, read_only=op.read_only)  # the analysis has counted its writes against the tensor
