"""Lowers the ops that read a descriptor, or make one from another."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import llvm, memref
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.llvm.descriptors import Descriptor, UnrankedDescriptor, dense_strides
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.elementwise import resize
from pyopt.lowering.llvm.rewriter import LLVMRewriter


@LLVM_PATTERNS.on(memref.Dim)
def _dim(op: memref.Dim, rewriter: LLVMRewriter) -> bool:
    dim = rewriter.index(op.index)
    if isinstance(op.source.type, ir.UnrankedMemRefType):
        return rewriter.replace(op, llvm.Load(rewriter.unranked(op.source).size_address(rewriter, dim), ir.I64))
    sizes = rewriter.buffer(op.source).sizes
    if isinstance(dim, int):
        return rewriter.replace(op, rewriter.value(sizes[dim]) if 0 <= dim < len(sizes) else llvm.Poison(ir.I64))
    size = sizes[0]
    for position in range(1, len(sizes)):
        size = _choose(rewriter, dim, position, sizes[position], size)
    return rewriter.replace(op, rewriter.value(size))


def _choose(rewriter: LLVMRewriter, index: MixedIndex, number: int, equal: MixedIndex, other: MixedIndex) -> MixedIndex:
    """`equal if index == number else other`."""
    if isinstance(index, int) or equal == other:
        return equal if index == number else other
    test = rewriter.tentative(llvm.ICmp("eq", index, rewriter.value(number)))
    return rewriter.tentative(llvm.Select(test, rewriter.value(equal), rewriter.value(other)))


@LLVM_PATTERNS.on(memref.Rank)
def _rank(op: memref.Rank, rewriter: LLVMRewriter) -> bool:
    type = op.memref.type
    rank = type.rank if isinstance(type, ir.MemRefType) else rewriter.unranked(op.memref).rank
    return rewriter.replace(op, rewriter.value(rank))


@LLVM_PATTERNS.on(memref.ExtractAlignedPointerAsIndex)
def _aligned_pointer(op: memref.ExtractAlignedPointerAsIndex, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(op, llvm.PtrToInt(rewriter.buffer(op.source).aligned))


@LLVM_PATTERNS.on(memref.ExtractStridedMetadata)
def _metadata(op: memref.ExtractStridedMetadata, rewriter: LLVMRewriter) -> bool:
    source = rewriter.descriptor(op.source)
    base = rewriter.memref(op.base_buffer.type, source._replace(offset=0, sizes=(), strides=()))
    return rewriter.replace(op, [base, *map(rewriter.value, [source.offset, *source.sizes, *source.strides])])


@LLVM_PATTERNS.on(memref.AssumeAlignment)
def _assume_alignment(op: memref.AssumeAlignment, rewriter: LLVMRewriter) -> bool:
    source = rewriter.descriptor(op.memref)
    if source.offset == 0:  # otherwise programs differ on whether the buffer or its first element is meant
        bundle = [source.aligned, rewriter.value(op.alignment)]
        rewriter.insert(llvm.Assume(rewriter.constant(1, ir.I1), ["align"], [bundle]))
    return rewriter.replace(op, rewriter.converted(op.memref))


@LLVM_PATTERNS.on(memref.Cast)
def _cast(op: memref.Cast, rewriter: LLVMRewriter) -> bool:
    if isinstance(op.source.type, ir.UnrankedMemRefType):
        return rewriter.replace(op, llvm.Load(rewriter.unranked(op.source).address, rewriter.types(op.result.type)))
    if isinstance(op.result.type, ir.MemRefType):
        return rewriter.replace(op, rewriter.converted(op.source))
    source = rewriter.buffer(op.source)
    result = UnrankedDescriptor.on_stack(rewriter, len(source.sizes))
    result.store_fields(rewriter, source.fields)
    return rewriter.replace(op, result.pack(rewriter))


@LLVM_PATTERNS.on(memref.MemorySpaceCast)
def _memory_space_cast(op: memref.MemorySpaceCast, rewriter: LLVMRewriter) -> bool:
    source, pointer = rewriter.buffer(op.source), rewriter.types.pointer_type(op.result.type)
    allocated, aligned = rewriter.in_space(source.allocated, pointer), rewriter.in_space(source.aligned, pointer)
    if isinstance(op.result.type, ir.MemRefType):
        return rewriter.replace_memref(op, source._replace(allocated=allocated, aligned=aligned))
    original = rewriter.unranked(op.source)
    result = original.copy_to(rewriter, UnrankedDescriptor.on_stack(rewriter, original.rank).address)
    result.store_fields(rewriter, [allocated, aligned])
    return rewriter.replace(op, result.pack(rewriter))


@LLVM_PATTERNS.on(memref.ReinterpretCast)
def _reinterpret_cast(op: memref.ReinterpretCast, rewriter: LLVMRewriter) -> bool:
    source = rewriter.buffer(op.source)
    numbers = map(rewriter.index, [*op.offsets, *op.sizes, *op.strides])
    return rewriter.replace_memref(op, Descriptor.of([source.allocated, source.aligned, *numbers]))


@LLVM_PATTERNS.on(memref.SubView)
def _subview(op: memref.SubView, rewriter: LLVMRewriter) -> bool:
    source, kept = rewriter.descriptor(op.source), op.kept_dims
    offsets, sizes, steps = (list(map(rewriter.index, indices)) for indices in (op.offsets, op.sizes, op.strides))
    view = source._replace(
        offset=rewriter.add(source.offset, *map(rewriter.multiply, offsets, source.strides)),
        sizes=[sizes[dim] for dim in kept],
        strides=[rewriter.multiply(steps[dim], source.strides[dim]) for dim in kept],
    )
    return rewriter.replace_memref(op, view)


@LLVM_PATTERNS.on(memref.Transpose)
def _transpose(op: memref.Transpose, rewriter: LLVMRewriter) -> bool:
    source = rewriter.descriptor(op.source)
    sizes, strides = ([numbers[dim] for dim in op.order] for numbers in (source.sizes, source.strides))
    return rewriter.replace_memref(op, source._replace(sizes=sizes, strides=strides))


@LLVM_PATTERNS.on(memref.ExpandShape)
def _expand_shape(op: memref.ExpandShape, rewriter: LLVMRewriter) -> bool:
    source, sizes = rewriter.descriptor(op.source), list(map(rewriter.index, op.result_sizes))
    strides: list[MixedIndex] = [1] * len(sizes)
    for group, stride in zip(op.reassociation, source.strides, strict=True):
        for dim in reversed(group):
            strides[dim], stride = stride, rewriter.multiply(stride, sizes[dim])
    return rewriter.replace_memref(op, source._replace(sizes=sizes, strides=strides))


@LLVM_PATTERNS.on(memref.CollapseShape)
def _collapse_shape(op: memref.CollapseShape, rewriter: LLVMRewriter) -> bool:
    source, groups = rewriter.descriptor(op.source), op.reassociation
    sizes = [rewriter.multiply(*(source.sizes[dim] for dim in group)) for group in groups]
    if op.result.type.layout is None:
        return rewriter.replace_memref(op, _dense(rewriter, source, sizes))
    strides = [_merged_stride(rewriter, source, group) for group in groups]
    return rewriter.replace_memref(op, source._replace(sizes=sizes, strides=strides))


def _merged_stride(rewriter: LLVMRewriter, source: Descriptor, group: Sequence[int]) -> MixedIndex:
    """That of the innermost dimension whose size is not 1: a column of width 1 steps by rows."""
    stride = source.strides[group[0]]
    for dim in group[1:]:
        stride = _choose(rewriter, source.sizes[dim], 1, stride, source.strides[dim])
    return stride


def _dense(rewriter: LLVMRewriter, buffer: Descriptor, sizes: Sequence[MixedIndex]) -> Descriptor:
    return buffer._replace(sizes=sizes, strides=dense_strides(rewriter, sizes))


@LLVM_PATTERNS.on(memref.View)
def _view(op: memref.View, rewriter: LLVMRewriter) -> bool:
    start = rewriter.descriptor(op.source)._replace(aligned=rewriter.address(op.source, [op.byte_shift]), offset=0)
    return rewriter.replace_memref(op, _dense(rewriter, start, rewriter.fill(op.result.type.shape, op.sizes)))


@LLVM_PATTERNS.on(memref.Reshape)
def _reshape(op: memref.Reshape, rewriter: LLVMRewriter) -> bool:
    source, type, number = rewriter.buffer(op.source), op.result.type, rewriter.types(op.shape.type.element)
    if isinstance(type, ir.MemRefType):
        sizes = [
            _load_size(rewriter, rewriter.address(op.shape, [dim]), number) if size is None else size
            for dim, size in enumerate(type.shape)
        ]
        return rewriter.replace_memref(op, _dense(rewriter, source, sizes))

    def write(inner: LLVMRewriter, rank: Value, address: Value, shape: Value, step: Value) -> None:
        def fill(from_end: Value, stride: Value) -> list[Value]:
            dim = inner.emit(llvm.Sub(inner.value(inner.add(rank, -1)), from_end))
            size = _load_size(inner, inner.advance(shape, inner.multiply(dim, step), number), number)
            inner.insert(llvm.Store(size, UnrankedDescriptor(rank, address).size_address(inner, dim)))
            inner.insert(llvm.Store(stride, UnrankedDescriptor(rank, address).stride_address(inner, dim)))
            return [inner.emit(llvm.Mul(stride, size))]

        inner.loop(rank, fill, 1)

    shape = rewriter.descriptor(op.shape)
    result = UnrankedDescriptor.on_stack(rewriter, shape.sizes[0])
    result.store_fields(rewriter, [source.allocated, source.aligned, source.offset])
    arguments = [*result, rewriter.address(op.shape, ()), rewriter.value(shape.strides[0])]
    rewriter.call_helper("reshape", number, arguments, None, write)
    return rewriter.replace(op, result.pack(rewriter))


def _load_size(rewriter: LLVMRewriter, address: Value, type: ir.Type) -> Value:
    return resize(rewriter, rewriter.emit(llvm.Load(address, type)), ir.I64, llvm.SExt, llvm.Trunc)
