"""Lowers the ops that read a descriptor, or make one from another."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import llvm, memref
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.llvm.descriptors import Descriptor, UnrankedDescriptor
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.elementwise import resize
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.lowering.views import VIEWS, layout_of_view, select_if_equal
from pyopt.rewrite.emit import as_value, as_values, constant, dense_strides, emit, insert
from pyopt.rewrite.emit.layout import Layout


@LLVM_PATTERNS.on(memref.Dim)
def _dim(op: memref.Dim, rewriter: LLVMRewriter) -> bool:
    dim = rewriter.index(op.index)
    if isinstance(op.source.type, ir.UnrankedMemRefType):
        return rewriter.replace(op, llvm.Load(rewriter.unranked(op.source).size_address(dim), rewriter.types.index))
    sizes = rewriter.buffer(op.source).sizes
    if isinstance(dim, int):
        return rewriter.replace(
            op, as_value(sizes[dim]) if 0 <= dim < len(sizes) else llvm.Poison(rewriter.types.index)
        )
    size = sizes[0]
    for position in range(1, len(sizes)):
        size = select_if_equal(dim, position, sizes[position], size)
    return rewriter.replace(op, as_value(size))


@LLVM_PATTERNS.on(memref.Rank)
def _rank(op: memref.Rank, rewriter: LLVMRewriter) -> bool:
    type = op.memref.type
    rank = type.rank if isinstance(type, ir.MemRefType) else rewriter.unranked(op.memref).rank
    return rewriter.replace(op, as_value(rank))


@LLVM_PATTERNS.on(memref.ExtractAlignedPointerAsIndex)
def _aligned_pointer(op: memref.ExtractAlignedPointerAsIndex, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(op, llvm.PtrToInt(rewriter.buffer(op.source).aligned, rewriter.types.index))


@LLVM_PATTERNS.on(memref.ExtractStridedMetadata)
def _metadata(op: memref.ExtractStridedMetadata, rewriter: LLVMRewriter) -> bool:
    source = rewriter.descriptor(op.source)
    base = rewriter.memref(op.base_buffer.type, source._replace(offset=0, sizes=(), strides=()))
    return rewriter.replace(op, [base, *as_values([source.offset, *source.sizes, *source.strides])])


@LLVM_PATTERNS.on(memref.AssumeAlignment)
def _assume_alignment(op: memref.AssumeAlignment, rewriter: LLVMRewriter) -> bool:
    source = rewriter.descriptor(op.memref)
    if source.offset == 0:  # otherwise programs differ on whether the buffer or its first element is meant
        bundle = [source.aligned, constant(op.alignment)]
        insert(llvm.Assume(constant(1, ir.I1), ["align"], [bundle]))
    return rewriter.replace(op, rewriter.converted(op.memref))


@LLVM_PATTERNS.on(memref.Cast)
def _cast(op: memref.Cast, rewriter: LLVMRewriter) -> bool:
    if isinstance(op.source.type, ir.UnrankedMemRefType):
        return rewriter.replace(op, llvm.Load(rewriter.unranked(op.source).address, rewriter.types(op.result.type)))
    if isinstance(op.result.type, ir.MemRefType):
        return rewriter.replace(op, rewriter.converted(op.source))
    source = rewriter.buffer(op.source)
    result = UnrankedDescriptor.on_stack(len(source.sizes))
    result.store_fields(source.fields)
    return rewriter.replace(op, result.pack())


@LLVM_PATTERNS.on(memref.MemorySpaceCast)
def _memory_space_cast(op: memref.MemorySpaceCast, rewriter: LLVMRewriter) -> bool:
    source, pointer = rewriter.buffer(op.source), rewriter.types.pointer_type(op.result.type)
    allocated, aligned = rewriter.in_space(source.allocated, pointer), rewriter.in_space(source.aligned, pointer)
    if isinstance(op.result.type, ir.MemRefType):
        return rewriter.replace_memref(op, source._replace(allocated=allocated, aligned=aligned))
    result = rewriter.unranked(op.source).copy_on_stack()
    result.store_fields([allocated, aligned])
    return rewriter.replace(op, result.pack())


@LLVM_PATTERNS.on(memref.ReinterpretCast)
def _reinterpret_cast(op: memref.ReinterpretCast, rewriter: LLVMRewriter) -> bool:
    source = rewriter.buffer(op.source)
    numbers = map(rewriter.index, [*op.offsets, *op.sizes, *op.strides])
    return rewriter.replace_memref(op, Descriptor.of([source.allocated, source.aligned, *numbers]))


@LLVM_PATTERNS.on(*VIEWS)
def _strided_view(op: ir.Op, rewriter: LLVMRewriter) -> bool:
    allocated, aligned, offset, sizes, strides = rewriter.descriptor(op.operands[0])
    layout = layout_of_view(op, Layout(offset, sizes, strides), rewriter.index)
    return rewriter.replace_memref(op, Descriptor(allocated, aligned, *layout))


@LLVM_PATTERNS.on(memref.Transpose)
def _transpose(op: memref.Transpose, rewriter: LLVMRewriter) -> bool:
    source = rewriter.descriptor(op.source)
    sizes, strides = ([numbers[dim] for dim in op.order] for numbers in (source.sizes, source.strides))
    return rewriter.replace_memref(op, source._replace(sizes=sizes, strides=strides))


def _dense(buffer: Descriptor, sizes: Sequence[MixedIndex]) -> Descriptor:
    return buffer._replace(sizes=sizes, strides=dense_strides(sizes))


@LLVM_PATTERNS.on(memref.View)
def _view(op: memref.View, rewriter: LLVMRewriter) -> bool:
    start = rewriter.descriptor(op.source)._replace(aligned=rewriter.address(op.source, [op.byte_shift]), offset=0)
    return rewriter.replace_memref(op, _dense(start, rewriter.fill(op.result.type.shape, op.sizes)))


@LLVM_PATTERNS.on(memref.Reshape)
def _reshape(op: memref.Reshape, rewriter: LLVMRewriter) -> bool:
    source, type, number = rewriter.buffer(op.source), op.result.type, rewriter.types(op.shape.type.element)

    def load_size(address: Value) -> Value:
        return resize(emit(llvm.Load(address, number)), rewriter.types.index, signed=True)

    if isinstance(type, ir.MemRefType):
        shape = enumerate(type.shape)
        sizes = [load_size(rewriter.address(op.shape, [dim])) if size is None else size for dim, size in shape]
        return rewriter.replace_memref(op, _dense(source, sizes))

    def write(inner: LLVMRewriter, rank: Value, address: Value, shape: Value, step: Value) -> None:
        def fill(from_end: Value, stride: Value) -> list[Value]:
            dim, result = rank - 1 - from_end, UnrankedDescriptor(rank, address)
            size = load_size(inner.advance(shape, dim * step, number))
            insert(llvm.Store(size, result.size_address(dim)))
            insert(llvm.Store(stride, result.stride_address(dim)))
            return [stride * size]

        inner.loop(rank, fill, 1)

    (rank,), (step,) = rewriter.descriptor(op.shape)[-2:]
    result = UnrankedDescriptor.on_stack(rank)
    result.store_fields([source.allocated, source.aligned, source.offset])
    rewriter.call_helper("reshape", number, [*result, rewriter.address(op.shape, ()), as_value(step)], None, write)
    return rewriter.replace(op, result.pack())
