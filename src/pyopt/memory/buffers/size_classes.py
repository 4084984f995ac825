"""Size classes: which allocations can stand in for each other, and which memrefs surely have one of a known class.

Two dynamic sizes are equal if they have one origin (`ValueBounds.origin`), once the loop-carried sizes that no
iteration changes have been replaced by their initial values. The class of an allocation then flows to its views, and
through control flow, by a dataflow analysis on the flat lattice.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from pyopt import ir
from pyopt.analysis import AliasAnalysis, SparseForwardDataFlowAnalysis, ValueBounds
from pyopt.analysis.alias import source_through
from pyopt.analysis.bounds import Size
from pyopt.analysis.copies import redundant_phis
from pyopt.dialects import arith, memref, tensor
from pyopt.ir import Builder, DimSize, MemRefType, Op, Value
from pyopt.rewrite.emit.arithmetic import as_value, emit, maximum, size_of

Sizes: TypeAlias = tuple[Size, ...]

_STRIDED_VIEWS = (memref.SubView, memref.ExpandShape, memref.CollapseShape, memref.ReinterpretCast)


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
        return [_holder(size) for size in self.sizes if not isinstance(size, int)]

    def at(self, call: ir.CallLike) -> SizeClass:
        """Translate a class of the callee, whose sizes depend only on its arguments, into the caller's terms."""

        def given(size: Size) -> Size:
            if isinstance(size, DimSize):
                return DimSize(call.call_arguments[size.shaped.index], size.dim)
            return size if isinstance(size, int) else call.call_arguments[size.index]

        return SizeClass.of(self, tuple(map(given, self.sizes)), self.alignment)

    def allocate(self) -> Value:
        sizes = [_emit_size(size) for size in self.sizes if not isinstance(size, int)]
        return emit(memref.Alloc(sizes, self.type, alignment=self.alignment))

    def view(self, buffer: Value) -> Value:
        """View the whole allocation of a memref of this class as `type`."""
        type = self.type
        if buffer.type is type or not self.is_static:
            return cast(buffer, type)
        shape, strides = type.static_shape, [stride or 0 for stride in ir.dense_strides(type.shape)]
        return emit(memref.ReinterpretCast(source=buffer, offsets=[0], sizes=shape, strides=strides, result=type))


class SizeClasses(SparseForwardDataFlowAnalysis[SizeClass | None]):
    """The state of a memref is the class of its allocation, which may be larger than the memref.

    `returned` has the classes of the results of calls, in the terms of the callees.
    """

    def __init__(self, aliases: AliasAnalysis, returned: Mapping[Value, SizeClass]) -> None:
        self.aliases = aliases
        self._returned = returned
        self._bounds = ValueBounds()
        self._equal = redundant_phis(self._passed_sizes(), self._is_in_scope)
        super().__init__(aliases.function)

    def like(self, value: Value, alignment: int | None) -> SizeClass | None:
        """The class of a new buffer with the sizes of the memref."""
        if not isinstance(value.type, MemRefType):
            return None
        sizes = (self._resolve(DimSize(value, dim)) for dim in range(value.type.rank))
        return SizeClass.of(value.type, tuple(sizes), alignment)

    def visit_operation(self, op: Op, operands: Sequence[SizeClass | None]) -> Sequence[SizeClass | None] | None:
        if isinstance(op, memref.Alloc) and op.result.type.layout is None and not op.attributes:
            return [self.like(op.result, op.alignment)]
        if isinstance(op, ir.CallLike):
            return [self._received(op, result) for result in op.results]
        if isinstance(op, arith.Select):
            return [self.lattice.join(*operands[1:])]
        # A view keeps its class if `SizeClass.view` leads back from it to the whole.
        if isinstance(op, memref.Cast) or (isinstance(op, _STRIDED_VIEWS) and operands[0] and operands[0].is_static):
            return operands[:1]
        return None

    def _received(self, call: ir.CallLike, result: Value) -> SizeClass | None:
        if not (given := self._returned.get(result)):
            return None
        return SizeClass.of(given, tuple(map(self._resolve, given.at(call).sizes)), given.alignment)

    def _passed_sizes(self) -> dict[Size, list[Size]]:
        """The dynamic sizes that control flow, a selection or a call passes on, each with those that it may be."""
        sources: dict[Size, list[Size]] = {}
        for value in self.aliases.inputs:
            op, given = value.op, self._returned.get(value)
            if isinstance(value.type, MemRefType):
                for dim in value.type.dynamic_dims:
                    if value in self.aliases.merges and not isinstance(op, ir.ViewLike):
                        sources[DimSize(value, dim)] = [
                            self._origin(DimSize(it, dim)) for it in self.aliases.merges[value]
                        ]
                    elif given and not given.is_static and isinstance(op, ir.CallLike):
                        sources[DimSize(value, dim)] = [self._origin(given.at(op).sizes[dim])]
        return sources

    def _is_in_scope(self, size: Size, passed: Size) -> bool:
        assert isinstance(passed, DimSize)
        aliases = self.aliases
        return isinstance(size, int) or aliases.order.position(_holder(size)) < aliases.scope_start(passed.shaped)

    def _origin(self, size: Size) -> Size:
        origin = self._bounds.origin(size)
        op = origin.op if isinstance(origin, Value) else None
        if isinstance(op, arith.MaxSI) and arith.constant_integer(op.rhs) == 0:  # see `not_negative`
            return self._origin(op.lhs)
        return size if isinstance(origin, int) and origin < 0 else origin

    def _resolve(self, size: Size) -> Size:
        origin = self._origin(size)
        return self._equal.get(origin, origin)


def cast(buffer: Value, type: ir.Type) -> Value:
    return buffer if buffer.type is type else emit(memref.Cast(buffer, type))


def uncast(buffer: Value) -> Value:
    return source_through(buffer, memref.Cast)


def not_negative(size: Value) -> Value:
    """Clamp a size that is hoisted out of a loop: it may be negative where the loop has no iteration."""
    known = arith.constant_integer(size)
    if isinstance(size.op, memref.Dim | tensor.Dim) or (known is not None and known >= 0):
        return size
    return maximum(size, 0)


def _emit_size(size: Value | DimSize) -> Value:
    if isinstance(size, Value):
        return not_negative(size)
    shaped = size.shaped  # is asked where it is defined, which is before its free
    with Builder.after(shaped.op) if shaped.op else Builder(shaped.block, shaped.block.first, shaped.location):
        return as_value(size_of(*size))


def _holder(size: Value | DimSize) -> Value:
    return size if isinstance(size, Value) else size.shaped
