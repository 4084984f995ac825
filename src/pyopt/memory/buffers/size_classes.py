"""Which allocations can stand in for each other, and which memrefs surely have one of a known kind."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from pyopt import ir
from pyopt.analysis.alias import AliasAnalysis
from pyopt.dialects import arith, memref, tensor
from pyopt.ir import Builder, MemRefType, Value

Size: TypeAlias = int | Value | tuple[Value, int]
"""A pair is a dimension of a memref."""
Sizes: TypeAlias = tuple[Size, ...]

_MOST_ROUNDS = 8
"""After so many corrections no loop is taken to keep any shape, so that time stays linear."""


@dataclass(frozen=True)
class SizeClass:
    """A dense heap buffer. Static ones are alike if they have as many elements, whatever their shapes."""

    element: ir.Type
    space: ir.Attribute | None
    alignment: int | None
    extent: int | Sizes
    sizes: Sizes = field(compare=False)

    @staticmethod
    def of(type: MemRefType | SizeClass, sizes: Sizes, alignment: int | None) -> SizeClass:
        count = math.prod(size if isinstance(size, int) else 0 for size in sizes)
        return SizeClass(type.element, type.space, alignment, count or sizes, sizes)

    @property
    def is_static(self) -> bool:
        return isinstance(self.extent, int)

    @property
    def type(self) -> MemRefType:
        shape = tuple(size if isinstance(size, int) else None for size in self.sizes)
        return MemRefType(shape, self.element, None, self.space)

    @property
    def dependencies(self) -> list[Value]:
        return _dependencies(self.sizes)

    def at(self, call: ir.CallLike) -> SizeClass:
        """As its caller knows a kind of the callee, whose sizes depend only on the arguments."""

        def given(size: Size) -> Size:
            if isinstance(size, tuple):
                return call.call_arguments[size[0].index], size[1]
            return size if isinstance(size, int) else call.call_arguments[size.index]

        return SizeClass.of(self, tuple(map(given, self.sizes)), self.alignment)

    def allocate(self, builder: Builder) -> Value:
        sizes = [_materialize(builder, size) for size in self.sizes if not isinstance(size, int)]
        return builder.emit(memref.Alloc(sizes, self.type, alignment=self.alignment))

    def view(self, builder: Builder, buffer: Value) -> Value:
        """The whole allocation of a memref of this kind, as `type`."""
        type = self.type
        if buffer.type is type or not self.is_static:
            return cast(builder, buffer, type)
        shape, strides = type.static_shape, [stride or 0 for stride in ir.dense_strides(type.shape)]
        return builder.emit(
            memref.ReinterpretCast(source=buffer, offsets=[0], sizes=shape, strides=strides, result=type)
        )


class Kinds:
    """For one function. `returned` has the kinds of the results of calls, as the callees know them."""

    def __init__(self, aliases: AliasAnalysis, returned: Mapping[Value, SizeClass]) -> None:
        self.aliases = aliases
        self._returned = returned
        self._sizes: dict[Value, Sizes] = {}
        self._kinds: dict[Value, SizeClass | None] = {}
        self._find_sizes()
        self._spread({value: self._received(value) or self._allocated(value) for value in aliases.leaves})

    def of(self, value: Value) -> SizeClass | None:
        """That of its allocation, which may be larger than the memref."""
        return self._kinds.get(value)

    def like(self, value: Value, alignment: int | None) -> SizeClass | None:
        """That of a new buffer with the sizes of the memref."""
        return SizeClass.of(value.type, self._sizes[value], alignment) if isinstance(value.type, MemRefType) else None

    def _received(self, value: Value) -> SizeClass | None:
        if not (kind := self._returned.get(value)) or not isinstance(value.op, ir.CallLike):
            return None
        return SizeClass.of(kind, tuple(map(self._resolve, kind.at(value.op).sizes)), kind.alignment)

    def _allocated(self, value: Value) -> SizeClass | None:
        op = value.op
        is_plain = isinstance(op, memref.Alloc) and op.result.type.layout is None and not op.attributes
        return self.like(value, op.alignment) if isinstance(op, memref.Alloc) and is_plain else None

    def _spread(self, leaves: dict[Value, SizeClass | None]) -> None:
        """A value changes at most twice: to the first kind that reaches it, and to None if another one does."""
        kinds, pending = self._kinds, list(leaves)
        kinds |= leaves
        for source in pending:
            for value in filter(self.aliases.merges.__contains__, self.aliases.outputs[source]):
                kind = kinds[source] if _is_kept(kinds[source], value) else None
                if value not in kinds or kinds[value] not in (kind, None):
                    kinds[value] = None if value in kinds else kind
                    pending.append(value)

    def _find_sizes(self) -> None:
        """Assumes that no loop changes the sizes of what it carries, and withdraws that where it proves wrong."""
        merges, sizes = self.aliases.merges, self._sizes
        ranked = {value: value.type for value in self.aliases.inputs if isinstance(value.type, MemRefType)}
        alike = {value for value in ranked if value in merges and ranked[value].dynamic_dims and _keeps_sizes(value)}
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            sizes.clear()
            for value, type in ranked.items():
                sizes[value] = (value in alike and rounds_left and self._inherited(value)) or self._stated(value, type)
            wrong = {value for value in alike if any(sizes.get(source) != sizes[value] for source in merges[value])}
            if not wrong:
                return
            alike -= wrong

    def _inherited(self, value: Value) -> Sizes | None:
        """The sizes of its first source, if they are in scope."""
        aliases = self.aliases
        sizes = self._sizes.get(min(aliases.merges[value], key=aliases.order.position))
        is_visible = all(
            aliases.order.position(each) < aliases.scope_start(value) for each in _dependencies(sizes or ())
        )
        return sizes if is_visible else None

    def _stated(self, value: Value, type: MemRefType) -> Sizes:
        if (kind := self._received(value)) and not self._returned[value].is_static:
            return kind.sizes
        given = iter(value.op.dynamic_sizes if isinstance(value.op, memref.Alloc) else ())
        return tuple(
            self._resolve(next(given, (value, dim))) if size is None else size for dim, size in enumerate(type.shape)
        )

    def _resolve(self, size: Size) -> Size:
        """The earliest name that the size is known by."""
        if isinstance(size, tuple):
            return self._sizes[size[0]][size[1]] if size[0] in self._sizes else size
        if isinstance(size, int):
            return size
        op, number = size.op, arith.constant_integer(size)
        if isinstance(op, arith.MaxSI) and arith.constant_integer(op.rhs) == 0:  # see `not_negative`
            return self._resolve(op.lhs)
        if isinstance(op, memref.Dim) and (dim := arith.constant_integer(op.index)) is not None:
            return dict(enumerate(self._sizes.get(op.source, ()))).get(dim, size)
        return size if number is None or number < 0 else number


def cast(builder: Builder, buffer: Value, type: ir.Type) -> Value:
    return buffer if buffer.type is type else builder.emit(memref.Cast(buffer, type))


def uncast(buffer: Value) -> Value:
    while isinstance(buffer.op, memref.Cast):
        buffer = buffer.op.source
    return buffer


def not_negative(builder: Builder, size: Value) -> Value:
    """A size may be negative where the loop makes no trip."""
    known = arith.constant_integer(size)
    if isinstance(size.op, memref.Dim | tensor.Dim) or (known is not None and known >= 0):
        return size
    return builder.emit(arith.MaxSI(size, builder.emit(arith.Constant.of(0))))


def _materialize(builder: Builder, size: Value | tuple[Value, int]) -> Value:
    if isinstance(size, Value):
        return not_negative(builder, size)
    buffer, dim = size
    early = Builder.after(buffer.op) if buffer.op else builder.at(buffer.block, buffer.block.first)  # before its free
    return early.emit(memref.Dim(buffer, early.emit(arith.Constant.of(dim))))


def _dependencies(sizes: Sizes) -> list[Value]:
    return [size if isinstance(size, Value) else size[0] for size in sizes if not isinstance(size, int)]


def _keeps_sizes(merge: Value) -> bool:
    return isinstance(merge.op, memref.Cast) or not isinstance(merge.op, ir.ViewLike)


def _is_kept(kind: SizeClass | None, merge: Value) -> bool:
    """Whether `SizeClass.view` leads back from a view to the whole."""
    is_strided = isinstance(
        merge.op, memref.SubView | memref.ExpandShape | memref.CollapseShape | memref.ReinterpretCast
    )
    return _keeps_sizes(merge) or (kind is not None and kind.is_static and is_strided)
