"""The canonical forms of `bufferization`: no round trips between tensors and buffers, and no needless clones."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import arith, bufferization, memref
from pyopt.rewrite import Rewriter
from pyopt.transforms.canonical import CANONICAL_PATTERNS
from pyopt.transforms.canonical.common import shapes
from pyopt.transforms.canonical.common.refining import replace_with_cast, says_as_much

on = CANONICAL_PATTERNS.on


@on(bufferization.ToBuffer)
def _buffer_of_tensor_of_buffer(op: bufferization.ToBuffer, rewriter: Rewriter) -> bool:
    inner = op.tensor.op
    if not isinstance(inner, bufferization.ToTensor):
        return rewriter.fail("its tensor does not come from a buffer")
    if not _always_casts(inner.buffer.type, op.result.type):
        return rewriter.fail("the buffer may have another layout")
    if not _only_read_before_any_write(op.result, inner):
        return rewriter.fail("one of the two buffers may change while the other is in use")
    return replace_with_cast(op, rewriter, inner.buffer)


def _only_read_before_any_write(buffer: ir.Value, start: ir.Op) -> bool:
    """Whether all users only read the buffer, in the block of `start`, with no write to memory since `start`."""
    users = set(buffer.users)
    if not all(isinstance(user, memref.Dim) or (ir.Effect.READ, buffer) in user.effects() for user in users):
        return False
    for op in start.later_ops():
        if not users or any(effect not in (ir.Effect.READ, ir.Effect.ALLOCATE) for effect, _ in ir.all_effects(op)):
            break
        users.difference_update(op.walk())
    return not users


@on(bufferization.ToTensor)
def _tensor_of_buffer_of_tensor(op: bufferization.ToTensor, rewriter: Rewriter) -> bool:
    inner = op.buffer.op
    if not isinstance(inner, bufferization.ToBuffer):
        return rewriter.fail("its buffer does not come from a tensor")
    if not (inner.read_only or op.previous is op.buffer.op):
        return rewriter.fail("the buffer may have been written")
    return replace_with_cast(op, rewriter, inner.tensor)


@on(bufferization.Clone)
def _clone_of_dying_buffer(op: bufferization.Clone, rewriter: Rewriter) -> bool:
    """A buffer that is freed straight after it is cloned can serve as the clone."""
    free = op.next
    if not (isinstance(free, memref.Dealloc) and free.memref is op.source):
        return rewriter.fail("its source lives on")
    if not _always_casts(op.source.type, op.result.type):
        return rewriter.fail("its source may have another layout")
    return replace_with_cast(op, rewriter, op.source) and rewriter.erase(free)


@on(bufferization.Clone)
def _erase_unread_clone(op: bufferization.Clone, rewriter: Rewriter) -> bool:
    if not all(isinstance(user, memref.Dealloc) for user, _ in op.result.uses):
        return rewriter.fail("the clone is used")
    for user in op.result.users:
        rewriter.erase(user)
    return rewriter.erase(op)


@on(bufferization.Dealloc)
def _drop_unowned_buffers(op: bufferization.Dealloc, rewriter: Rewriter) -> bool:
    owned = [at for at, condition in enumerate(op.conditions) if arith.constant_integer(condition) != 0]
    if not owned:
        return rewriter.replace(op, [rewriter.emit(arith.Constant.of(0, ir.I1)) for _ in op.results])
    if len(owned) == len(op.conditions):
        return rewriter.fail("it may free each of its buffers")
    memrefs, conditions = [op.memrefs[at] for at in owned], [op.conditions[at] for at in owned]
    return rewriter.replace(op, bufferization.Dealloc(memrefs, conditions, op.retained))


on(bufferization.AllocTensor)(shapes.static_sizes)


def _always_casts(source: ir.Type, result: ir.Type) -> bool:
    return source is result or says_as_much(source, result)
