"""Gives an op on tensors a destination of its own: a new tensor, or a new buffer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from pyopt import ir
from pyopt.dialects import bufferization, linalg, memref, tensor, vector
from pyopt.ir import Op, Value
from pyopt.rewrite.emit import as_values, current_rewriter, emit, insert, known, within
from pyopt.rewrite.emit.arithmetic import dynamic_sizes, sizes_of
from pyopt.rewrite.emit.emitter import emitter_for
from pyopt.rewrite.emit.indices import dynamic_result_sizes
from pyopt.transforms.base import TransformError
from pyopt.transforms.licm import hoist_from
from pyopt.transforms.linalg.forms.decomposition import uniform_border, with_source
from pyopt.transforms.linalg.forms.generalize import replace_results
from pyopt.transforms.linalg.interface import Box, slice_box
from pyopt.transforms.linalg.matching.regular import is_overwritten


def to_destination_style(op: Op) -> Op:
    """Replace a `tensor.from_elements`, `generate` or `pad` by updates of a `tensor.empty`, and return the last."""
    if isinstance(op, ir.DestinationStyle):
        return op
    if not isinstance(op, tensor.FromElements | tensor.Generate | tensor.Pad):
        raise TransformError(op, "which is no 'tensor.from_elements', 'tensor.generate' or 'tensor.pad'")
    with emitter_for(op) as emitter:
        type = op.result.type
        value = emit(tensor.Empty(dynamic_result_sizes(op.result), type))
        if isinstance(op, tensor.FromElements):
            for element, point in zip(op.elements, product(*map(range, type.static_shape)), strict=True):
                value = emit(tensor.Insert(element, value, as_values(point)))
        else:
            (value,) = _fill(op, value).results
        if isinstance(op, tensor.Pad):
            value = with_source(op, value, sizes_of(op.source))
        emitter.replace(op, value)
    assert value.op is not None
    return value.op


def _fill(op: tensor.Generate | tensor.Pad, dest: Value[Any]) -> Op:
    """Sets each element to what the op's body yields for it."""
    if isinstance(op, tensor.Pad):
        hoist_from(op)
        if border := uniform_border(op):
            return insert(linalg.Fill([border], [dest]))
    rank = dest.type.rank
    generic = insert(linalg.Generic([], [dest], [ir.AffineMap.identity(rank)], ["parallel"] * rank))
    with within(generic.payload):
        indices = [emit(linalg.Index(dim)) for dim in range(rank)]
        insert(linalg.Yield(current_rewriter().inline_body(op.body.entry, indices)))
    return generic


class AllocationOptions(NamedTuple):
    """How to allocate."""

    space: ir.Attribute | None = None
    on_stack: bool = False
    frees: bool = False
    """Whether the buffer is freed at the end of its block. Bufferization copies a result that outlives that."""


class Allocated(NamedTuple):
    buffers: Sequence[Value]
    ops: Sequence[Op]
    """All that is new."""


def bufferize_to_allocation(op: Op, how: AllocationOptions, *, only_destination: bool = False) -> Allocated:
    """Compute the results of an op in new buffers. With `only_destination`, the op itself stays on tensors."""
    inner = op.masked_op if isinstance(op, vector.Mask) else op
    has_form = isinstance(inner, linalg.Structured | vector.TransferWrite | tensor.Insert)
    is_known = has_form or (isinstance(op, ir.DestinationStyle) and only_destination)
    if not op.results or not (is_known or isinstance(op, tensor.Pad | bufferization.AllocTensor)):
        raise TransformError(op, "which is no pad, 'alloc_tensor', structured op, insertion or transfer on tensors")
    block, before, after = op.block, op.previous, op.next
    with emitter_for(op):
        if isinstance(op, tensor.Pad | bufferization.AllocTensor):
            buffers = [_new_tensor(op, how)]
        else:
            assert isinstance(inner, ir.DestinationStyle)
            buffers = [_copy_of(inner, at, how) for at in inner.destination_indices]
        tensors = [
            emit(bufferization.ToTensor(buffer, result.type, restrict=True, writable=True))
            for buffer, result in zip(buffers, op.results, strict=True)
        ]
        if isinstance(inner, ir.DestinationStyle):
            for at, new in zip(inner.destination_indices, tensors, strict=True):
                inner.set_operand(at, new)
        if not (isinstance(inner, ir.DestinationStyle) and only_destination):
            if isinstance(inner, ir.DestinationStyle):
                _on_buffers(inner, buffers)
                for new in tensors:  # it reads the buffer, so it must follow the op
                    new.op.move_before(op)  # type: ignore[union-attr]
            replace_results(op, tensors, op.previous or op)
    made = list(_between(before.next if before else block.first, after, op))
    return Allocated(buffers, made)


def _between(first: Op | None, end: Op | None, skipped: Op) -> Iterator[Op]:
    while first is not None and first is not end:
        if first is not skipped:
            yield first
        first = first.next


def _allocate(like: ir.TensorType, sizes: Sequence[Value], how: AllocationOptions, block: ir.Block) -> Value:
    kind = memref.Alloca if how.on_stack else memref.Alloc
    buffer = emit(kind(sizes, ir.MemRefType(like.shape, like.element, None, how.space)))
    if how.frees and not how.on_stack:
        ir.Builder.before(block.terminator).insert(memref.Dealloc(buffer))
    return buffer


def _new_tensor(op: tensor.Pad | bufferization.AllocTensor, how: AllocationOptions) -> Value:
    source = op.source if isinstance(op, tensor.Pad) else op.copy
    sizes = dynamic_sizes(source) if source and not isinstance(op, tensor.Pad) else dynamic_result_sizes(op.result)
    place = buffer = _allocate(op.result.type, sizes, how, op.block)
    if isinstance(op, tensor.Pad):
        if any(known(width) != 0 for width in (*op.low, *op.high)):
            _fill(op, buffer)
        if 0 in op.source.type.shape:
            return buffer
        place = slice_box(buffer, Box(op.low, tuple(sizes_of(op.source))))
    if source:
        insert(bufferization.MaterializeInDestination(source, place, writable=True))
    return buffer


def _copy_of(op: ir.DestinationStyle, at: int, how: AllocationOptions) -> Value:
    dest: Value[Any] = op.operands[at]
    buffer = _allocate(dest.type, dynamic_sizes(dest), how, current_rewriter().block)
    if not (isinstance(op, linalg.Structured) and is_overwritten(op, at)) and not isinstance(dest.op, tensor.Empty):
        insert(bufferization.MaterializeInDestination(dest, buffer, writable=True))
    return buffer


def _on_buffers(op: ir.DestinationStyle, buffers: Sequence[Value]) -> None:
    if isinstance(op, tensor.Insert):
        insert(memref.Store(op.scalar, buffers[0], op.indices))
        return
    operands, own = list(op.operands), dict(zip(op.destination_indices, buffers, strict=True))
    for at, value in enumerate(operands):
        if isinstance(type := value.type, ir.TensorType):
            strided = ir.MemRefType(type.shape, type.element, ir.StridedLayout((None,) * type.rank, None))
            operands[at] = own.get(at) or emit(bufferization.ToBuffer(value, strided, read_only=True))
    twin = op.create(operands, (), op.properties, op.attributes, map(ir.clone_region, op.regions))
    mask = op.masking_op if isinstance(op, vector.Maskable) else None
    insert(vector.Mask.around(twin, mask.mask) if mask else twin)  # type: ignore[arg-type]
