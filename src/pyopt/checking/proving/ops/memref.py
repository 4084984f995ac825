"""`memref`."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyopt import ir
from pyopt.checking.proving.access import Slice, load, store
from pyopt.checking.proving.executor import Executor, means
from pyopt.checking.proving.memory import View, check_shape
from pyopt.checking.proving.ops.arith import elements_of
from pyopt.checking.proving.ops.tensor import collapsed, expanded, size_of, stated_shape
from pyopt.checking.proving.outcomes import FaultError
from pyopt.checking.proving.terms import SMTTerm, sort_of
from pyopt.dialects import memref
from pyopt.interpreter.rules import ATOMIC_NAMES
from pyopt.runtime.layouts import dense_strides

means(memref.Dealloc)(lambda ex, op, view: ex.memory.free(view))
means(memref.Load)(lambda ex, op, view, *indices: load(ex, view, indices))
means(memref.Store)(lambda ex, op, term, view, *indices: store(ex, view, indices, term))
means(memref.Dim)(size_of)
means(memref.Rank)(lambda ex, op, view: ex.terms.constant(len(view.shape)))
means(memref.Prefetch)(lambda *_: None)
means(memref.ExtractAlignedPointerAsIndex)(lambda ex, op, view: ex.terms.constant(view.buffer.address + view.base))
means(memref.Cast, memref.MemorySpaceCast)(lambda ex, op, view: view.conforming(op.result_types[0]))


@means(memref.Alloc, memref.Alloca)
def _alloc(ex: Executor, op: memref.AllocLike, *_: Any) -> View:
    type, is_on_stack = op.result.type, isinstance(op, memref.Alloca)
    shape, symbols = ex.shape(type, op.dynamic_sizes), ex.numbers(op.symbol_operands)
    view = ex.memory.allocate(type, shape, "stack" if is_on_stack else "heap", symbols)
    if is_on_stack:
        ex.stack.append(view.buffer)
    return view


@means(memref.Realloc)
def _realloc(ex: Executor, op: memref.Realloc, old: View, *_: Any) -> View:
    new = ex.memory.allocate(op.result.type, ex.shape(op.result.type, op.operands[1:]), "heap")
    common = min(old.shape, new.shape)
    ex.memory.write(new._replace(shape=common), ex.memory.read(old._replace(shape=common)))
    ex.memory.free(old)
    return new


@means(memref.AllocaScope)
def _alloca_scope(ex: Executor, op: memref.AllocaScope) -> list[Any]:
    with ex.stack_scope():
        return ex.run_region(op.body)


@means(memref.GetGlobal)
def _get_global(ex: Executor, op: memref.GetGlobal) -> View:
    definition = ex.symbols.lookup(op, op.global_name)
    assert isinstance(definition, memref.Global)
    return global_view(ex, definition)


def global_view(ex: Executor, definition: memref.Global) -> View:
    name, type, value = definition.sym_name, definition.type, definition.initial_value
    if name not in ex.globals:
        if value is ir.UNIT and name not in ex.state:
            ex.globals[name] = ex.memory.allocate(type, type.static_shape, "given")
        else:
            unknown = ex.terms.symbols(("global", name), type.static_shape, sort_of(type)) if value is None else None
            elements = ex.state.get(name, unknown)
            elements = elements_of(ex, value or ir.UNIT) if elements is None else elements
            ex.globals[name] = ex.memory.holding(type, elements, "constant" if definition.constant else "given")
    return ex.globals[name]


@means(memref.AtomicRMW)
def _atomic_rmw(ex: Executor, op: memref.AtomicRMW, term: SMTTerm, view: View, *indices: SMTTerm) -> SMTTerm:
    with ex.memory.atomically():
        old = load(ex, view, indices)
        store(
            ex,
            view,
            indices,
            term if op.kind == "assign" else ex.terms.binary(ATOMIC_NAMES.get(op.kind, op.kind), old, term),
        )
    return old


@means(memref.GenericAtomicRMW)
def _generic_atomic_rmw(ex: Executor, op: memref.GenericAtomicRMW, view: View, *indices: SMTTerm) -> SMTTerm:
    with ex.memory.atomically():
        old = load(ex, view, indices)
        store(ex, view, indices, ex.run_region(op.body, [old])[0])
    return old


@means(memref.Copy)
def _copy(ex: Executor, op: ir.Op, source: View, target: View) -> None:
    """The two may be one view, but must not overlap otherwise."""
    is_shifted = source.buffer is target.buffer and not np.array_equal(source.positions, target.positions)
    if is_shifted and np.isin(source.positions, target.positions).any():
        raise FaultError
    ex.memory.write(target, ex.memory.read(source))


@means(memref.AssumeAlignment)
def _assume_alignment(ex: Executor, op: memref.AssumeAlignment, view: View) -> View:
    if view.base * (ir.byte_size(view.buffer.sort) or 1) % op.alignment:
        raise FaultError
    return view


@means(memref.ExtractStridedMetadata)
def _strided_metadata(ex: Executor, op: ir.Op, view: View) -> list[Any]:
    return [view._replace(shape=(), strides=(), offset=0), *map(ex.term, [view.offset, *view.shape, *view.strides])]


@means(memref.ReinterpretCast)
def _reinterpret_cast(ex: Executor, op: memref.ReinterpretCast, view: View, *_: Any) -> View:
    (offset,), sizes, strides = (tuple(ex.numbers(each)) for each in (op.offsets, op.sizes, op.strides))
    return view._replace(shape=sizes, strides=strides, offset=offset).conforming(op.result.type)


@means(memref.SubView)
def _subview(ex: Executor, op: memref.SubView, view: View, *_: Any) -> View:
    offsets, sizes, steps = Slice.of(ex, op, view.shape)
    return view._replace(
        shape=tuple(sizes[dim] for dim in op.kept_dims),
        strides=tuple(steps[dim] * view.strides[dim] for dim in op.kept_dims),
        offset=view.offset + sum(start * stride for start, stride in zip(offsets, view.strides, strict=True)),
    )


@means(memref.CollapseShape)
def _collapse_shape(ex: Executor, op: memref.CollapseShape, view: View) -> View:
    inner = ([dim for dim in group if view.shape[dim] != 1] or group for group in op.reassociation)
    result = view._replace(shape=collapsed(op, view.shape), strides=tuple(view.strides[dims[-1]] for dims in inner))
    if not np.array_equal(result.positions.ravel(), view.positions.ravel()):
        raise FaultError
    return result.conforming(op.result.type)


@means(memref.ExpandShape)
def _expand_shape(ex: Executor, op: memref.ExpandShape, view: View, *_: Any) -> View:
    shape = expanded(ex, op, view)
    groups = zip(view.strides, op.reassociation, strict=True)
    strides = tuple(
        outer * stride for outer, group in groups for stride in dense_strides([shape[dim] for dim in group])
    )
    return view._replace(shape=shape, strides=strides or dense_strides(shape)).conforming(op.result.type)


@means(memref.Reshape)
def _reshape(ex: Executor, op: memref.Reshape, view: View, sizes: View) -> View:
    shape = stated_shape(ex, op, view, sizes)
    return view._replace(shape=shape, strides=dense_strides(shape)).conforming(op.result.type)


@means(memref.Transpose)
def _transpose(ex: Executor, op: memref.Transpose, view: View) -> View:
    return view._replace(
        shape=tuple(view.shape[dim] for dim in op.order), strides=tuple(view.strides[dim] for dim in op.order)
    )


@means(memref.View)
def _view(ex: Executor, op: memref.View, source: View, *_: Any) -> View:
    type, (shift,) = op.result.type, ex.numbers([op.byte_shift], source.shape[0])
    check_shape(shape := tuple(ex.shape(type, op.sizes)), type)
    view = View(source.buffer, sort_of(type), shape, dense_strides(shape), 0, source.base + source.offset + shift)
    if not 0 <= shift <= source.shape[0] - view.positions.size * view.width:
        raise FaultError
    return view
