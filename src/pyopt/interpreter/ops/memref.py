"""The `memref` dialect."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import memref
from pyopt.interpreter import Closure, Code, Machine, MemRef, batches, emits, evaluates
from pyopt.interpreter.engine.evaluators import does_nothing
from pyopt.interpreter.memory.allocations import AllocationKind
from pyopt.interpreter.memory.spaces import WORKGROUP, slower_side, space_of
from pyopt.interpreter.memory.storage import storage_of
from pyopt.interpreter.ops.common.accesses import emit_load, emit_store
from pyopt.interpreter.rules import ATOMIC_NAMES
from pyopt.interpreter.rules.combining import combine
from pyopt.interpreter.values import shapes
from pyopt.interpreter.values.constants import constant
from pyopt.interpreter.values.poison import Shaped, stacked
from pyopt.runtime.layouts import dense_strides

Indices = Sequence[int]


@evaluates(memref.Alloc, memref.Alloca)
def _alloc(machine: Machine, op: memref.AllocLike, dynamic_sizes: Indices, symbol_operands: Indices) -> MemRef:
    """Allocates a buffer.

    In a kernel, a buffer in workgroup space is one for the whole block, and lasts as long as that.
    """
    type, shape = op.result.type, shapes.filled_shape(op.result.type, dynamic_sizes)
    if machine.thread is not None and space_of(type) == WORKGROUP:
        return machine.thread.block.shared((op, *shape), type, shape, op)
    kind: AllocationKind = "stack" if isinstance(op, memref.Alloca) else "heap"
    return MemRef.allocate(machine.memory, type, shape, op, kind, symbol_operands)


@evaluates(memref.Realloc)
def _realloc(machine: Machine, op: memref.Realloc, source: MemRef, dynamic_result_size: int | None) -> MemRef:
    shape = shapes.filled_shape(op.result.type, [] if dynamic_result_size is None else [dynamic_result_size])
    result, common = MemRef.allocate(machine.memory, op.result.type, shape, op), min(shape, source.shape)
    result.view(common, None, 0).copy_from(source.view(common, None, source.offset), op)
    _dealloc(machine, op, source)
    return result


@evaluates(memref.Dealloc)
def _dealloc(machine: Machine, op: ir.Op, memref: MemRef) -> None:
    if memref.allocation.kind != "workgroup" or memref.allocation.origin.name != "memref.alloc":
        machine.memory.free(memref.allocation.address, op)


@evaluates(memref.AllocaScope)
def _alloca_scope(machine: Machine, op: ir.Op, body: Closure) -> Sequence[Any]:
    depth = len(machine.memory.stack)
    results = body()
    machine.memory.unwind(depth, op)
    return results


@evaluates(memref.GetGlobal)
def _get_global(machine: Machine, op: memref.GetGlobal) -> Any:
    definition = machine.symbols.lookup(op, op.global_name)
    assert isinstance(definition, memref.Global)
    if machine.thread is not None and space_of(definition.type) == WORKGROUP:
        return machine.thread.block.shared(definition, definition.type, definition.type.static_shape, definition)
    if definition not in machine.globals:
        type, initial = definition.type, definition.initial_value
        if initial is None:
            raise ir.Error(f"the global @{op.global_name} is declared here, but defined elsewhere")
        buffer = MemRef.allocate(machine.memory, type, type.static_shape, definition, "global")
        if isinstance(initial, ir.ElementsAttr):
            with machine.memory.races.ignored():
                buffer.write(constant(initial), definition)
        machine.globals[definition] = buffer.frozen() if definition.constant else buffer
    return machine.globals[definition]


@emits(memref.Load)
def _load(code: Code, op: memref.Load) -> None:
    emit_load(code, op, op.memref, [code.name(index) for index in op.indices])


@batches(memref.Load)
def _load_batched(op: memref.Load, source: MemRef, *indices: Any) -> list[Shaped]:
    if not (source.allocation.memory.races.active or source.allocation.in_flight):
        return [shapes.gather(source.peek(op), indices)]
    points = np.broadcast(*indices, 0)  # only the elements that are read may go on record
    return [stacked([source.load(list(map(int, at[:-1])), op) for at in points], op.memref.type, points.shape)]


@emits(memref.Store)
def _store(code: Code, op: memref.Store) -> None:
    emit_store(code, op, op.value, op.memref, [code.name(index) for index in op.indices])


@evaluates(memref.AtomicRMW)
def _atomic_rmw(machine: Machine, op: memref.AtomicRMW, value: Any, memref: MemRef, indices: Indices) -> Any:
    with machine.memory.races.atomically():
        old = memref.load(indices, op)
        if op.kind != "assign":
            value = combine(ATOMIC_NAMES.get(op.kind, op.kind), op.result.type, op, old, value)
        memref.store(indices, value, op)
    return old


@evaluates(memref.GenericAtomicRMW)
def _generic_atomic_rmw(machine: Machine, op: ir.Op, memref: MemRef, indices: Indices, body: Closure) -> Any:
    with machine.memory.races.atomically():
        old = memref.load(indices, op)
        memref.store(indices, body(old)[0], op)
    return old


@evaluates(memref.Copy)
def _copy(op: ir.Op, source: MemRef, target: MemRef) -> None:
    target.copy_from(source, op)


@emits(memref.DmaStart)
def _dma_start(code: Code, op: memref.DmaStart) -> None:
    source, target, count, tag, striding = op.transfer
    buffers, indices = zip(source, target, tag, strict=True)
    side = slower_side(source.memref, target.memref)
    code.line(code.call(code.machine.dma.start, op, buffers, indices, (count, *striding), side))


@evaluates(memref.DmaWait)
def _dma_wait(machine: Machine, tag_memref: MemRef, tag_indices: Indices, num_elements: int) -> None:
    machine.dma.wait(tag_memref, tag_indices, num_elements)


does_nothing(memref.Prefetch)


@evaluates(memref.Dim)
def _dim(source: MemRef, index: int) -> int:
    return shapes.size_of(source.shape, index)


@batches(memref.Dim)
def _dim_batched(_: ir.Op, source: MemRef, index: Any) -> list[Shaped]:
    return [shapes.gather(np.array(source.shape, np.int64), [index])]


@evaluates(memref.Rank)
def _rank(memref: MemRef) -> int:
    return len(memref.shape)


@evaluates(memref.ExtractAlignedPointerAsIndex)
def _aligned_pointer(source: MemRef) -> int:
    return source.allocation.address + source.base


@evaluates(memref.ExtractStridedMetadata)
def _strided_metadata(source: MemRef) -> list[Any]:
    return [source.view((), (), 0), source.offset, *source.shape, *source.strides]


@evaluates(memref.AssumeAlignment)
def _assume_alignment(memref: MemRef, alignment: int) -> MemRef:
    if memref.base % alignment:
        raise memref.allocation.fault(f"a view at byte {memref.base} is not aligned to {alignment} bytes")
    return memref


@evaluates(memref.Cast, memref.MemorySpaceCast)
def _cast(op: ir.Op, source: MemRef) -> MemRef:
    return source.conform(op.results[0].type)


@evaluates(memref.ReinterpretCast)
def _reinterpret_cast(op: ir.Op, source: MemRef, offsets: Indices, sizes: Indices, strides: Indices) -> MemRef:
    return _cast(op, source.view(sizes, strides, offsets[0]))


@evaluates(memref.SubView)
def _subview(source: MemRef, offsets: Indices, sizes: Indices, strides: Indices, kept_dims: Indices) -> MemRef:
    return source.subview(offsets, sizes, strides, kept_dims)


@evaluates(memref.CollapseShape)
def _collapse_shape(op: ir.Op, source: MemRef, reassociation: Sequence[Indices]) -> MemRef:
    sizes, strides = [], []
    for group in reassociation:
        dims = [dim for dim in group if source.shape[dim] != 1] or group[-1:]
        inner = source.strides[dims[-1]]
        wanted = [inner * stride for stride in dense_strides([source.shape[dim] for dim in dims])]
        if 0 not in source.shape and wanted != [source.strides[dim] for dim in dims]:
            layout = f"the shape {list(source.shape)} with strides {list(source.strides)}"
            raise source.allocation.fault(f"dimensions {list(group)} of {layout} are not contiguous")
        sizes.append(math.prod(source.shape[dim] for dim in group))
        strides.append(inner)
    return _cast(op, source.view(sizes, strides, source.offset))


@evaluates(memref.ExpandShape)
def _expand_shape(op: ir.Op, source: MemRef, reassociation: Sequence[Indices], result_sizes: Indices) -> MemRef:
    shapes.check_groups(source.shape, reassociation, result_sizes)
    strides = [
        outer * stride
        for outer, group in zip(source.strides, reassociation, strict=True)
        for stride in dense_strides([result_sizes[dim] for dim in group])
    ]
    return _cast(op, source.view(result_sizes, strides or None, source.offset))


@evaluates(memref.Reshape)
def _reshape(op: ir.Op, source: MemRef, shape: MemRef) -> MemRef:
    sizes = np.asarray(shape.read(op)).tolist()
    shapes.check_same_count(source.shape, sizes)
    return _cast(op, source.view(sizes, None, source.offset))


@evaluates(memref.Transpose)
def _transpose(source: MemRef, order: Indices) -> MemRef:
    return source.view([source.shape[dim] for dim in order], [source.strides[dim] for dim in order], source.offset)


@evaluates(memref.View)
def _view(op: memref.View, source: MemRef, byte_shift: int, sizes: Indices) -> MemRef:
    type, base = op.result.type, source.base + source.offset + byte_shift
    view = MemRef(source.allocation, storage_of(type.element), shapes.filled_shape(type, sizes), base=base)
    shapes.check_slice(source.shape, [byte_shift], [view.byte_size], [1])
    return view
