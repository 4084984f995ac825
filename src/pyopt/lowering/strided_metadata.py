"""Views become arithmetic on the offset, sizes and strides of their source, and a `memref.reinterpret_cast`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from pyopt.dialects import arith, memref
from pyopt.ir import INDEX, MemRefType, MixedIndex, Op, Value
from pyopt.manager import Pass
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit.counting import dense_strides
from pyopt.rewrite.emit.emitter import Emitter, lower

_PATTERNS, _RESHAPES = Patterns(), Patterns()


class ExpandStridedMetadata(Pass, name="expand-strided-metadata"):
    """Turn subviews and reshapes of memrefs into index arithmetic and `memref.reinterpret_cast`."""

    def run(self, op: Op) -> None:
        expand_strided_metadata(op)


class MemRefExpand(Pass, name="memref-expand"):
    """Turn each `memref.reshape` whose result has a rank into loads of its sizes and a `memref.reinterpret_cast`."""

    def run(self, op: Op) -> None:
        expand_reshapes(op)


def expand_strided_metadata(root: Op) -> None:
    lower(root, _PATTERNS)


def expand_reshapes(root: Op) -> None:
    lower(root, _RESHAPES)


class _View(NamedTuple):
    base: Value
    offset: MixedIndex
    sizes: Sequence[MixedIndex]
    strides: Sequence[MixedIndex]

    def typed(self, type: MemRefType) -> _View:
        """With all that the type knows as ints."""
        layout = memref.strided_layout(type)
        (offset,) = _known([layout.offset], [self.offset])
        return _View(self.base, offset, _known(type.shape, self.sizes), _known(layout.strides, self.strides))


def _known(static: Sequence[int | None], computed: Sequence[MixedIndex]) -> list[MixedIndex]:
    return [index if number is None else number for number, index in zip(static, computed, strict=True)]


def _take_apart(emitter: Emitter, source: Value[MemRefType]) -> _View:
    """What a cast has just put together is not asked for again, so a chain of views has one query."""
    cast = source.op
    if isinstance(cast, memref.ReinterpretCast) and _is_base(cast.source):
        return _View(cast.source, cast.offsets[0], cast.sizes, cast.strides).typed(source.type)
    query = emitter.insert(memref.ExtractStridedMetadata(source))
    return _View(query.base_buffer, query.offset, query.sizes, query.strides).typed(source.type)


def _is_base(value: Value) -> bool:
    return isinstance(value.op, memref.ExtractStridedMetadata)


def _replace(emitter: Emitter, op: Op, view: _View) -> bool:
    type = op.results[0].type
    assert isinstance(type, MemRefType)
    base, offset, sizes, strides = view.typed(type)
    # The cast refuses a negative constant as an offset or size, but not a value.
    offset, *sizes = (emitter.value(x) if isinstance(x, int) and x < 0 else x for x in (offset, *sizes))
    source = op.operands[0].op
    emitter.replace(op, memref.ReinterpretCast(base, [offset], sizes, strides, type))
    if isinstance(source, memref.ReinterpretCast) and not source.result.uses:
        emitter.erase(source)
    return True


@_PATTERNS.on(memref.SubView)
def _subview(op: memref.SubView, emitter: Emitter) -> bool:
    whole, kept = _take_apart(emitter, op.source), op.kept_dims
    offset = reduce(emitter.add, map(emitter.multiply, op.offsets, whole.strides), whole.offset)
    strides = [emitter.multiply(op.strides[dim], whole.strides[dim]) for dim in kept]
    return _replace(emitter, op, _View(whole.base, offset, [op.sizes[dim] for dim in kept], strides))


@_PATTERNS.on(memref.ExpandShape)
def _expand_shape(op: memref.ExpandShape, emitter: Emitter) -> bool:
    whole, sizes = _take_apart(emitter, op.source), op.result_sizes
    strides: list[MixedIndex] = [1] * len(sizes)
    for group, stride in zip(op.reassociation, whole.strides, strict=True):
        strides[group[-1]] = stride
        for dim in reversed(group[:-1]):
            strides[dim] = emitter.multiply(strides[dim + 1], sizes[dim + 1])
    return _replace(emitter, op, whole._replace(sizes=sizes, strides=strides))


@_PATTERNS.on(memref.CollapseShape)
def _collapse_shape(op: memref.CollapseShape, emitter: Emitter) -> bool:
    whole, groups = _take_apart(emitter, op.source), op.reassociation
    sizes = [reduce(emitter.multiply, [whole.sizes[dim] for dim in group]) for group in groups]
    strides = [
        _merged_stride(emitter, whole, group) if stride is None else stride
        for group, stride in zip(groups, memref.strided_layout(op.result.type).strides, strict=True)
    ]
    return _replace(emitter, op, whole._replace(sizes=sizes, strides=strides))


def _merged_stride(emitter: Emitter, whole: _View, group: Sequence[int]) -> MixedIndex:
    """That of the innermost dimension whose size is not 1: the stride of one that is means nothing."""
    dims = [dim for dim in group if whole.sizes[dim] != 1] or [group[-1]]
    stride = whole.strides[dims[0]]
    for dim in dims[1:]:
        size, inner = whole.sizes[dim], whole.strides[dim]
        if isinstance(size, int):
            stride = inner
        else:
            stride = emitter.emit(arith.Select(emitter.compare("eq", size, 1), *emitter.values([stride, inner])))
    return stride


@_PATTERNS.on(memref.ExtractStridedMetadata)
def _query_of_cast(op: memref.ExtractStridedMetadata, emitter: Emitter) -> bool:
    cast = op.source.op
    if not (isinstance(cast, memref.ReinterpretCast) and _is_base(cast.source)):
        return False
    base, offset, sizes, strides = _take_apart(emitter, op.source)
    return emitter.replace(op, emitter.values([base, offset, *sizes, *strides]))


@_RESHAPES.on(memref.Reshape)
def _reshape(op: memref.Reshape, emitter: Emitter) -> bool:
    def load(dim: int) -> Value:
        size = emitter.emit(memref.Load(op.shape, [emitter.constant(dim)]))
        return size if size.type is INDEX else emitter.emit(arith.IndexCast(size, INDEX))

    if not isinstance(type := op.result.type, MemRefType):
        return False
    sizes = [load(dim) if size is None else size for dim, size in enumerate(type.shape)]
    strides = _known(memref.strided_layout(type).strides, dense_strides(emitter, sizes))
    return emitter.replace(op, memref.ReinterpretCast(op.source, [0], sizes, strides, type))
