"""The builtin types. A size, stride or offset that is known only at run time is None."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

from pyopt.ir.builtin.affine import AffineBinary, AffineConstant, AffineDim, AffineExpr, AffineMap
from pyopt.ir.builtin.base import Attribute, Type
from pyopt.ir.builtin.floats import FLOAT_FORMATS, FloatFormat
from pyopt.ir.diagnostics import Error, counted
from pyopt.ir.late import resolve
from pyopt.ir.limits import MAX_INTEGER_WIDTH, MAX_RANK

Shape: TypeAlias = tuple[int | None, ...]


class IntegerType(Type):
    """`i32`; with a `sign` of "s" or "u", `si32` or `ui32`."""

    width: int
    sign: Literal["", "s", "u"] = ""

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        if not 0 <= fields[0] <= MAX_INTEGER_WIDTH:
            raise Error(f"an integer type is limited to {MAX_INTEGER_WIDTH} bits")
        return fields


class IndexType(Type):
    """`index`, which is 64 bits wide on every target."""

    width: ClassVar[int] = 64


class FloatType(Type):
    """`f32`, `bf16`, and the other formats of `FLOAT_FORMATS`."""

    name: str

    @property
    def format(self) -> FloatFormat:
        return FLOAT_FORMATS[self.name]

    @cached_property
    def width(self) -> int:
        return self.format.width


class NoneType(Type):
    """`none`."""


class ComplexType(Type):
    element: Type

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        if not isinstance(fields[0], IntegerType | FloatType):
            raise Error(f"the parts of a complex number must be integers or floats, not {fields[0]}")
        return fields


class TupleType(Type):
    types: tuple[Type, ...]


class FunctionType(Type):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]


class ContainerType(Type):
    """A tensor, memref or vector, ranked or not."""

    if TYPE_CHECKING:  # a field of each subclass, at the place that it has in the text

        @property
        def element(self) -> Type: ...


class ShapedType(ContainerType):
    """A container of known rank."""

    shape: Shape
    element: Type

    @cached_property
    def rank(self) -> int:
        return len(self.shape)

    @cached_property
    def dynamic_dims(self) -> tuple[int, ...]:
        return tuple(dim for dim, size in enumerate(self.shape) if size is None)

    @cached_property
    def size(self) -> int | None:
        """The number of elements."""
        return static_product(self.shape)

    @property
    def static_shape(self) -> tuple[int, ...]:
        """The shape, which must have no dynamic size."""
        if self.dynamic_dims:
            raise Error(f"{self} must have a static shape")
        return self.shape  # type: ignore[return-value]

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        shape = fields[0]
        if len(shape) > MAX_RANK:
            raise Error(f"the rank of a type is limited to {MAX_RANK}")
        if any(size is not None and not 0 <= size < 1 << 63 for size in shape):
            raise Error(f"a size must be dynamic or from 0 to 2^63 - 1, unlike those in {list(shape)}")
        return tuple(size if size is None else int(size) for size in shape), *fields[1:]


class VectorType(ShapedType):
    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        if not all(fields[0]):
            raise Error("the sizes of a vector must be static and positive")
        return super()._canonical(fields[0], _element("vector", fields[1], ComplexType, ContainerType))


class TensorType(ShapedType):
    encoding: Attribute | None = None

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        return super()._canonical(fields[0], _element("tensor", fields[1], *TENSOR_TYPES, *MEMREF_TYPES), fields[2])


class UnrankedTensorType(ContainerType):
    element: Type

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        return (_element("tensor", fields[0], *TENSOR_TYPES, *MEMREF_TYPES),)


class StridedLayout(Attribute):
    """`strided<[strides], offset: offset>`, in elements."""

    strides: Shape
    offset: int | None = 0


class MemRefType(ShapedType):
    """A view of memory. No `layout` means dense rows; no `space` means the default memory space."""

    layout: StridedLayout | AffineMap | None = None
    space: Attribute | None = None

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        shape, element, layout, space = super()._canonical(*fields)
        element = _element("memref", element, *TENSOR_TYPES)
        if layout is not None:
            covered = layout.num_dims if isinstance(layout, AffineMap) else len(layout.strides)
            if covered != len(shape):
                raise Error(f"a memref of rank {len(shape)} cannot have a layout for {counted(covered, 'dimension')}")
        identity = isinstance(layout, AffineMap) and layout.is_identity
        return shape, element, None if identity else layout, _canonical_space(space)

    @cached_property
    def strided(self) -> StridedLayout | None:
        """The layout as strides and an offset; None for an affine layout that has no such form."""
        if self.layout is None:
            return StridedLayout(dense_strides([size or None for size in self.shape]))  # MLIR has no stride of 0 here
        return self.layout if isinstance(self.layout, StridedLayout) else _as_strided(self.layout)


class UnrankedMemRefType(ContainerType):
    element: Type
    space: Attribute | None = None

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        return _element("memref", fields[0], *TENSOR_TYPES), _canonical_space(fields[1])


TENSOR_TYPES = (TensorType, UnrankedTensorType)
MEMREF_TYPES = (MemRefType, UnrankedMemRefType)

INDEX = IndexType()
I1, I8, I16, I32, I64 = (IntegerType(width) for width in (1, 8, 16, 32, 64))
F16, BF16, F32, F64 = (FloatType(name) for name in ("f16", "bf16", "f32", "f64"))


def element_of(type: Type) -> Type:
    """The element type of a container; any other type is its own."""
    return type.element if isinstance(type, ContainerType) else type


def with_element(type: Type, element: Type) -> Type:
    """A container of the same kind and shape that holds `element`; for a scalar, `element`."""
    return type.replace(element=element) if isinstance(type, ContainerType) else element


def byte_size(type: Type) -> int | None:
    """The bytes that the elements of a scalar or container take, each rounded up to a byte; None if unknown."""
    if isinstance(type, IntegerType | IndexType | FloatType):
        return (type.width + 7) // 8
    if isinstance(type, ComplexType):
        return static_product([2, byte_size(type.element)])
    return static_product([type.size, byte_size(type.element)]) if isinstance(type, ShapedType) else None


def static_product(factors: Iterable[int | None]) -> int | None:
    """The product, which is dynamic if a factor is."""
    known = list(factors)
    return None if None in known else math.prod(known)  # type: ignore[arg-type]


def static_sum(terms: Iterable[int | None]) -> int | None:
    """The sum, which is dynamic if a term is."""
    known = list(terms)
    return None if None in known else sum(known)  # type: ignore[arg-type]


def dense_strides(shape: Sequence[int | None]) -> Shape:
    """The strides of dense rows."""
    return tuple(static_product(shape[dim + 1 :]) for dim in range(len(shape)))


def shapes_compatible(a: Sequence[int | None], b: Sequence[int | None]) -> bool:
    """Whether two shapes could be equal at run time."""
    return len(a) == len(b) and all(x == y or x is None or y is None for x, y in zip(a, b, strict=True))


def _element(container: str, element: Any, *refused: type) -> Type:
    if not isinstance(element, Type):
        element = resolve("pyopt.ir.builtin.plain:to_type")(element)
    if isinstance(element, (NoneType, TupleType, FunctionType, *refused)):
        raise Error(f"a {container} cannot hold elements of type {element}")
    return element  # type: ignore[no-any-return]


def _canonical_space(space: Attribute | None) -> Attribute | None:
    """The integer 0, of any width, names the default space."""
    return None if getattr(space, "value", None) == 0 else space


def _as_strided(layout: AffineMap) -> StridedLayout | None:
    if len(layout.results) != 1:
        return None
    offset = layout.num_dims
    terms: list[list[int | None]] = [[] for _ in range(offset + 1)]
    pending: list[tuple[AffineExpr, int | None]] = [(layout.results[0], 1)]
    while pending:
        expr, factor = pending.pop()
        match expr:
            case AffineDim(position):
                terms[position].append(factor)
            case AffineBinary("+", lhs, rhs):
                pending += (lhs, factor), (rhs, factor)
            case _ if not expr.dims:
                terms[offset].append(static_product([factor, _constant(expr)]))
            case AffineBinary("*", lhs, rhs) if not rhs.dims:
                pending.append((lhs, static_product([factor, _constant(rhs)])))
            case _:
                return None
    return StridedLayout(tuple(map(static_sum, terms[:offset])), static_sum(terms[offset]))


def _constant(expr: AffineExpr) -> int | None:
    return expr.value if isinstance(expr, AffineConstant) else None
