"""Transfers between a vector and a slice of a memref or tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects.common.shaped import verify_indices
from pyopt.dialects.vector.attributes import MaskVector, mask_type, row_bits, shape_of
from pyopt.dialects.vector.masks import Maskable
from pyopt.ir import Effect, Operand, Operands, OptionalOperand, OptionalResult, Property, Result, kinds
from pyopt.ir.constraints import AnyVector, Constraint, Index, RankedTensor, instance_of
from pyopt.ir.diagnostics import counted
from pyopt.ir.schema.fields import SEGMENT_SIZES
from pyopt.syntax import Directive, Draft, Printer

_Base: Constraint[ir.ShapedType] = instance_of("a ranked memref or tensor", ir.MemRefType, ir.TensorType)
_BOOLEANS = kinds.ArrayOf(kinds.Boolean())
_BROADCAST = ir.AffineConstant(0)


def minor_identity_map(base: ir.ShapedType, vector: ir.VectorType) -> ir.AffineMap:
    """The map of a transfer that states none: the vector runs along the innermost dimensions of `base`."""
    rank = vector.rank - len(shape_of(base.element))
    if rank > base.rank:
        raise ir.Error(f"a transfer of {vector} needs a 'permutation_map', since {base} has a lower rank")
    return _innermost(base.rank, rank)


def _innermost(num_dims: int, count: int) -> ir.AffineMap:
    return ir.AffineMap.projection(num_dims, range(max(num_dims - count, 0), num_dims))


def _complete(properties: dict[str, ir.Attribute], base: ir.ShapedType, vector: ir.VectorType) -> None:
    """Supply what may be left out: the minor identity map, and no promise to stay in bounds."""
    if "permutation_map" not in properties:
        properties["permutation_map"] = minor_identity_map(base, vector)
    if isinstance(map := properties["permutation_map"], ir.AffineMap):
        properties.setdefault("in_bounds", _BOOLEANS.encode([False] * len(map.results)))


class Transfer(Maskable):
    """Dimension `i` of the vector runs along the dimension of `base` that is result `i` of `permutation_map`.

    A lane is skipped if `mask` is false for it or if it lies outside `base`, which `in_bounds[i]` rules out along
    dimension `i`. The mask's dimensions are in the order of those of `base`. A constructor that is given no map takes
    the minor identity, and one given no `in_bounds` promises nothing.
    """

    base: Operand[ir.ShapedType]
    indices: Operands[ir.IndexType]
    permutation_map: Property[ir.AffineMap]
    in_bounds: Property[tuple[bool, ...]]
    mask: OptionalOperand[ir.VectorType]

    def __init__(self, *values: Any, **named: Any) -> None:
        super().__init__(*values, **named)
        _complete(self.properties, self.base.type, self.vector_type)

    @property
    def vector_type(self) -> ir.VectorType:
        raise NotImplementedError

    @property
    def is_minor_identity(self) -> bool:
        """Whether the vector runs along the innermost dimensions of `base`, in their order."""
        map = self.permutation_map
        return map is _innermost(map.num_dims, len(map.results))

    @property
    def mask_type(self) -> ir.VectorType:
        pairs = zip(self.permutation_map.positions, self.vector_type.shape, strict=False)
        sizes = {dim: size for dim, size in pairs if dim is not None}
        return mask_type([sizes[dim] for dim in sorted(sizes)] or [1])

    def verify(self) -> None:
        base, vector = self.base.type, self.vector_type
        verify_indices(self, self.indices, base)
        if "masked" in self.attributes:
            raise self.error("no longer takes 'masked'; state the opposite with 'in_bounds'")
        if vector.rank < len(shape_of(base.element)):
            raise self.error(f"cannot move {vector}, whose rank is lower than that of an element of {base}")
        if row_bits(vector) % (row_bits(base.element) or 1):
            raise self.error(f"needs a row of {vector} to take a whole multiple of the bits in a row of {base.element}")
        self._verify_map()
        if self.mask is not None and isinstance(base.element, ir.VectorType):
            raise self.error(f"cannot have a mask, since the elements of {base} are vectors")
        if self.mask is not None and self.mask.type is not self.mask_type:
            raise self.error(f"needs a mask of type {self.mask_type}, not {self.mask.type}")

    def _verify_map(self) -> None:
        base, map = self.base.type, self.permutation_map
        rank = self.vector_type.rank - len(shape_of(base.element))
        if (map.num_dims, map.num_symbols, len(map.results)) != (base.rank, 0, rank):
            wanted = f"{counted(base.rank, 'dimension')}, no symbols and {counted(rank, 'result')}"
            raise self.error(f"needs a 'permutation_map' with {wanted}, not {map}")
        if not map.replace(results=tuple(r for r in map.results if r is not _BROADCAST)).is_projected_permutation:
            raise self.error(f"needs each result of its map to be 0 or a distinct dimension, unlike those of {map}")
        if len(self.in_bounds) != rank:
            raise self.error(f"needs 'in_bounds' to be of length {rank}, not {len(self.in_bounds)}")


class _AttributesAndTypes(Directive):
    """`{attributes} : type, type`, which go together since the defaults of the first depend on the second."""

    rule = '[DICTIONARY] ":" list{TYPE}'

    def __init__(self, *fields: str) -> None:
        self._fields = fields

    def parse(self, draft: Draft, *children: Any) -> None:
        attributes, types = children
        if len(types) != len(self._fields):
            raise draft.error(f"needs 2 types, those of '{self._fields[0]}' and '{self._fields[1]}'")
        draft.types.update(zip(self._fields, types, strict=True))
        base, vector = types if self._fields[0] == "base" else reversed(types)
        if not _Base.accepts(base) or not isinstance(vector, ir.VectorType):
            raise draft.error(f"needs {_Base.description} and a vector, not {base} and {vector}")
        if "result" in draft.op_class.schema.fields and isinstance(base, ir.TensorType):
            draft.types["result"] = base
        draft.attributes.update(attributes.items if attributes else ())
        try:
            _complete(draft.attributes, base, vector)
        except ir.Error as error:
            raise error.locate(draft.location) from None

    def print(self, printer: Printer, op: Transfer) -> str:
        is_implied = {SEGMENT_SIZES: True, "permutation_map": op.is_minor_identity, "in_bounds": not any(op.in_bounds)}
        attributes = printer.attributes(op, [key for key in is_implied if is_implied[key]])
        return f"{attributes} : {printer.types([getattr(op, field).type for field in self._fields])}"


class TransferRead(Transfer, name="vector.transfer_read"):
    """Skipped lanes hold `padding`. A result of 0 in the map repeats the data along that dimension."""

    base = Operand(_Base)
    indices = Operands(Index)
    padding = Operand(like=lambda op: op.base.type.element)
    vector = Result(AnyVector)
    permutation_map = Property(kinds.AFFINE_MAP)
    in_bounds = Property(_BOOLEANS)
    mask = OptionalOperand(MaskVector)
    _rest = _AttributesAndTypes("base", "vector")
    format = "$base `[` $indices `]` `,` $padding (`,` $mask^)? `` $_rest"
    supports_passthru = True

    @property
    def vector_type(self) -> ir.VectorType:
        return self.vector.type

    def effects(self) -> Sequence[tuple[Effect, ir.Value | None]]:
        return [(Effect.READ, self.base)] if isinstance(self.base.type, ir.MemRefType) else ()

    def verify(self) -> None:
        super().verify()
        if isinstance(self.padding.type, (ir.ComplexType, *ir.MEMREF_TYPES)):
            raise self.error(f"cannot pad a vector with {self.padding.type}")


class TransferWrite(Transfer, ir.DestinationStyle, name="vector.transfer_write"):
    """Writes a memref in place, or gives the updated tensor."""

    value_to_store = Operand(AnyVector)
    base = Operand(_Base)
    indices = Operands(Index)
    permutation_map = Property(kinds.AFFINE_MAP)
    in_bounds = Property(_BOOLEANS)
    mask = OptionalOperand(MaskVector)
    result = OptionalResult(RankedTensor, like="base")
    _rest = _AttributesAndTypes("value_to_store", "base")
    format = "$value_to_store `,` $base `[` $indices `]` (`,` $mask^)? `` $_rest"
    destination_field = "base"

    def __init__(self, value_to_store: ir.Value, base: ir.Value, *values: Any, **named: Any) -> None:
        named.setdefault("result", base.type if isinstance(base.type, ir.TensorType) else None)
        super().__init__(value_to_store, base, *values, **named)

    @property
    def vector_type(self) -> ir.VectorType:
        return self.value_to_store.type

    def effects(self) -> Sequence[tuple[Effect, ir.Value | None]]:
        return [(Effect.WRITE, self.base)] if isinstance(self.base.type, ir.MemRefType) else ()

    def verify(self) -> None:
        super().verify()
        if _BROADCAST in self.permutation_map.results:
            raise self.error(f"cannot broadcast, as the 0 in {self.permutation_map} would")
