"""What a model rewrites its op with."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt import ir
from pyopt.analysis import ValueBounds
from pyopt.bufferize.explain.explanations import Explanation, Reason, name_of, record
from pyopt.bufferize.one_shot.buffer_types import BufferTypes, dense_buffer
from pyopt.bufferize.one_shot.crossings import Crossing
from pyopt.bufferize.one_shot.interface import BufferType, tensors
from pyopt.dialects import memref
from pyopt.ir import Builder, MemRefType, MixedIndex, Op, Use, Value
from pyopt.rewrite.emit.arithmetic import as_values, size_of

NEW_TENSOR = Reason("new-tensor", "its op has no destination", "have an op with a destination compute it")


class BufferRewriter(Builder):
    """A builder placed before `op`. `types[value]` is the buffer type that a tensor of the op must get.

    It is the insertion point while a model runs, so that arithmetic on values emits there.
    """

    op: Op

    def __init__(self, types: BufferTypes) -> None:
        self.types = types
        self.context = types.context
        self.bounds = ValueBounds()
        """For the operands of the op, whose definitions have been rewritten for good."""
        self.globals: dict[tuple[Op, ir.Attribute, ir.Attribute | None], str] = {}
        """The global that holds each constant, by module, value and memory space."""
        self.unread: set[Use] = set()
        """The operands whose contents nothing needs. They are never copied, since a write may be under way."""
        self.put_backs: dict[Op, Reason] = {}
        """Why an insertion copies, should it do so although its source was computed in the matching slice."""
        self.crossings: list[Crossing] = []
        self._sources: Sequence[Value] = ()
        self._source_types: Sequence[ir.Type] = ()

    def start(self, op: Op, sources: Sequence[Value], source_types: Sequence[ir.Type]) -> None:
        """`sources` are the operands as they were before any became a buffer."""
        self.op, self._sources, self._source_types = op, sources, source_types
        self.block, self.anchor, self.location = op.block, op, op.location

    def was_tensor(self, index: int) -> bool:
        return isinstance(self._source_types[index], ir.TENSOR_TYPES)

    def replace(self, *values: Value | Op) -> None:
        """Replace the op's results, in order. An op stands for its only result, and is inserted first."""
        self.op.replace_with([self.emit(value) if isinstance(value, Op) else value for value in values])

    def cross(
        self, buffer: Value, *, restrict: bool = True, protect_source: bool = False, read_only: bool = False
    ) -> None:
        """Replace the op's result with `buffer`, or with a copy if it turns out that the two cannot share memory."""
        (result,) = self.op.results
        cast = self.insert(memref.Cast(buffer, buffer.type))
        self.crossings.append(Crossing(cast, name_of(result), restrict, protect_source, read_only))
        self.replace(cast.result)

    def keep(self) -> None:
        """Keep the op, which works on buffers as it is, and give its results their buffer types."""
        for result in tensors(self.op.results):
            result.type = self.types[result]

    def drop_tensor_results(self, buffers: Iterable[Value]) -> Op:
        """Replace the op with one that has no tensor results, and those results with `buffers`. Returns the new op."""
        op, dropped = self.op, tensors(self.op.results)
        kept = [result for result in op.results if result not in dropped]
        regions = op.regions
        op.set_regions(())
        types = [result.type for result in kept]
        new = self.insert(op.create(op.operands, types, op.properties, op.attributes, regions, location=op.location))
        for result, value in zip((*kept, *dropped), (*new.results, *buffers), strict=True):
            value.name = value.name or result.name
            result.replace_uses(value)
        op.erase(new)
        return new

    def index(self, index: MixedIndex) -> Value:
        return self.constant(index) if isinstance(index, int) else index

    def size(self, buffer: Value, dim: int) -> MixedIndex:
        return size_of(buffer, dim)

    def allocate(self, type: BufferType, dynamic_sizes: Sequence[Value]) -> Value:
        """Returns a heap buffer, which the caller accounts for with `explain`."""
        return self.emit(memref.Alloc(dynamic_sizes, type, alignment=self.context.options.buffer_alignment or None))

    def allocate_result(self, dynamic_sizes: Sequence[Value] = (), reason: Reason = NEW_TENSOR) -> Value:
        """Returns the new buffer for the op's only result."""
        (result,) = self.op.results
        self.explain(result, reason, allocates=True)
        return self.allocate(self.types[result], dynamic_sizes)

    def duplicate(self, buffer: Value, type: MemRefType, *, contents: bool = True) -> Value:
        """Returns a new buffer of the same shape, which the caller accounts for with `explain`."""
        copy = self.allocate(type, as_values(size_of(buffer, dim) for dim in type.dynamic_dims))
        if contents:
            self.insert(memref.Copy(buffer, copy))
        return copy

    def copy_operand(self, index: int, target: Value, reason: Reason) -> None:
        self.explain(self._sources[index], reason, copies=True)
        self.insert(memref.Copy(self.op.operands[index], target))

    def densified(self, index: int, reason: Reason) -> Value:
        """Returns a copy of an operand, with the default layout."""
        buffer = self.op.operands[index]
        dense = dense_buffer(buffer.type, self.types[buffer].space)
        assert isinstance(dense, MemRefType)
        contents = (self.op, index) not in self.unread
        self.explain(self._sources[index], reason, allocates=True, copies=contents)
        return self.duplicate(buffer, dense, contents=contents)

    def coerce(self, buffer: Value, type: ir.Type, reason: Reason, *, contents: bool = True) -> Value:
        """Returns the buffer as `type`: a cast where that cannot fail, and otherwise a copy."""
        if buffer.type is type:
            return buffer
        if _surely_casts(buffer.type, type):
            return self.emit(memref.Cast(buffer, type))
        if isinstance(buffer.type, MemRefType) and isinstance(type, ir.MEMREF_TYPES):
            dense = buffer.type.replace(layout=None, space=type.space)
            for fresh in (dense, type) if isinstance(type, MemRefType) and _is_static(type.layout) else (dense,):
                if isinstance(fresh, MemRefType) and (fresh is type or _surely_casts(fresh, type)):
                    self.explain(buffer, reason, allocates=True, copies=contents)
                    return self.coerce(self.duplicate(buffer, fresh, contents=contents), type, reason)
        raise self.op.error(
            f"needs {name_of(buffer)} as {type}, which neither a cast nor a copy of {buffer.type} gives"
        )

    def coerce_operands(self, user: Op, indices: Iterable[int], types: Iterable[ir.Type], reason: Reason) -> None:
        """`coerce` operands of the op, or of one of its terminators, just before their user."""
        self.block, self.anchor = user.block, user
        operands = list(user.operands)
        for index, type in zip(indices, types, strict=True):
            operands[index] = self.coerce(operands[index], type, reason, contents=(user, index) not in self.unread)
        user.set_operands(operands)

    def explain(self, value: Value, reason: Reason, *, allocates: bool = False, copies: bool = False) -> None:
        record(lambda: Explanation(self.location, name_of(value), allocates, copies, ir.byte_size(value.type), reason))


def builder_before(op: Op) -> Builder:
    """Returns a builder before the op, or before its parent if that may hold no helper ops."""
    parent = op.block.region.op  # known by name, so that a program with no vectors need not load their dialect
    return Builder.before(parent if parent.name in ("vector.mask", "scf.forall.in_parallel") else op)


def _surely_casts(source: ir.Type, target: ir.Type) -> bool:
    """A cast may only forget things: the shapes agree already, but a dynamic stride need not be the one wanted."""
    if not memref.can_cast(source, target):
        return False
    if not isinstance(source, MemRefType) or not isinstance(target, MemRefType) or source.layout is target.layout:
        return True
    have, want = memref.strided_layout(source), memref.strided_layout(target)
    if target.layout is None:  # its dynamic strides are not free, but follow from the sizes
        return have.offset == 0 and memref.is_contiguous(source)
    return all(
        b is None or a == b for a, b in zip((have.offset, *have.strides), (want.offset, *want.strides), strict=True)
    )


def _is_static(layout: ir.StridedLayout | ir.AffineMap | None) -> bool:
    if isinstance(layout, ir.StridedLayout):
        return None not in (layout.offset, *layout.strides)
    return layout is None or not layout.num_symbols
