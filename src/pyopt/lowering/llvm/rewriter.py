"""The rewriter that lowering patterns are given. It keeps a memref as separate fields for as long as it can."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.dialects.builtin import UnrealizedConversionCast
from pyopt.ir import MixedIndex, Value
from pyopt.ir.graph.symbols import symbol_scope
from pyopt.lowering.llvm.descriptors import Descriptor, UnrankedDescriptor, field_positions, pack, static_fields
from pyopt.lowering.llvm.emitter import LLVMEmitter
from pyopt.lowering.llvm.types import LLVMTypeConverter
from pyopt.rewrite import Listener
from pyopt.rewrite.conversion import after_definition


class LLVMRewriter(LLVMEmitter):
    """The methods that read a memref take it as the op being lowered has it, with its memref type."""

    def __init__(self, block: ir.Block, types: LLVMTypeConverter, listener: Listener) -> None:
        super().__init__(block, types, listener)
        self._promised: dict[Value, Descriptor] = {}
        self._read: dict[tuple[Value, ir.Type], Descriptor] = {}
        self._has_bare_pointers: dict[ir.Op, bool] = {}

    def has_bare_pointers(self, near: ir.Op) -> bool:
        """Whether a function in the op's module has `llvm.bareptr`, and so drops the allocated pointer of a memref."""
        module = symbol_scope(near)
        if module not in self._has_bare_pointers:
            self._has_bare_pointers[module] = any("llvm.bareptr" in op.attributes for op in module.regions[0].entry)
        return self._has_bare_pointers[module]

    def descriptor(self, memref: Value) -> Descriptor:
        """The fields of a ranked memref, with an int for each that is known."""
        struct, type = self.converted(memref), memref.type
        assert isinstance(type, ir.MemRefType)
        if (struct, type) not in self._read:
            promised = self._promised.get(struct)
            self._read[struct, type] = promised.knowing(type) if promised else self._extract(struct, type)
        return self._read[struct, type]

    def _extract(self, struct: Value, type: ir.MemRefType) -> Descriptor:
        place = after_definition(struct)
        return Descriptor.of(
            [
                self.tentative(llvm.ExtractValue(struct, position), place) if known is None else known
                for position, known in zip(field_positions(type.rank), static_fields(type), strict=True)
            ]
        )

    def unranked(self, memref: Value) -> UnrankedDescriptor:
        with self:
            return UnrankedDescriptor.unpack(self.converted(memref))

    def buffer(self, memref: Value) -> Descriptor:
        """The pointers and the offset of a memref, ranked or not."""
        if isinstance(memref.type, ir.UnrankedMemRefType):
            with self:
                return self.unranked(memref).header(self.types.pointer_type(memref.type))
        return self.descriptor(memref)

    def address(self, memref: Value, indices: Sequence[MixedIndex], *, inbounds: bool = False) -> Value:
        """The address of an element, or with no `indices` that of the first. `inbounds` promises that it exists."""
        descriptor = self.descriptor(memref)
        steps = map(self.multiply, map(self.index, indices), descriptor.strides)
        position = self.add(descriptor.offset, *steps)
        return self.advance(descriptor.aligned, position, self.types(ir.element_of(memref.type)), inbounds=inbounds)

    def memref(self, type: ir.MemRefType, descriptor: Descriptor) -> Value:
        """A converted memref. Its struct is built only if something needs it whole, such as a branch or a return."""
        descriptor = descriptor.knowing(type)
        values = [field for field in descriptor.fields if isinstance(field, Value)]
        promise = self.tentative(UnrealizedConversionCast.create(values, [self.types(type)]))
        self._promised[promise] = self._read[promise, type] = descriptor
        return promise

    def replace_memref(self, op: ir.Op, descriptor: Descriptor) -> Literal[True]:
        """Replace an op whose one result is a ranked memref."""
        (type,) = op.result_types
        assert isinstance(type, ir.MemRefType)
        return self.replace(op, self.memref(type, descriptor))

    def _build_deferred(self) -> None:
        for promise, descriptor in self._promised.items():
            if (op := promise.op) is not None and not op.erased:
                self.block, self.anchor, self.location = op.block, op, op.location
                values = iter(op.operands)  # they have followed the replacements, unlike those in `descriptor`
                fields = [next(values) if isinstance(field, Value) else field for field in descriptor.fields]
                op.replace_with([pack(promise.type, field_positions(len(descriptor.sizes)), fields)])
