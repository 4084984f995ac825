"""Turns `bufferization.dealloc` and `bufferization.clone` into ops of `memref`, `scf` and `arith`."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.bufferize.deallocation.conditions import Condition, Conditions, condition_of
from pyopt.dialects import arith, bufferization, memref, scf
from pyopt.ir import INDEX, Builder, MemRefType, MixedIndex, Op, UnrankedMemRefType, Value
from pyopt.manager import Pass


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
    """Compares each memref with the retained ones and the earlier ones: simplify first to keep the lists short."""
    emit = Conditions(Builder.before(op))
    conditions = op.conditions
    entries = [(buffer, condition_of(value)) for buffer, value in zip(op.memrefs, conditions, strict=True)]
    entries = [entry for entry in entries if entry[1] is not False]
    shares = [[emit.same_allocation(buffer, kept) for kept in op.retained] for buffer, _ in entries]
    frees: list[Condition] = []
    for index, (buffer, condition) in enumerate(entries):
        repeats = [emit.both(owned, emit.same_allocation(buffer, earlier)) for earlier, owned in entries[:index]]
        frees.append(emit.both(condition, emit.negated(emit.either([*shares[index], *repeats]))))
    for result in op.results:
        if result.uses:
            owners = (emit.both(owned, row[result.index]) for (_, owned), row in zip(entries, shares, strict=True))
            result.replace_uses(emit.value(emit.either(owners)))
    for (buffer, _), condition in zip(entries, frees, strict=True):
        emit.free(buffer, condition)
    op.erase()
    for value in dict.fromkeys(conditions):
        if isinstance(value.op, arith.Constant) and not value.uses:
            value.op.erase()


def lower_clone(op: bufferization.Clone) -> None:
    builder, source, type = Builder.before(op), op.source, op.result.type
    if isinstance(type, UnrankedMemRefType):
        copy = _allocate_unranked(builder, source, type)
    else:
        assert isinstance(type, MemRefType)
        sizes = [_dim(builder, source, dim) if size is None else size for dim, size in enumerate(type.shape)]
        copy = _allocate(builder, op, type, sizes)
    builder.insert(memref.Copy(source, copy))
    op.replace_with([copy])


def _dim(builder: Builder, buffer: Value, dim: int) -> Value:
    return builder.emit(memref.Dim(buffer, builder.emit(arith.Constant.of(dim))))


def _allocate(builder: Builder, op: ir.Op, type: MemRefType, sizes: Sequence[MixedIndex]) -> Value:
    """A new buffer of exactly this type, dense if its layout allows that."""
    dynamic_sizes = [size for size in sizes if isinstance(size, Value)]
    dense = type.replace(layout=None)
    if type.strided is None:
        if isinstance(type.layout, ir.AffineMap) and type.layout.num_symbols:
            raise op.error(f"cannot allocate {type}: nothing gives the symbols of its layout")
        return builder.emit(memref.Alloc(dynamic_sizes, type))
    wanted = zip((type.strided.offset, *type.strided.strides), (0, *ir.dense_strides(type.shape)), strict=True)
    if type is dense or (memref.can_cast(dense, type) and all(stated in (None, actual) for stated, actual in wanted)):
        buffer = builder.emit(memref.Alloc(dynamic_sizes, dense))
        return buffer if type is dense else builder.emit(memref.Cast(buffer, type))
    return _allocate_strided(builder, op, type, sizes)


def _allocate_strided(builder: Builder, op: ir.Op, type: MemRefType, sizes: Sequence[MixedIndex]) -> Value:
    """A row that is long enough for the static strides and offset, and a view of it."""
    layout, compute = memref.strided_layout(type), _Arithmetic(builder)
    last = [compute.last_index(size) for size in sizes]
    span: MixedIndex = 1
    below: MixedIndex = 0  # how far negative strides reach before the first element
    for stride, index in zip(layout.strides, last, strict=True):
        if stride is not None:
            reach = compute.times(abs(stride), index)
            span, below = compute.plus(span, reach), compute.plus(below, reach if stride < 0 else 0)
    strides: list[MixedIndex] = [0 if stride is None else stride for stride in layout.strides]
    for dim in reversed(range(type.rank)):
        if layout.strides[dim] is None:  # each step clears all that is laid out so far
            strides[dim], span = compute.value(span), compute.times(span, compute.plus(last[dim], 1))
    if layout.offset is not None and (layout.offset < 0 or (isinstance(below, int) and below > layout.offset)):
        raise op.error(f"cannot allocate {type}: some of its elements lie before the start of its buffer")
    length = compute.plus(span, layout.offset or 0)
    row = MemRefType((length if isinstance(length, int) else None,), type.element, None, type.space)
    buffer = builder.emit(memref.Alloc([] if isinstance(length, int) else [length], row))
    offset = compute.value(below) if layout.offset is None else layout.offset
    return builder.emit(
        memref.ReinterpretCast(source=buffer, offsets=[offset], sizes=sizes, strides=strides, result=type)
    )


def _allocate_unranked(builder: Builder, like: Value, type: UnrankedMemRefType) -> Value:
    rank = builder.emit(memref.Rank(like))
    # On the heap, since the clone may be in a loop that would never release stack memory.
    shape = builder.emit(memref.Alloc([rank], MemRefType((None,), INDEX)))
    zero, one = (builder.emit(arith.Constant.of(number)) for number in (0, 1))
    loop = builder.insert(scf.For.build(zero, rank, one, [one]))
    body = builder.at(loop.body_block)
    size = body.emit(memref.Dim(like, loop.induction_variable))
    body.insert(memref.Store(size, shape, [loop.induction_variable]))
    body.insert(scf.Yield([body.emit(arith.MulI(loop.iter_args[0], size))]))
    row = builder.emit(memref.Alloc(loop.results, MemRefType((None,), type.element, None, type.space)))
    buffer = builder.emit(memref.Reshape(source=row, shape=shape, result=type))
    builder.insert(memref.Dealloc(shape))
    return buffer


class _Arithmetic:
    """On sizes, at compile time where they are static."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def value(self, a: MixedIndex) -> Value:
        return self._builder.emit(arith.Constant.of(a)) if isinstance(a, int) else a

    def plus(self, a: MixedIndex, b: MixedIndex) -> MixedIndex:
        return a + b if isinstance(a, int) and isinstance(b, int) else self._emit(arith.AddI, a, b)

    def times(self, a: MixedIndex, b: MixedIndex) -> MixedIndex:
        return a * b if isinstance(a, int) and isinstance(b, int) else self._emit(arith.MulI, a, b)

    def last_index(self, size: MixedIndex) -> MixedIndex:
        """0 for a size of 0."""
        return max(size - 1, 0) if isinstance(size, int) else self._emit(arith.MaxSI, self.plus(size, -1), 0)

    def _emit(self, kind: type[arith.IntegerBinary], a: MixedIndex, b: MixedIndex) -> Value:
        return self._builder.emit(kind(self.value(a), self.value(b)))
