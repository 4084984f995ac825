"""Allocates, copies and frees the buffers of the device, from the host."""

from __future__ import annotations

from functools import reduce
from typing import cast

from pyopt import ir
from pyopt.dialects import gpu, memref
from pyopt.ir import MixedIndex, Value
from pyopt.rewrite.emit.counting import delinearize, maximum, minimum, product, subtract
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.layout import Layout
from pyopt.rewrite.emit.nests import enter_if


def _refusal(emitter: Emitter, type: ir.Type) -> ir.Error:
    return ir.Error(f"a buffer of type {type} cannot be copied to or from the device", emitter.location)


def ranked(emitter: Emitter, buffer: Value) -> Value[ir.MemRefType]:
    """The buffer as it was before any casts."""
    while isinstance(buffer.op, memref.Cast):
        buffer = buffer.op.source
    if not isinstance(buffer.type, ir.MemRefType):
        raise _refusal(emitter, buffer.type)
    return cast("Value[ir.MemRefType]", buffer)


def dense(emitter: Emitter, buffer: Value) -> Value:
    source = ranked(emitter, buffer)
    if not memref.is_contiguous(source.type):
        raise _refusal(emitter, buffer.type)
    return source


def as_type(emitter: Emitter, buffer: Value, type: ir.Type) -> Value:
    if buffer.type is not type and not memref.can_cast(buffer.type, type):
        raise _refusal(emitter, type)
    return buffer if buffer.type is type else emitter.emit(memref.Cast(buffer, type))


def allocate_like(emitter: Emitter, kind: type[gpu.Alloc | memref.Alloc], model: Value) -> Value:
    """A dense buffer."""
    model = ranked(emitter, model)
    type = model.type.replace(layout=None)
    sizes = emitter.values(emitter.size(model, dim) for dim, size in enumerate(type.shape) if size is None)
    return emitter.emit(gpu.Alloc(dynamic_sizes=sizes, memref=type) if kind is gpu.Alloc else memref.Alloc(sizes, type))


def fetch(emitter: Emitter, buffer: Value) -> Value:
    """A copy on the host."""
    copy = allocate_like(emitter, memref.Alloc, buffer)
    emitter.insert(gpu.Memcpy(dst=copy, src=dense(emitter, buffer)))
    return copy


def fetch_result(emitter: Emitter, result: Value) -> Value:
    """A copy on the host with the same type. For a strided view, that takes its buffer up to its last element."""
    view = ranked(emitter, result)
    can_be_dense = memref.is_contiguous(view.type) and memref.can_cast(view.type.replace(layout=None), result.type)
    if can_be_dense or view.type.strided is None:
        return as_type(emitter, fetch(emitter, result), result.type)
    layout = Layout.of(view)
    is_filled = minimum(emitter, product(emitter, layout.sizes), 1)
    row = Layout(0, [emitter.multiply(is_filled, layout.span()[1])], [1]).view(view)
    return as_type(emitter, layout.view(fetch(emitter, row)), result.type)


def transfer(emitter: Emitter, source: Value, target: Value, *, to_device: bool) -> None:
    """Between a buffer of the host, with any layout, and its mirror."""
    host, mirror = (source, target) if to_device else (target, source)
    mirror = ranked(emitter, mirror)
    staged = host if memref.is_contiguous(ranked(emitter, host).type) else allocate_like(emitter, memref.Alloc, host)
    if staged is not host and to_device:
        emitter.insert(memref.Copy(host, staged))
    emitter.insert(gpu.Memcpy(dst=mirror, src=staged) if to_device else gpu.Memcpy(dst=staged, src=mirror))
    if staged is not host:
        if not to_device:
            emitter.insert(memref.Copy(staged, host))
        emitter.insert(memref.Dealloc(staged))


def free(emitter: Emitter, buffer: Value, others: list[Value]) -> None:
    """Frees the allocation behind `buffer`, unless it is also that behind one of the `others`."""
    if others:
        own, *rest = (emitter.emit(memref.ExtractAlignedPointerAsIndex(value)) for value in (buffer, *others))
        emitter = enter_if(emitter, emitter.all_of([emitter.compare("ne", own, other) for other in rest]))
    buffer = ranked(emitter, buffer)
    if not isinstance(buffer.op, gpu.Alloc | memref.Alloc):
        buffer = emitter.insert(memref.ExtractStridedMetadata(buffer)).base_buffer
    emitter.insert(gpu.Dealloc(memref=buffer))


def can_view(view: Value, whole: Value) -> bool:
    """Whether the offset and strides of `view`, which lies in `whole` or its dense copy, tell its place in both."""
    element = ir.element_of(view.type)
    if not isinstance(whole.type, ir.MemRefType) or whole.type.strided is None or whole.type.element is not element:
        return False
    return element is not ir.I8 or not any(isinstance(op, memref.View) for op in whole.block.region.walk())


def view_on_host(emitter: Emitter, view: Value, mirror: Value, host: Value) -> Value:
    """The view of `host` that corresponds to a view of its `mirror`."""
    source = ranked(emitter, view)
    if source is ranked(emitter, mirror):
        return as_type(emitter, host, view.type)
    if not can_view(source, host):
        raise ir.Error(
            f"a view of type {view.type} of a {host.type} that kernels use cannot be returned", emitter.location
        )
    layout = Layout.of(source)
    if ranked(emitter, host).type.layout:
        layout = _spread(emitter, layout, Layout.of(host))
    return as_type(emitter, layout.view(host), view.type)


def _spread(emitter: Emitter, view: Layout, whole: Layout) -> Layout:
    """Maps the layout of a view of a dense buffer to that of the same view of a strided one."""
    sizes = [maximum(emitter, size, 1) for size in whole.sizes]

    def forwards(elements: MixedIndex) -> MixedIndex:
        terms = zip(delinearize(emitter, maximum(emitter, elements, 0), sizes), whole.strides, strict=True)
        zero: MixedIndex = 0
        return reduce(emitter.add, (emitter.multiply(index, stride) for index, stride in terms), zero)

    strides = [subtract(emitter, forwards(stride), forwards(subtract(emitter, 0, stride))) for stride in view.strides]
    return Layout(emitter.add(whole.offset, forwards(view.offset)), view.sizes, strides)
