"""The `bufferization` dialect: the border between tensors and memrefs."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects.common.shaped import DynamicallySized, KeepsShape, verify_alike
from pyopt.ir import (
    Effect,
    Flag,
    Op,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProperty,
    OptionalResult,
    Result,
    Results,
    kinds,
)
from pyopt.ir.constraints import AnyMemRef, AnyTensor, Bool, Index, RankedTensor, instance_of
from pyopt.ir.diagnostics import counted
from pyopt.ir.registry import ARGUMENT_CHECKS, ATTRIBUTE_CHECKS, refuse_attribute

__all__ = ["AllocTensor", "Clone", "Dealloc", "DeallocTensor", "MaterializeInDestination", "ToBuffer", "ToTensor"]


class AllocTensor(DynamicallySized, name="bufferization.alloc_tensor"):
    """A tensor that gets a buffer of its own. Its contents are those of `copy`, or else undefined."""

    dynamic_sizes = Operands(Index)
    result = Result(RankedTensor, effects=[Effect.ALLOCATE])
    copy: OptionalOperand[ir.TensorType] = OptionalOperand(like="result")
    size_hint = OptionalOperand(Index)
    memory_space: OptionalProperty[ir.Attribute] = OptionalProperty(kinds.Kind())
    format = (
        "`(` $dynamic_sizes `)` (`copy` `(` $copy^ `)`)? (`size_hint` `` `=` `` $size_hint^)? attr-dict "
        "`:` type($result)"
    )

    def verify(self) -> None:
        if self.copy is None:
            super().verify()
        elif self.dynamic_sizes:
            raise self.error("takes its sizes from the tensor that it copies, so it cannot be given any")

    def size_of_result(self, result: ir.Value, dim: int) -> ir.LinearForm:
        return ir.LinearForm.size(self.copy, dim) if self.copy else super().size_of_result(result, dim)


class DeallocTensor(Op, name="bufferization.dealloc_tensor"):
    """Frees the buffer that `tensor` will have."""

    tensor = Operand(AnyTensor, effects=[Effect.FREE])
    format = "$tensor attr-dict `:` type($tensor)"


class MaterializeInDestination(ir.DestinationStyle, name="bufferization.materialize_in_destination"):
    """Puts `source` in the buffer of `dest`, which is a tensor (and then there is a result) or a memref."""

    source = Operand(AnyTensor)
    dest: Operand[ir.ContainerType] = Operand(instance_of("a tensor or a memref", *ir.TENSOR_TYPES, *ir.MEMREF_TYPES))
    result: OptionalResult[ir.ContainerType] = OptionalResult(like="dest")
    restrict = Flag()
    writable = Flag()
    format = (
        "$source `in` (`restrict` $restrict^)? (`writable` $writable^)? $dest attr-dict "
        "`:` functional-type(operands, results)"
    )
    destination_field = "dest"

    def effects(self) -> Sequence[tuple[Effect, ir.Value | None]]:
        return [(Effect.WRITE, self.dest)] if self.result is None else []

    def verify(self) -> None:
        source, dest = self.source.type, self.dest.type
        into_memref = isinstance(dest, ir.MEMREF_TYPES)
        if into_memref and not self.writable:
            raise self.error(f"must be 'writable' when its destination is {dest}")
        if not into_memref and (self.restrict or self.writable):
            raise self.error(f"can be 'restrict' or 'writable' only when its destination is a memref, not {dest}")
        if isinstance(source, ir.ShapedType) != isinstance(dest, ir.ShapedType):
            raise self.error(f"needs {source} and {dest} to be both ranked or both unranked")
        verify_alike(self, source, dest)


def _verify_counterparts(op: Op, tensor: ir.ContainerType, buffer: ir.ContainerType) -> None:
    verify_alike(op, tensor, buffer)
    tensor_shape, buffer_shape = (type.shape if isinstance(type, ir.ShapedType) else None for type in (tensor, buffer))
    if tensor_shape != buffer_shape:
        raise op.error(f"needs {tensor} and {buffer} to have the same shape")


class ToTensor(KeepsShape, name="bufferization.to_tensor"):
    """What a buffer holds now. `restrict` promises that no other such op sees it; `writable` lets it be reused."""

    buffer = Operand(AnyMemRef, effects=[Effect.READ])
    result = Result(AnyTensor)
    restrict = Flag()
    writable = Flag()
    format = "$buffer (`restrict` $restrict^)? (`writable` $writable^)? attr-dict `:` type($buffer) `to` type($result)"

    def verify(self) -> None:
        _verify_counterparts(self, self.result.type, self.buffer.type)


class ToBuffer(KeepsShape, name="bufferization.to_buffer"):
    """A buffer with the contents of `tensor`. `read_only` promises that nothing writes to it."""

    tensor = Operand(AnyTensor)
    result = Result(AnyMemRef)
    read_only = Flag()
    format = "$tensor (`read_only` $read_only^)? attr-dict `:` type($tensor) `to` type($result)"

    def effects(self) -> Sequence[tuple[Effect, ir.Value | None]]:
        """Two buffers that may be written are distinct, so such an op is neither merged nor hoisted."""
        return [] if self.read_only else [(Effect.ALLOCATE, self.result)]

    def verify(self) -> None:
        _verify_counterparts(self, self.tensor.type, self.result.type)


class Clone(KeepsShape, name="bufferization.clone"):
    """A new buffer with the contents of `source`."""

    source = Operand(AnyMemRef, effects=[Effect.READ])
    result = Result(AnyMemRef, effects=[Effect.ALLOCATE, Effect.WRITE])
    format = "$source attr-dict `:` type($source) `to` type($result)"


class Dealloc(Op, name="bufferization.dealloc"):
    """Frees, once, each of `memrefs` whose condition holds and which none of `retained` aliases.

    Each result says whether that retained memref aliases one that would otherwise have been freed.
    """

    memrefs = Operands(AnyMemRef, effects=[Effect.FREE])
    conditions = Operands(Bool)
    retained = Operands(AnyMemRef)
    updated_conditions = Results(like=lambda op: [ir.I1] * len(op.retained))
    format = (
        "(` ` `(` $memrefs^ `:` type($memrefs) `)` `if` ` ` `(` $conditions `)`)? "
        "(`retain` ` ` `(` $retained^ `:` type($retained) `)`)? attr-dict"
    )

    def verify(self) -> None:
        if len(self.conditions) != len(self.memrefs):
            raise self.error(
                f"has {counted(len(self.memrefs), 'memref')}, but {counted(len(self.conditions), 'condition')}"
            )


def _check_manual(op: Op, key: str, attribute: ir.Attribute) -> None:
    if not any(effect in (Effect.ALLOCATE, Effect.FREE) for effect, _ in op.effects()):
        raise op.error(f"neither allocates nor frees, so it cannot have '{key}'")


def _check_writable(op: Op, key: str, attribute: ir.Attribute) -> None:
    if attribute not in (ir.TRUE, ir.FALSE):
        raise op.error(f"needs '{key}' to be true or false, not {attribute}")
    if op.regions[0].empty:
        raise op.error(f"has no body, so its arguments cannot have '{key}'")


def _check_access(op: Op, key: str, attribute: ir.Attribute) -> None:
    if attribute not in [ir.StringAttr(word) for word in ("none", "read", "write", "read-write")]:
        raise op.error(f"""needs '{key}' to be "none", "read", "write" or "read-write", not {attribute}""")


def _check_layout(op: Op, key: str, attribute: ir.Attribute) -> None:
    if not isinstance(attribute, ir.AffineMap | ir.StridedLayout | ir.OpaqueAttr):
        raise op.error(f"needs '{key}' to be an affine map or a strided layout, not {attribute}")


ATTRIBUTE_CHECKS.update({"bufferization": refuse_attribute, "bufferization.manual_deallocation": _check_manual})
ARGUMENT_CHECKS.update(
    {
        "bufferization": refuse_attribute,
        "bufferization.writable": _check_writable,
        "bufferization.access": _check_access,
        "bufferization.buffer_layout": _check_layout,
    }
)
