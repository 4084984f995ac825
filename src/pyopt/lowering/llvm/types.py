"""What each type becomes in the LLVM dialect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.dialects.llvm.layout import scalar_types
from pyopt.rewrite import TypeConverter
from pyopt.target import index_bits


class LLVMTypeConverter(TypeConverter):
    """MLIR's choices, so that code from both compilers can be linked."""

    index = ir.I64
    """What an index becomes. It is as wide as a pointer."""

    @classmethod
    def for_target_of(cls, op: ir.Op) -> Self:
        converter = cls()
        converter.index = ir.IntegerType(index_bits(op))
        return converter

    @property
    def unranked(self) -> llvm.StructType:
        """The rank, and the address of a descriptor of that rank."""
        return llvm.StructType((self.index, llvm.PTR))

    def convert_type(self, type: ir.Type) -> ir.Type | None:
        if llvm.is_compatible(type):
            return type
        match type:
            case ir.IndexType():
                return self.index
            case ir.IntegerType() | ir.FloatType():  # a float that LLVM lacks is just its bits
                return ir.IntegerType(type.width)
            case ir.FunctionType() if all(map(self.find, type.inputs + type.results)):
                return llvm.PTR
            case ir.ComplexType() if part := self.find(type.element):
                return llvm.StructType((part, part))
            case ir.VectorType() if element := self.find(type.element):
                *outer, lanes = type.static_shape or (1,)
                return nested_array(outer, ir.VectorType((lanes,), element))
            case ir.MemRefType() if type.strided and self._can_address(type):
                return descriptor_type(self.pointer_type(type), type.rank, self.index)
            case ir.UnrankedMemRefType() if self._can_address(type):
                return self.unranked
        return None

    def address_space(self, space: ir.Attribute | None) -> int | None:
        """The number of a memory space; None if it has none. Override this to map a target's own attributes."""
        if space is None:
            return 0
        return space.value if isinstance(space, ir.IntegerAttr) and space.value >= 0 else None

    def pointer_type(self, type: ir.Type) -> llvm.PointerType:
        """The type of the pointers in a memref's descriptor."""
        assert isinstance(type, ir.MEMREF_TYPES)
        space = self.address_space(type.space)
        if space is None:
            raise ir.Error(f"the memory space of {type} has no number in LLVM")
        return llvm.PointerType(space)

    def _can_address(self, type: ir.MemRefType | ir.UnrankedMemRefType) -> bool:
        if self.address_space(type.space) is None or (element := self.find(type.element)) is None:
            return False
        if self.index is ir.I64:
            return True
        # `llvm.size_of` would take these pointers to have 64 bits.
        holds_pointers = any(isinstance(each, llvm.PointerType) for each in scalar_types(element))
        return not holds_pointers and (ir.byte_size(type) or 0).bit_length() < self.index.width


def descriptor_type(pointer: ir.Type, rank: int, index: ir.Type = ir.I64) -> llvm.StructType:
    """The allocated pointer, the aligned pointer, the offset, and unless the rank is 0, the sizes and the strides."""
    header, array = (pointer, pointer, index), llvm.ArrayType(rank, index)
    return llvm.StructType((*header, array, array) if rank else header)


def nested_array(shape: Sequence[int], element: ir.Type) -> ir.Type:
    for size in reversed(shape):
        element = llvm.ArrayType(size, element)
    return element
