"""A function with `llvm.bareptr` takes and returns a memref as its aligned pointer alone.

The usual convention then applies to the signature with those pointers in it. For any other function, nothing changes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt import ir
from pyopt.ir import Value
from pyopt.lowering.llvm.descriptors import Descriptor, static_fields
from pyopt.lowering.llvm.rewriter import LLVMRewriter


class BarePointers:
    def __init__(self, rewriter: LLVMRewriter, function: ir.Op | None) -> None:
        self._rewriter = rewriter
        self._wanted = function is not None and "llvm.bareptr" in function.attributes

    def is_bare(self, type: ir.Type) -> bool:
        return self._wanted and isinstance(type, ir.MEMREF_TYPES)

    def require_static(self, types: Iterable[ir.Type]) -> bool:
        """Whether each memref's type says all that its pointer does not."""
        for type in filter(self.is_bare, types):
            if not isinstance(type, ir.MemRefType) or None in static_fields(type)[2:]:
                return self._rewriter.fail(f"'llvm.bareptr' needs static sizes, strides and offsets, unlike {type}")
        return True

    def types(self, types: Iterable[ir.Type]) -> tuple[ir.Type, ...]:
        return tuple([self._rewriter.types.pointer_type(type) if self.is_bare(type) else type for type in types])

    def strip(self, values: Iterable[Value]) -> list[Value]:
        return [self._rewriter.descriptor(value).aligned if self.is_bare(value.type) else value for value in values]

    def restore(self, types: Sequence[ir.Type], values: Sequence[Value]) -> list[Value]:
        """The converted values of these `types`."""
        return [
            self._memref(type, value) if self.is_bare(type) else value
            for type, value in zip(types, values, strict=True)
        ]

    def _memref(self, type: ir.Type, pointer: Value) -> Value:
        assert isinstance(type, ir.MemRefType)
        numbers = (field or 0 for field in static_fields(type)[2:])
        return self._rewriter.memref(type, Descriptor.of([pointer, pointer, *numbers]))
