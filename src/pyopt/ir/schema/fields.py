"""The descriptors with which an op declares its operands, results, properties, regions and successors."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeAlias, TypeVar

from pyopt.ir.builtin.attributes import DenseArrayAttr
from pyopt.ir.builtin.base import Attribute, T_co, Type
from pyopt.ir.builtin.types import I32, I64
from pyopt.ir.constraints import Constraint, Index
from pyopt.ir.effects import Effect
from pyopt.ir.graph.blocks import Block, Region
from pyopt.ir.graph.values import Value
from pyopt.ir.kinds import IntegerArray, Kind, Unit
from pyopt.ir.registry import op_name

if TYPE_CHECKING:
    from pyopt.ir.graph.operation import Op

T = TypeVar("T")

SEGMENT_SIZES = "operandSegmentSizes"
DYNAMIC = -(1 << 63)
"""How MLIR writes a dynamic entry in a static list, so no constant can have this value there."""

MixedIndex: TypeAlias = int | Value
"""An index that is either written in the op or computed."""


class Field:
    """`name` is the attribute of the class that holds the field."""

    name: str

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def copy(self) -> Self:
        """Returns a shallow copy. `copy.copy` is several times slower, which start-up would feel."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin


class Run(Field):
    """Consecutive members of one of an op's lists. The schema fills in where they lie."""

    source: ClassVar[str]
    variadic: ClassVar[bool] = False
    optional: ClassVar[bool] = False

    position: int
    """Among the fields of the same list."""
    span: slice | None
    """Where the members lie in every op; None if `operandSegmentSizes` decides."""

    def _slice(self, op: Op) -> slice:
        return self.span or _segments(op._inherent[SEGMENT_SIZES])[self.position]

    def members(self, op: Op) -> tuple[Any, ...]:
        return getattr(op, self.source)[self.span or self._slice(op)]  # type: ignore[no-any-return]

    def indices(self, op: Op) -> range:
        """Where the members lie in the op's list."""
        return range(len(getattr(op, self.source)))[self.span or self._slice(op)]

    def flatten(self, given: Any, properties: dict[str, Attribute]) -> Sequence[Any]:
        """The members for a constructor's argument."""
        return () if given is None else tuple(given) if self.variadic and not self.optional else (given,)


@cache
def _segments(sizes: DenseArrayAttr) -> list[slice]:
    return [slice(start, end) for start, end in pairwise(accumulate(sizes.values, initial=0))]


class TypedRun(Run, Generic[T_co]):
    """Operands or results.

    `constraint` bounds their types; a type in its place is the only one allowed. `like` gives the exact type, as
    another field, its name, or a function of the op. Either way a result's type is then inferred.
    """

    def __init__(
        self,
        constraint: Constraint[T_co] | T_co | None = None,
        *,
        like: str | TypedRun | Callable[[Any], Type | Sequence[Type]] | None = None,
        effects: Iterable[Effect] = (),
        hint: str | None = None,
    ) -> None:
        self.constraint = constraint
        self._like = like
        self.effects = tuple(effects)
        self.hint = hint

    @cached_property
    def like(self) -> str | Callable[[Any], Type | Sequence[Type]] | None:
        return self._like.name if isinstance(self._like, TypedRun) else self._like  # it had no name at first

    def expected_types(self, op: Op) -> Type | Sequence[Type] | None:
        """One type for all members, a type for each, or None if the rest of the op does not settle it."""
        if isinstance(self.like, str):
            other = getattr(op, self.like)
            if isinstance(other, tuple):
                return [value.type for value in other]
            return None if other is None else other._type
        if self.like is not None:
            return self.like(op)
        return self.constraint if isinstance(self.constraint, Type) else None


class OperandRun(TypedRun[T_co]):
    source = "operands"

    def __set__(self, op: Op, given: Any) -> None:
        span = self.indices(op)
        values = self.flatten(given, op.properties)
        if self.span is None:
            sizes = list(op._inherent[SEGMENT_SIZES].values)  # type: ignore[attr-defined]
            sizes[self.position] = len(values)
            op.properties[SEGMENT_SIZES] = DenseArrayAttr(I32, tuple(sizes))
        op.set_operands([*op.operands[: span.start], *values, *op.operands[span.start + len(span) :]])

    def companions(self) -> list[Property[Any]]:
        """Properties that belong to this field."""
        return []


class Operand(OperandRun[T_co]):
    def __get__(self, op: Op, owner: object = None) -> Value[T_co]:
        return self if op is None else op.operands[(self.span or self._slice(op)).start]  # type: ignore[no-any-return]


class OptionalOperand(OperandRun[T_co]):
    variadic = optional = True

    def __get__(self, op: Op, owner: object = None) -> Value[T_co] | None:
        return self if op is None else next(iter(self.members(op)), None)


class Operands(OperandRun[T_co]):
    variadic = True

    def __get__(self, op: Op, owner: object = None) -> tuple[Value[T_co], ...]:
        if op is None:
            return self
        return op.operands[self.span or _segments(op._inherent[SEGMENT_SIZES])[self.position]]  # type: ignore[return-value]


class OperandGroups(OperandRun[T_co]):
    """A list of lists of operands, whose lengths are in the property `sizes`."""

    variadic = True

    def __init__(self, sizes: str) -> None:
        super().__init__()
        self.sizes = sizes

    def groups(self, op: Op) -> list[range]:
        ends = accumulate(op._inherent[self.sizes].values, initial=self.indices(op).start)  # type: ignore[attr-defined]
        return [range(start, end) for start, end in pairwise(ends)]

    def __get__(self, op: Op, owner: object = None) -> tuple[tuple[Value[T_co], ...], ...]:
        return self if op is None else tuple(op.operands[g.start : g.stop] for g in self.groups(op))  # type: ignore[misc]

    def flatten(self, given: Any, properties: dict[str, Attribute]) -> Sequence[Any]:
        properties[self.sizes] = DenseArrayAttr(I32, tuple(map(len, given or ())))
        return [value for group in given or () for value in group]

    def companions(self) -> list[Property[Any]]:
        return [Property(IntegerArray(I32), key=self.sizes)]


class MixedIndices(OperandRun[Type]):
    """Indices such as `[%i, 4]`: the ints live in the property `static`, and the values are operands."""

    variadic = True

    def __init__(self, static: str, constraint: Constraint = Index) -> None:
        super().__init__(constraint)
        self.static = static

    def known(self, op: Op) -> tuple[int | None, ...]:
        return _known(op._inherent[self.static])

    def __get__(self, op: Op, owner: object = None) -> tuple[MixedIndex, ...]:
        if op is None:
            return self
        known = self.known(op)
        if None not in known:
            return known  # type: ignore[return-value]
        values = iter(self.members(op))
        return tuple(next(values) if number is None else number for number in known)

    def flatten(self, given: Any, properties: dict[str, Attribute]) -> Sequence[Any]:
        given = tuple(given or ())
        properties[self.static] = DenseArrayAttr(I64, tuple([x if isinstance(x, int) else DYNAMIC for x in given]))
        return [x for x in given if not isinstance(x, int)]

    def companions(self) -> list[Property[Any]]:
        return [Property(IntegerArray(), key=self.static)]


@cache
def _known(array: DenseArrayAttr) -> tuple[int | None, ...]:
    return tuple(None if number == DYNAMIC else number for number in array.values)


def static_part(indices: Iterable[MixedIndex]) -> tuple[int | None, ...]:
    """The ints, with None for each value."""
    return tuple(index if isinstance(index, int) else None for index in indices)


class Result(TypedRun[T_co]):
    """`hint` is the name that the printer gives the value."""

    source = "results"

    def __get__(self, op: Op, owner: object = None) -> Value[T_co]:
        return self if op is None else op.results[self.span.start]  # type: ignore[return-value, union-attr]


class OptionalResult(TypedRun[T_co]):
    source = "results"
    variadic = optional = True

    def __get__(self, op: Op, owner: object = None) -> Value[T_co] | None:
        return self if op is None else next(iter(self.members(op)), None)


class Results(TypedRun[T_co]):
    source = "results"
    variadic = True

    def __get__(self, op: Op, owner: object = None) -> tuple[Value[T_co], ...]:
        return self if op is None else self.members(op)


class RegionRun(Run):
    """Regions have exactly one block unless they `may_be_empty` or have `many_blocks`.

    `terminator` names the op that must end a block. If it is `implicit`, custom syntax omits one with no operands.
    """

    source = "regions"
    blames_terminator: ClassVar[bool] = True
    """Whether one that belongs in another op, such as a `return` in a loop, is reported at itself or at this op."""

    def __init__(
        self,
        terminator: str | type[Op] = "",
        *,
        implicit: bool = False,
        may_be_empty: bool = False,
        many_blocks: bool = False,
    ) -> None:
        self.terminator = op_name(terminator)
        self.implicit = implicit
        self.may_be_empty = may_be_empty
        self.many_blocks = many_blocks

    def flatten(self, given: Any, properties: dict[str, Attribute]) -> Sequence[Any]:
        if given is None and not self.variadic:
            return [Region() if self.may_be_empty else Region(Block())]
        regions = (given or ()) if self.variadic else [given]
        return [region if isinstance(region, Region) else Region(region) for region in regions]


class Body(RegionRun):
    """A region. A constructor takes a region or a block; given neither, it makes the least that is allowed."""

    def __get__(self, op: Op, owner: object = None) -> Region:
        return self if op is None else op.regions[self.span.start]  # type: ignore[union-attr]


class Bodies(RegionRun):
    variadic = True

    def __get__(self, op: Op, owner: object = None) -> tuple[Region, ...]:
        return self if op is None else self.members(op)


class Successor(Run):
    source = "successors"

    def __get__(self, op: Op, owner: object = None) -> Block:
        return self if op is None else op.successors[self.span.start]  # type: ignore[union-attr]


class Successors(Run):
    source = "successors"
    variadic = True

    def __get__(self, op: Op, owner: object = None) -> tuple[Block, ...]:
        return self if op is None else self.members(op)


class PropertyField(Field, Generic[T]):
    """An inherent attribute, stored in `op.properties` under `key` (by default, the field's name)."""

    required = False
    stored = False
    """Whether the default is put in the op, so that generic form shows it."""
    default: Attribute | None = None

    def __init__(self, kind: Kind[T], *, key: str = "") -> None:
        self.kind = kind
        self.name = self.key = key

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        self.key = self.key or name

    def store(self, properties: dict[str, Attribute], given: T | Attribute | None) -> None:
        if given is not None:
            properties[self.key] = self.kind.to_attribute(given)
        elif self.stored and self.default is not None:
            properties[self.key] = self.default
        else:
            properties.pop(self.key, None)

    def __set__(self, op: Op, given: T | Attribute | None) -> None:
        self.store(op.properties, given)


class Property(PropertyField[T]):
    """Required, unless it has a default. Custom syntax leaves out a default value."""

    def __init__(self, kind: Kind[T], *, key: str = "", default: T | None = None, stored: bool = True) -> None:
        super().__init__(kind, key=key)
        self.required = default is None
        self.default = None if default is None else kind.to_attribute(default)
        self.stored = stored

    def __get__(self, op: Op, owner: object = None) -> T:
        return self if op is None else self.kind.decode(op._inherent.get(self.key, self.default))


class OptionalProperty(PropertyField[T]):
    def __get__(self, op: Op, owner: object = None) -> T | None:
        if op is None:
            return self
        attribute = op._inherent.get(self.key)
        return None if attribute is None else self.kind.decode(attribute)


class Flag(PropertyField[bool]):
    """A unit attribute, seen as True or False."""

    def __init__(self, *, key: str = "") -> None:
        super().__init__(Unit(), key=key)

    def store(self, properties: dict[str, Attribute], given: bool | Attribute | None) -> None:
        super().store(properties, given or None)

    def __get__(self, op: Op, owner: object = None) -> bool:
        return self if op is None else self.key in op._inherent
