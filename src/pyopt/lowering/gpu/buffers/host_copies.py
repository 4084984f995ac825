"""Allocates, copies and frees the buffers of the device, from the host."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from pyopt import ir
from pyopt.analysis.alias import source_through
from pyopt.dialects import gpu, memref
from pyopt.ir import MixedIndex, Value
from pyopt.ir.graph.operators import current_builder
from pyopt.rewrite.emit.arithmetic import (
    all_of,
    as_values,
    compare,
    delinearize,
    emit,
    insert,
    maximum,
    minimum,
    product,
    size_of,
)
from pyopt.rewrite.emit.control import if_then
from pyopt.rewrite.emit.layout import Layout


def _refusal(type: ir.Type) -> ir.Error:
    return ir.Error(f"a buffer of type {type} cannot be copied to or from the device", current_builder().location)


def ranked(buffer: Value) -> Value[ir.MemRefType]:
    """The buffer as it was before any casts."""
    buffer = source_through(buffer, memref.Cast)
    if not isinstance(buffer.type, ir.MemRefType):
        raise _refusal(buffer.type)
    return cast("Value[ir.MemRefType]", buffer)


def dense(buffer: Value) -> Value:
    source = ranked(buffer)
    if not memref.is_contiguous(source.type):
        raise _refusal(buffer.type)
    return source


def as_type(buffer: Value, type: ir.Type) -> Value:
    if buffer.type is not type and not memref.can_cast(buffer.type, type):
        raise _refusal(type)
    return buffer if buffer.type is type else emit(memref.Cast(buffer, type))


def allocate_like(kind: type[gpu.Alloc | memref.Alloc], model: Value) -> Value:
    """Allocate a dense buffer with the sizes of `model`."""
    model = ranked(model)
    type = model.type.replace(layout=None)
    sizes = as_values(size_of(model, dim) for dim, size in enumerate(type.shape) if size is None)
    return emit(gpu.Alloc(dynamic_sizes=sizes, memref=type) if kind is gpu.Alloc else memref.Alloc(sizes, type))


def fetch(buffer: Value) -> Value:
    """Copy a buffer to the host."""
    copy = allocate_like(memref.Alloc, buffer)
    insert(gpu.Memcpy(dst=copy, src=dense(buffer)))
    return copy


def fetch_result(result: Value) -> Value:
    """Copy a result to the host, with its type. For a strided view, that takes its buffer up to its last element."""
    view = ranked(result)
    can_be_dense = memref.is_contiguous(view.type) and memref.can_cast(view.type.replace(layout=None), result.type)
    if can_be_dense or view.type.strided is None:
        return as_type(fetch(result), result.type)
    layout = Layout.of(view)
    is_filled = minimum(product(layout.sizes), 1)
    row = Layout(0, [is_filled * layout.span()[1]], [1]).view(view)
    return as_type(layout.view(fetch(row)), result.type)


def transfer(source: Value, target: Value, *, to_device: bool) -> None:
    """Copy between a buffer of the host, with any layout, and its mirror."""
    host, mirror = (source, target) if to_device else (target, source)
    mirror = ranked(mirror)
    staged = host if memref.is_contiguous(ranked(host).type) else allocate_like(memref.Alloc, host)
    if staged is not host and to_device:
        insert(memref.Copy(host, staged))
    insert(gpu.Memcpy(dst=mirror, src=staged) if to_device else gpu.Memcpy(dst=staged, src=mirror))
    if staged is not host:
        if not to_device:
            insert(memref.Copy(staged, host))
        insert(memref.Dealloc(staged))


def free(buffer: Value, others: Sequence[Value] = ()) -> None:
    """Free the allocation behind `buffer`, unless it is also that behind one of the `others`."""
    if others:
        own, *rest = (emit(memref.ExtractAlignedPointerAsIndex(value)) for value in (buffer, *others))
        with if_then(all_of([compare("ne", own, other) for other in rest])):
            free(buffer)
        return
    buffer = ranked(buffer)
    if not isinstance(buffer.op, gpu.Alloc | memref.Alloc):
        buffer = insert(memref.ExtractStridedMetadata(buffer)).base_buffer
    insert(gpu.Dealloc(memref=buffer))


def can_view(view: Value, whole: Value) -> bool:
    """Whether the offset and strides of `view`, which lies in `whole` or its dense copy, tell its place in both."""
    element = ir.element_of(view.type)
    if not isinstance(whole.type, ir.MemRefType) or whole.type.strided is None or whole.type.element is not element:
        return False
    return element is not ir.I8 or not any(isinstance(op, memref.View) for op in whole.block.region.walk())


def view_on_host(view: Value, mirror: Value, host: Value) -> Value:
    """The view of `host` that corresponds to a view of its `mirror`."""
    source = ranked(view)
    if source is ranked(mirror):
        return as_type(host, view.type)
    if not can_view(source, host):
        message = f"a view of type {view.type} of a {host.type} that kernels use cannot be returned"
        raise ir.Error(message, current_builder().location)
    layout = Layout.of(source)
    if ranked(host).type.layout:
        layout = _spread(layout, Layout.of(host))
    return as_type(layout.view(host), view.type)


def _spread(view: Layout, whole: Layout) -> Layout:
    """Map the layout of a view of a dense buffer to that of the same view of a strided one."""
    sizes = [maximum(size, 1) for size in whole.sizes]

    def forwards(elements: MixedIndex) -> MixedIndex:
        terms = zip(delinearize(maximum(elements, 0), sizes), whole.strides, strict=True)
        return sum(index * stride for index, stride in terms)

    strides = [forwards(stride) - forwards(-stride) for stride in view.strides]
    return Layout(whole.offset + forwards(view.offset), view.sizes, strides)
