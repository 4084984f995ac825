"""Infers the memref type of every tensor, before any op is rewritten."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt import ir
from pyopt.analysis.cfg import flow_order
from pyopt.bufferize.explain.explanations import name_of
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import BufferType, tensor_arguments, tensors
from pyopt.ir import Block, Branch, MemRefType, Op, Value


def with_dynamic_layout(type: BufferType) -> BufferType:
    """Returns the type to which every strided buffer of this shape can be cast."""
    return type.replace(layout=ir.StridedLayout((None,) * type.rank, None)) if isinstance(type, MemRefType) else type


def dense_buffer(type: ir.Type, space: ir.Attribute | None) -> BufferType:
    """Returns the memref type of the same shape and element, with the default layout."""
    if isinstance(type, ir.ShapedType):
        return MemRefType(type.shape, type.element, None, space)
    return ir.UnrankedMemRefType(ir.element_of(type), space)


def cast_type(source: BufferType, like: Value) -> BufferType:
    """Returns the type of `source` once cast to the shape of a tensor."""
    result = dense_buffer(like.type, source.space)
    if isinstance(source, MemRefType) and isinstance(result, MemRefType):
        return result.replace(layout=source.layout)
    return with_dynamic_layout(result)


class BufferTypes:
    """Types flow forward. Where paths with different layouts meet, the layout becomes fully dynamic."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.stand_ins: dict[Op, Value] = {}
        """For each `alloc_tensor` that resolves a conflict, the tensor whose memory space it takes."""
        self._types: dict[Value, BufferType] = {}

    def __getitem__(self, value: Value) -> BufferType:
        if isinstance(value.type, ir.MEMREF_TYPES):
            return value.type
        if value not in self._types:  # it is defined by an unknown op, or in dead code
            self._types[value] = self.unknown(value)
        return self._types[value]

    def ranked(self, value: Value) -> MemRefType:
        type = self[value]
        assert isinstance(type, MemRefType)
        return type

    def default_space(self, type: ir.Type, location: ir.Location) -> ir.Attribute | None:
        options = self.context.options
        if options.must_infer_memory_space:
            raise ir.Error(
                f"nothing says which memory space this {type} is in, as must-infer-memory-space needs", location
            )
        return type.encoding if options.use_encoding_for_memory_space and isinstance(type, ir.TensorType) else None

    def fresh(self, value: Value, beside: Value | None = None) -> BufferType:
        """Returns the type of a new buffer for `value`, in the memory space of `beside` if that is given."""
        return dense_buffer(
            value.type, self[beside].space if beside else self.default_space(value.type, value.location)
        )

    def unknown(self, value: Value) -> BufferType:
        dense = self.fresh(value)
        return (
            dense
            if self.context.options.unknown_type_conversion == "identity-layout-map"
            else with_dynamic_layout(dense)
        )

    def merge(self, value: Value, sources: Iterable[Value]) -> BufferType:
        """Returns the type for a value that is one of `sources`. A loop-carried source may have no type yet."""
        known = [self[source] for source in sources if source in self._types or not self.context.is_known(source)]
        first, *others = dict.fromkeys(known or [self.fresh(value)])
        if any(other.space is not first.space for other in others):
            spaces = " and ".join(str(type.space or "the default") for type in (first, *others))
            raise ir.Error(f"{name_of(value)} may be in different memory spaces: {spaces}", value.location)
        return with_dynamic_layout(first) if others else first

    def infer(self, op: Op) -> None:
        """Find the types of all the tensors that are defined by `op` or within it."""
        blocks = [block for region in op.regions for block in flow_order(region)]
        has_tensor_arguments = bool(blocks and tensor_arguments(op))
        is_settled = not blocks
        while not is_settled:  # a type widens only once, so this reaches a fixed point
            for block in blocks:
                if has_tensor_arguments:
                    self._settle_arguments(op, block)
                for nested in self.context.members(block):
                    self.infer(nested)
            is_settled = not has_tensor_arguments or not sum(self._settle_arguments(op, block) for block in blocks)
        if model := self.context.model(op):
            for result in tensors(op.results):
                self._types[result] = model.buffer_type(op, result, self)

    def _settle_arguments(self, owner: Op, block: Block) -> bool:
        """Returns whether a type has changed."""
        changed = False
        for argument in filter(self.context.is_known, tensors(block.arguments)):
            if block.previous is not None:
                branches = [(branch, index) for branch, index in block.uses if isinstance(branch, Branch)]
                type = self.merge(argument, (op.successor_operands(index)[argument.index] for op, index in branches))
            else:
                model = self.context.model(owner)
                assert model is not None
                type = model.buffer_type(owner, argument, self)
            before = self._types.setdefault(argument, type)
            if before is not type:
                self._types[argument] = with_dynamic_layout(type)
                changed |= self._types[argument] is not before
        return changed
