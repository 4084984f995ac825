"""Stack allocation, addresses, loads, stores and atomics."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from pyopt import ir
from pyopt.dialects.llvm.attributes import ALIGNMENT, ANY_TYPE, ATOMIC_OPERATION, NO_WRAP, ORDERING
from pyopt.dialects.llvm.layout import bit_width
from pyopt.dialects.llvm.types import (
    PTR,
    AnyValue,
    ArrayType,
    Float,
    FloatLike,
    IntegerLike,
    Pointer,
    PointerLike,
    StructType,
    by_default,
    member_type,
)
from pyopt.ir import Effect, Flag, Op, Operand, OptionalProperty, Property, Result, kinds
from pyopt.ir.constraints import Constraint, SignlessInteger
from pyopt.ir.traits import Pure, StackAllocation

_DYNAMIC = -(1 << 31)
_SCOPE = "(`syncscope` `(` $syncscope^ `)`)?"
_RAW_INDICES = kinds.IntegerArray(ir.I32)


def _verify_element(op: Alloca | GetElementPtr) -> None:
    if not AnyValue.accepts(op.element_type):
        raise op.error(f"counts in elements of {op.element_type}, which is not {AnyValue.description}")


class Alloca(Op, name="llvm.alloca", traits=[StackAllocation]):
    """Room for `count` elements, until the function returns or the stack is restored."""

    count = Operand(SignlessInteger)
    element_type = Property(ANY_TYPE, key="elem_type")
    result = Result(Pointer, like=by_default(lambda op: PTR), effects=[Effect.ALLOCATE])
    alignment = OptionalProperty(ALIGNMENT)
    format = "$count `x` $element_type attr-dict `:` functional-type(operands, results)"

    def verify(self) -> None:
        _verify_element(self)


class _Indices(ir.MixedIndices):
    """As `MixedIndices`, with the ints held in 32 bits."""

    def known(self, op: Op) -> tuple[int | None, ...]:
        return _known(op.properties[self.static])

    def flatten(self, given: Any, properties: dict[str, ir.Attribute]) -> Sequence[Any]:
        given = tuple(given or ())
        for index in given:
            if isinstance(index, int) and not abs(index) < -_DYNAMIC:
                raise ir.Error(f"the index {index} does not fit in 32 bits, so it must be given as a value")
        properties[self.static] = _RAW_INDICES.encode([x if isinstance(x, int) else _DYNAMIC for x in given])
        return [index for index in given if not isinstance(index, int)]

    def companions(self) -> list[Property[Any]]:
        return [Property(_RAW_INDICES, key=self.static)]


@cache
def _known(array: ir.DenseArrayAttr) -> tuple[int | None, ...]:
    return tuple(None if number == _DYNAMIC else number for number in array.values)


def _address_type(op: GetElementPtr) -> ir.Type:
    vectors = [type for type in op.operand_types if isinstance(type, ir.VectorType)]
    if len({vector.shape for vector in vectors}) > 1:
        raise op.error(f"works lane by lane, but {' and '.join(map(str, vectors))} differ in length")
    return ir.with_element(vectors[0], ir.element_of(op.base.type)) if vectors else op.base.type


class GetElementPtr(Op, name="llvm.getelementptr", traits=[Pure]):
    """The first index counts elements from `base`, and each of the others picks a member of the one before."""

    base = Operand(PointerLike)
    indices = _Indices("rawConstantIndices", IntegerLike)
    element_type = Property(ANY_TYPE, key="elem_type")
    result = Result(like=_address_type)
    no_wrap = Property(NO_WRAP, key="noWrapFlags", default=frozenset())
    format = "($no_wrap^)? $base `` $indices attr-dict `:` functional-type(operands, results) `,` $element_type"

    def verify(self) -> None:
        _verify_element(self)
        type = self.element_type
        for index in self.indices[1:]:
            if isinstance(type, ArrayType | ir.VectorType):
                type = type.element
            elif not isinstance(type, StructType):
                raise self.error(f"has more indices than {self.element_type} has levels")
            elif isinstance(index, int):
                type = member_type(type, [index])
            else:
                raise self.error(f"needs a constant to pick a member of {type}")


def _verify_atomic_type(op: Op, type: ir.Type, allowed: Constraint) -> None:
    if not allowed.accepts(type):
        raise op.error(f"needs {allowed.description} to work atomically, not {type}")
    if (width := bit_width(type)) < 8 or width & (width - 1):
        raise op.error(f"works atomically only on 8, 16, 32, ... bits, not on {type}")


def _verify_ordering(op: Op, ordering: str, *refused: str) -> None:
    if ordering in refused:
        raise op.error(f"cannot have the ordering '{ordering}'")


class _Access(Op):
    """A load or a store. One that is volatile or atomic is a side effect that passes leave alone."""

    def effects(self) -> Sequence[tuple[Effect, ir.Value | None]]:
        ordered = ORDERING.decode(self.properties["ordering"]) not in ("not_atomic", "unordered")
        return [(Effect.UNKNOWN, None)] if ordered or "volatile_" in self.properties else super().effects()


class Load(_Access, name="llvm.load"):
    address = Operand(Pointer, effects=[Effect.READ])
    result = Result(AnyValue)
    alignment = OptionalProperty(ALIGNMENT)
    volatile = Flag(key="volatile_")
    nontemporal = Flag()
    invariant = Flag()
    ordering = Property(ORDERING, default="not_atomic")
    syncscope = OptionalProperty(kinds.String())
    format = f"""(`volatile` $volatile^)? $address (`atomic` {_SCOPE} $ordering^)? (`invariant` $invariant^)?
        attr-dict `:` type($address) `->` type($result)"""

    def verify(self) -> None:
        _verify_access(self, self.result.type, "release")


class Store(_Access, name="llvm.store"):
    value = Operand(AnyValue)
    address = Operand(Pointer, effects=[Effect.WRITE])
    alignment = OptionalProperty(ALIGNMENT)
    volatile = Flag(key="volatile_")
    nontemporal = Flag()
    ordering = Property(ORDERING, default="not_atomic")
    syncscope = OptionalProperty(kinds.String())
    format = f"""(`volatile` $volatile^)? $value `,` $address (`atomic` {_SCOPE} $ordering^)?
        attr-dict `:` type($value) `,` type($address)"""

    def verify(self) -> None:
        _verify_access(self, self.value.type, "acquire")


def _verify_access(op: Load | Store, type: ir.Type, refused: str) -> None:
    if op.ordering != "not_atomic":
        _verify_atomic_type(op, type, SignlessInteger | Float | Pointer)
        _verify_ordering(op, op.ordering, "acq_rel", refused)
        if not op.alignment:
            raise op.error("is atomic, so it needs an alignment")
    elif op.syncscope is not None:
        raise op.error("is not atomic, so it cannot have a syncscope")


class AtomicRMW(Op, name="llvm.atomicrmw"):
    """Combines `value` with what lies at `address`, and gives what lay there before."""

    operation = Property(ATOMIC_OPERATION, key="bin_op")
    address = Operand(Pointer)
    value = Operand()
    ordering = Property(ORDERING)
    result = Result(like="value")
    alignment = OptionalProperty(ALIGNMENT)
    volatile = Flag(key="volatile_")
    syncscope = OptionalProperty(kinds.String())
    format = f"""(`volatile` $volatile^)? $operation $address `,` $value {_SCOPE} $ordering
        attr-dict `:` type($address) `,` type($value)"""

    def verify(self) -> None:
        allowed: Constraint = FloatLike if self.operation.startswith("f") else SignlessInteger
        _verify_atomic_type(self, self.value.type, allowed | Float | Pointer if self.operation == "xchg" else allowed)
        _verify_ordering(self, self.ordering, "not_atomic", "unordered")


class CmpXchg(Op, name="llvm.cmpxchg"):
    """Stores `value` if `expected` lies at `address`. Gives what lay there, and whether it stored."""

    address = Operand(Pointer)
    expected = Operand(like="value")
    value = Operand()
    success_ordering = Property(ORDERING)
    failure_ordering = Property(ORDERING)
    result = Result(like=lambda op: StructType((op.value.type, ir.I1)))
    alignment = OptionalProperty(ALIGNMENT)
    weak = Flag()
    volatile = Flag(key="volatile_")
    syncscope = OptionalProperty(kinds.String())
    format = f"""(`weak` $weak^)? (`volatile` $volatile^)? $address `,` $expected `,` $value {_SCOPE}
        $success_ordering $failure_ordering attr-dict `:` type($address) `,` type($value)"""

    def verify(self) -> None:
        _verify_atomic_type(self, self.value.type, SignlessInteger | Pointer)
        _verify_ordering(self, self.success_ordering, "not_atomic", "unordered")
        _verify_ordering(self, self.failure_ordering, "not_atomic", "unordered", "release", "acq_rel")


class Fence(Op, name="llvm.fence"):
    ordering = Property(ORDERING)
    syncscope = OptionalProperty(kinds.String())
    format = f"{_SCOPE} $ordering attr-dict"

    def verify(self) -> None:
        _verify_ordering(self, self.ordering, "not_atomic", "unordered", "monotonic")
