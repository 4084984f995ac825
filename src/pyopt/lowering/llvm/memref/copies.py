"""Lowers copies, to `memcpy` or to loops. None needs a runtime library."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import llvm, memref
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.llvm.descriptors import UnrankedDescriptor
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.rewrite.emit import as_value, as_values, emit, insert, product, quotient, remainder


class _Loop(NamedTuple):
    """The steps are in elements."""

    trip_count: MixedIndex
    source_step: MixedIndex
    target_step: MixedIndex


@LLVM_PATTERNS.on(memref.Copy)
def _copy(op: memref.Copy, rewriter: LLVMRewriter) -> bool:
    source, target = op.operands
    element = rewriter.types(op.source.type.element)
    if ranked := [type for type in op.operand_types if isinstance(type, ir.MemRefType)]:
        source, target = (_ranked_like(ranked[0], operand) for operand in (source, target))
        _copy_ranked(rewriter, source, target, element)
    else:
        pointers = tuple([rewriter.types.pointer_type(operand.type) for operand in (source, target)])
        arguments = [*rewriter.unranked(source), rewriter.unranked(target).address]
        write = partial(_write_unranked, element, pointers)
        rewriter.call_helper("copy_unranked", (element, pointers), arguments, None, write)
    return rewriter.erase(op)


def _ranked_like(model: ir.MemRefType, operand: Value) -> Value:
    if not isinstance(operand.type, ir.UnrankedMemRefType):
        return operand
    type = model.replace(layout=ir.StridedLayout((None,) * model.rank, None), space=operand.type.space)
    return emit(memref.Cast(operand, type))


def _copy_ranked(rewriter: LLVMRewriter, source: Value, target: Value, element: ir.Type) -> None:
    read, written = rewriter.descriptor(source), rewriter.descriptor(target)
    sizes = [a if isinstance(a, int) else b for a, b in zip(read.sizes, written.sizes, strict=True)]
    if 0 in sizes:
        return
    outer = max(
        _first_dense_dim(source.type, sizes, read.strides), _first_dense_dim(target.type, sizes, written.strides)
    )
    loops = [_Loop(sizes[dim], read.strides[dim], written.strides[dim]) for dim in range(outer) if sizes[dim] != 1]
    run = product(sizes[outer:])
    _copy_runs(rewriter, rewriter.address(source, ()), rewriter.address(target, ()), element, run, loops)


def _first_dense_dim(type: ir.Type, sizes: Sequence[MixedIndex], strides: Sequence[MixedIndex]) -> int:
    """From this dimension on, the elements are sure to lie in row-major order with no gaps."""
    if isinstance(type, ir.MemRefType) and type.layout is None:
        return 0
    dense: int | None = 1
    for dim in reversed(range(len(sizes))):
        if sizes[dim] != 1 and strides[dim] != dense:
            return dim + 1
        dense = ir.static_product([dense, *ir.static_part([sizes[dim]])])
    return 0


def _copy_runs(
    rewriter: LLVMRewriter, source: Value, target: Value, element: ir.Type, run: MixedIndex, loops: Sequence[_Loop]
) -> None:
    """Copy `run` adjacent elements at each point of a loop nest. Nests that differ only at run time share a helper."""
    if not loops:
        _copy_run(source, target, element, run)
        return
    numbers = [run, *(number for loop in loops for number in loop)]
    known = ir.static_part(numbers)

    def write(inner: LLVMRewriter, source: Value, target: Value, *dynamic: Value) -> None:
        run, *rest = inner.fill(known, dynamic)
        _write_nest(inner, source, target, element, run, [_Loop(*rest[at : at + 3]) for at in range(0, len(rest), 3)])

    dynamic = [number for number in numbers if isinstance(number, Value)]
    rewriter.call_helper("copy", (element, known), [source, target, *dynamic], None, write)


def _write_nest(
    rewriter: LLVMRewriter, source: Value, target: Value, element: ir.Type, run: MixedIndex, loops: Sequence[_Loop]
) -> None:
    def body(i: Value) -> None:
        read = rewriter.advance(source, i * loops[0].source_step, element)
        written = rewriter.advance(target, i * loops[0].target_step, element)
        _write_nest(rewriter, read, written, element, run, loops[1:])

    if loops:
        rewriter.loop(loops[0].trip_count, body)
    else:
        _copy_run(source, target, element, run)


def _copy_run(source: Value, target: Value, element: ir.Type, run: MixedIndex) -> None:
    if run == 1:
        insert(llvm.Store(emit(llvm.Load(source, element)), target))
    else:
        insert(llvm.Memcpy(target, source, as_value(run * llvm.size_of(element))))


def _write_unranked(
    element: ir.Type, pointers: Sequence[ir.Type], rewriter: LLVMRewriter, rank: Value, *addresses: Value
) -> None:
    """With no rank to nest loops by, it counts through the elements and divides to find the indices of each."""
    sides = [UnrankedDescriptor(rank, address) for address in addresses]
    headers = [side.header(pointer) for side, pointer in zip(sides, pointers, strict=True)]

    def size(dim: Value) -> Value:
        return emit(llvm.Load(sides[0].size_address(dim), rank.type))

    def locate(dim: Value, rest: Value, *positions: Value) -> list[Value]:
        extent = size(dim)
        i, strides = remainder(rest, extent), [emit(llvm.Load(side.stride_address(dim), rank.type)) for side in sides]
        moved = [position + i * stride for position, stride in zip(positions, strides, strict=True)]
        return as_values([quotient(rest, extent), *moved])

    def copy(number: Value) -> None:
        _, *positions = rewriter.loop(rank, locate, number, *(header.offset for header in headers))
        source, target = (rewriter.advance(h.aligned, at, element) for h, at in zip(headers, positions, strict=True))
        _copy_run(source, target, element, 1)

    (count,) = rewriter.loop(rank, lambda dim, count: [count * size(dim)], 1)
    rewriter.loop(count, copy)


@LLVM_PATTERNS.on(memref.DmaStart)
def _dma_start(op: memref.DmaStart, rewriter: LLVMRewriter) -> bool:
    """The copy is done at once. Strides apply to the slower memory, whose space has the lower number."""
    source, target, count, _, striding = op.transfer
    element = rewriter.types(source.memref.type.element)
    read, written, total = rewriter.address(*source), rewriter.address(*target), rewriter.index(count)
    if not striding:
        _copy_run(read, written, element, total)
        return rewriter.erase(op)
    stride, run = map(rewriter.index, striding)
    runs, rest = quotient(as_value(total), run), remainder(as_value(total), run)
    source_space, target_space = (rewriter.types.pointer_type(side.memref.type).space for side in (source, target))
    loop = _Loop(runs, stride, run) if source_space <= target_space else _Loop(runs, run, stride)
    _copy_runs(rewriter, read, written, element, run, [loop])
    read = rewriter.advance(read, runs * loop.source_step, element)
    written = rewriter.advance(written, runs * loop.target_step, element)
    _copy_run(read, written, element, rest)
    return rewriter.erase(op)


@LLVM_PATTERNS.on(memref.DmaWait)
def _dma_wait(op: memref.DmaWait, rewriter: LLVMRewriter) -> bool:
    return rewriter.erase(op)
