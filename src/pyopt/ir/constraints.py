"""Conditions on the types of operands and results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from pyopt.ir.builtin import types
from pyopt.ir.builtin.base import T_co, Type

__all__ = [
    "AnyFloat", "AnyFunction", "AnyInteger", "AnyMemRef", "AnyTensor", "AnyVector", "Bool", "BoolLike", "Constraint",
    "FloatLike", "Index", "IntegerLike", "IntegerOrIndex", "RankedMemRef", "RankedTensor", "SignlessInteger",
    "StridedMemRef", "elementwise", "exactly", "instance_of",
]  # fmt: skip

_T = TypeVar("_T", bound=Type)


class Constraint(Generic[T_co]):
    """A set of types, and the words for it in an error: "must be `description`"."""

    def __init__(self, description: str, accepts: Callable[[Type], bool]) -> None:
        self.description = description
        self.accepts = accepts

    def __or__(self, other: Constraint) -> Constraint:
        return Constraint(f"{self.description} or {other.description}", lambda t: self.accepts(t) or other.accepts(t))

    def where(self, words: str, test: Callable[[T_co], object]) -> Constraint[T_co]:
        """Narrow the constraint to types that also pass `test`, as in `RankedTensor.where("of rank 1", ...)`."""
        return Constraint(f"{self.description} {words}", lambda t: self.accepts(t) and bool(test(t)))  # type: ignore[arg-type]

    def of(self, element: Constraint) -> Constraint[T_co]:
        """Narrow the constraint to containers whose elements satisfy `element`."""
        return self.where(f"whose element is {element.description}", lambda t: element.accepts(types.element_of(t)))


def instance_of(description: str | type[_T], *classes: type[_T]) -> Constraint[_T]:
    """Without a description, errors call the classes by their mnemonics or their names."""
    if not isinstance(description, str):
        classes = (description, *classes)
        description = " or ".join(getattr(each, "mnemonic", None) or getattr(each, "__name__", "") for each in classes)
    if not classes or not all(isinstance(each, type) and issubclass(each, Type) for each in classes):
        raise TypeError("instance_of takes classes of types, after a description if you like; exactly() takes one type")
    return Constraint(description, lambda type: isinstance(type, classes))


def exactly(wanted: _T) -> Constraint[_T]:
    return Constraint(str(wanted), lambda type: type is wanted)


def elementwise(scalar: Constraint) -> Constraint:
    """A scalar, or a vector or tensor of such scalars."""
    containers = (types.VectorType, *types.TENSOR_TYPES)
    return Constraint(
        f"{scalar.description} (or a vector or tensor of such)",
        lambda type: scalar.accepts(type.element if isinstance(type, containers) else type),
    )


AnyInteger = instance_of("an integer", types.IntegerType)
SignlessInteger: Constraint[types.IntegerType] = Constraint(
    "a signless integer", lambda type: isinstance(type, types.IntegerType) and not type.sign
)
Index = instance_of("index", types.IndexType)
Bool: Constraint[types.IntegerType] = Constraint("i1", lambda type: type is types.I1)
IntegerOrIndex = SignlessInteger | Index
AnyFloat = instance_of("a float", types.FloatType)
AnyFunction = instance_of("a function", types.FunctionType)

IntegerLike = elementwise(IntegerOrIndex)
FloatLike = elementwise(AnyFloat)
BoolLike = elementwise(Bool)

AnyVector = instance_of("a vector", types.VectorType)
RankedTensor = instance_of("a ranked tensor", types.TensorType)
AnyTensor: Constraint[types.ContainerType] = instance_of("a tensor", *types.TENSOR_TYPES)
RankedMemRef = instance_of("a ranked memref", types.MemRefType)
AnyMemRef: Constraint[types.ContainerType] = instance_of("a memref", *types.MEMREF_TYPES)
StridedMemRef = RankedMemRef.where("with a strided layout", lambda type: type.strided)
