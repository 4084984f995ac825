"""Turns `bufferization.dealloc` and `bufferization.clone` into ops of `memref`, `scf` and `arith`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from pyopt import ir
from pyopt.bufferize.deallocation.conditions import Condition, as_flag, both, condition_of, either, free_if, negated
from pyopt.dialects import arith, bufferization, memref, scf
from pyopt.ir import INDEX, Builder, MemRefType, MixedIndex, Op, UnrankedMemRefType, Value
from pyopt.manager import Pass
from pyopt.rewrite.emit.arithmetic import as_value, compare, constant, emit, insert, maximum
from pyopt.rewrite.emit.control import within


class LowerDeallocations(Pass, name="bufferization-lower-deallocations"):
    """Turn each bufferization.dealloc into comparisons of addresses and memref.dealloc."""

    def run(self, op: Op) -> None:
        for dealloc in op.walk(bufferization.Dealloc):
            lower_dealloc(dealloc)


class ConvertBufferizationToMemRef(Pass, name="convert-bufferization-to-memref"):
    """Turn bufferization.clone into an allocation and a copy, and lower bufferization.dealloc."""

    def run(self, op: Op) -> None:
        for nested in op.walk():
            if isinstance(nested, bufferization.Clone):
                lower_clone(nested)
            elif isinstance(nested, bufferization.Dealloc):
                lower_dealloc(nested)


def lower_dealloc(op: bufferization.Dealloc) -> None:
    """Compare each memref with the retained ones and the earlier ones. Simplify first to keep the lists short."""
    conditions = op.conditions
    entries = [(buffer, condition_of(value)) for buffer, value in zip(op.memrefs, conditions, strict=True)]
    entries = [entry for entry in entries if entry[1] is not False]
    address = cache(lambda buffer: emit(memref.ExtractAlignedPointerAsIndex(buffer)))

    def are_same(a: Value, b: Value) -> Condition:
        return a is b or compare("eq", address(a), address(b))

    with Builder.before(op):
        shares = [[are_same(buffer, kept) for kept in op.retained] for buffer, _ in entries]
        frees: list[Condition] = []
        for index, (buffer, condition) in enumerate(entries):
            repeats = [both(owned, are_same(buffer, earlier)) for earlier, owned in entries[:index]]
            frees.append(both(condition, negated(either([*shares[index], *repeats]))))
        for result in op.results:
            if result.uses:
                owners = (both(owned, row[result.index]) for (_, owned), row in zip(entries, shares, strict=True))
                result.replace_uses(as_flag(either(owners)))
        for (buffer, _), condition in zip(entries, frees, strict=True):
            free_if(buffer, condition)
    op.erase()
    for value in dict.fromkeys(conditions):
        if isinstance(value.op, arith.Constant) and not value.uses:
            value.op.erase()


def lower_clone(op: bufferization.Clone) -> None:
    source, type = op.source, op.result.type
    with Builder.before(op):
        if isinstance(type, UnrankedMemRefType):
            copy = _allocate_unranked(source, type)
        else:
            assert isinstance(type, MemRefType)
            sizes = [emit(memref.Dim(source, constant(dim))) if n is None else n for dim, n in enumerate(type.shape)]
            copy = _allocate(op, type, sizes)
        insert(memref.Copy(source, copy))
    op.replace_with([copy])


def _allocate(op: Op, type: MemRefType, sizes: Sequence[MixedIndex]) -> Value:
    """Allocate a buffer of exactly this type, dense if its layout allows that."""
    dynamic_sizes = [size for size in sizes if isinstance(size, Value)]
    if type.layout is None or type.strided is None:
        if isinstance(type.layout, ir.AffineMap) and type.layout.num_symbols:
            raise op.error(f"cannot allocate {type}: nothing gives the symbols of its layout")
        return emit(memref.Alloc(dynamic_sizes, type))
    dense = type.replace(layout=None)
    wanted = zip((type.strided.offset, *type.strided.strides), (0, *ir.dense_strides(type.shape)), strict=True)
    if memref.can_cast(dense, type) and all(stated in (None, actual) for stated, actual in wanted):
        return emit(memref.Cast(emit(memref.Alloc(dynamic_sizes, dense)), type))
    return _allocate_strided(op, type, sizes)


def _allocate_strided(op: Op, type: MemRefType, sizes: Sequence[MixedIndex]) -> Value:
    """Allocate a row that is long enough for the static strides and offset, and view it."""
    layout = memref.strided_layout(type)
    last = [maximum(size - 1, 0) for size in sizes]
    span: MixedIndex = 1
    below: MixedIndex = 0  # how far negative strides reach before the first element
    for stride, index in zip(layout.strides, last, strict=True):
        if stride is not None:
            reach = index * abs(stride)
            span += reach
            below += reach if stride < 0 else 0
    strides: list[MixedIndex] = [stride or 0 for stride in layout.strides]
    for dim in reversed(range(type.rank)):
        if layout.strides[dim] is None:  # each step clears all that is laid out so far
            strides[dim], span = as_value(span), span * (last[dim] + 1)
    if layout.offset is not None and (layout.offset < 0 or (isinstance(below, int) and below > layout.offset)):
        raise op.error(f"cannot allocate {type}: some of its elements lie before the start of its buffer")
    length = span + (layout.offset or 0)
    row = MemRefType((length if isinstance(length, int) else None,), type.element, None, type.space)
    buffer = emit(memref.Alloc([] if isinstance(length, int) else [length], row))
    offset = as_value(below) if layout.offset is None else layout.offset
    return emit(memref.ReinterpretCast(source=buffer, offsets=[offset], sizes=sizes, strides=strides, result=type))


def _allocate_unranked(like: Value, type: UnrankedMemRefType) -> Value:
    rank = emit(memref.Rank(like))
    # On the heap, since the clone may be in a loop that would never release stack memory.
    shape = emit(memref.Alloc([rank], MemRefType((None,), INDEX)))
    zero, one = constant(0), constant(1)
    loop = insert(scf.For.build(zero, rank, one, [one]))
    with within(loop.body_block):
        size = emit(memref.Dim(like, loop.induction_variable))
        insert(memref.Store(size, shape, [loop.induction_variable]))
        insert(scf.Yield([loop.iter_args[0] * size]))
    row = emit(memref.Alloc(loop.results, MemRefType((None,), type.element, None, type.space)))
    buffer = emit(memref.Reshape(source=row, shape=shape, result=type))
    insert(memref.Dealloc(shape))
    return buffer
