"""Lowers loads and stores, a row at a time. Unless the op says more, an address is aligned only as an element is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from pyopt import ir
from pyopt.dialects import llvm, memref, vector
from pyopt.dialects.vector.attributes import shape_of
from pyopt.ir import Value
from pyopt.lowering.llvm.descriptors import Descriptor
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.elementwise import resize, row_type
from pyopt.lowering.llvm.emitter import create
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.lowering.llvm.vector.rows import lane_count, replace_with_rows, row_positions, rows_of
from pyopt.rewrite.emit import dense_strides, emit, insert

_Access: TypeAlias = vector.Load | vector.Store | vector.MaskedLoad | vector.MaskedStore


@LLVM_PATTERNS.on(vector.Load)
def _load(op: vector.Load, rewriter: LLVMRewriter) -> bool:
    if op.base.type.element is op.result.type:
        return rewriter.replace(
            op, memref.Load(op.base, op.indices, nontemporal=op.nontemporal, alignment=op.alignment)
        )
    stored, type = _stored_type(rewriter, op, op.result), row_type(rewriter, op.result)
    rows = [
        resize(emit(create(llvm.Load, [address], stored, alignment=alignment, nontemporal=op.nontemporal)), type)
        for address, alignment in _places(rewriter, op, op.result)
    ]
    return replace_with_rows(rewriter, op, rows)


@LLVM_PATTERNS.on(vector.Store)
def _store(op: vector.Store, rewriter: LLVMRewriter) -> bool:
    value = op.value_to_store
    if op.base.type.element is value.type:
        store = memref.Store(value, op.base, op.indices, nontemporal=op.nontemporal, alignment=op.alignment)
        return rewriter.replace(op, store)
    for row, (address, alignment) in zip(_stored_rows(rewriter, op, value), _places(rewriter, op, value), strict=True):
        insert(create(llvm.Store, [row, address], alignment=alignment, nontemporal=op.nontemporal))
    return rewriter.erase(op)


@LLVM_PATTERNS.on(vector.MaskedLoad)
def _masked_load(op: vector.MaskedLoad, rewriter: LLVMRewriter) -> bool:
    type = row_type(rewriter, op.result)
    rows = [
        resize(emit(llvm.MaskedLoad(address, mask, others, alignment)), type)
        for others, mask, (address, alignment) in _masked_rows(rewriter, op, op.pass_thru)
    ]
    return replace_with_rows(rewriter, op, rows)


@LLVM_PATTERNS.on(vector.MaskedStore)
def _masked_store(op: vector.MaskedStore, rewriter: LLVMRewriter) -> bool:
    for row, mask, (address, alignment) in _masked_rows(rewriter, op, op.value_to_store):
        insert(llvm.MaskedStore(row, address, mask, alignment))
    return rewriter.erase(op)


def _masked_rows(
    rewriter: LLVMRewriter, op: vector.MaskedLoad | vector.MaskedStore, value: Value
) -> Iterator[tuple[Value, Value, tuple[Value, int]]]:
    if lane_count(value.type) > 1 and memref.strided_layout(op.base.type).strides[-1:] not in ((), (1,)):
        raise op.error(f"cannot be lowered: the innermost stride of {op.base.type} is not 1")
    return zip(_stored_rows(rewriter, op, value), rows_of(rewriter, op.mask), _places(rewriter, op, value), strict=True)


def _places(rewriter: LLVMRewriter, op: _Access, value: Value) -> Iterator[tuple[Value, int]]:
    """The address and the alignment of each row."""
    base = op.base.type
    if len(shape_of(value.type)) > max(base.rank, 1):
        raise op.error(f"cannot be lowered: {value.type} has a higher rank than {base}")
    element, first = rewriter.types(base.element), rewriter.address(op.base, op.indices)
    yield first, op.alignment or llvm.alignment_of(element)
    for position in row_positions(value.type)[1:]:
        strides = rewriter.descriptor(op.base).strides
        offset = rewriter.add(*map(rewriter.multiply, position, strides[base.rank - 1 - len(position) :]))
        yield rewriter.advance(first, offset, element), llvm.alignment_of(element)


def _stored_type(rewriter: LLVMRewriter, op: _Access, value: Value) -> ir.Type:
    """A row as it lies in a memref. LLVM packs the lanes of a vector, but a memref gives an `i1` a whole byte."""
    row = row_type(rewriter, value)
    element = ir.element_of(row)
    size = llvm.size_of(element)
    if llvm.bit_width(element) == 8 * size or lane_count(row) == 1:
        return row
    if llvm.store_size(element) != size:
        raise op.error(f"cannot be lowered: in memory there is padding between elements of type {element}")
    return ir.with_element(row, ir.IntegerType(8 * size))


def _stored_rows(rewriter: LLVMRewriter, op: _Access, value: Value) -> list[Value]:
    stored = _stored_type(rewriter, op, value)
    return [resize(row, stored) for row in rows_of(rewriter, value)]


@LLVM_PATTERNS.on(vector.TypeCast)
def _type_cast(op: vector.TypeCast, rewriter: LLVMRewriter) -> bool:
    source, result = op.memref.type, op.result.type
    if not _is_same_layout(rewriter, source, result):
        return rewriter.fail(f"LLVM lays out the elements of {source} and {result} differently")
    buffer, sizes = rewriter.descriptor(op.memref), result.static_shape
    view = Descriptor(buffer.allocated, buffer.aligned, 0, sizes, dense_strides(sizes))
    return rewriter.replace_memref(op, view)


def _is_same_layout(rewriter: LLVMRewriter, *types: ir.MemRefType) -> bool:
    """LLVM pads a row to a power of two, and leaves no gap between lanes, as it does between scalars like `i12`."""
    lane = rewriter.types(ir.element_of(types[0].element))
    has_vectors = {isinstance(type.element, ir.VectorType) for type in types}
    if len(has_vectors) > 1 and llvm.bit_width(lane) != 8 * llvm.size_of(lane):
        return False
    return len({ir.static_product([type.size, llvm.size_of(rewriter.types(type.element))]) for type in types}) == 1


@LLVM_PATTERNS.on(vector.Transfer)
def _transfer(op: vector.Transfer, rewriter: LLVMRewriter) -> bool:
    return rewriter.fail("it may need loops")
