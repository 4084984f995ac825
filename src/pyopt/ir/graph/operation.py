"""The op: a node of the graph, and the base class of every op definition."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import filterfalse
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeVar, overload

from pyopt.ir.builtin.base import Attribute, Type
from pyopt.ir.builtin.locations import UNKNOWN, Location
from pyopt.ir.builtin.types import ShapedType
from pyopt.ir.diagnostics import Error, MisuseError
from pyopt.ir.effects import Effect
from pyopt.ir.graph.blocks import Block, Region
from pyopt.ir.graph.chain import Link
from pyopt.ir.graph.edits import NEVER, Attributes, Properties, as_attributes, record_deep_edit, record_edit
from pyopt.ir.graph.values import Use, Value, type_of
from pyopt.ir.late import is_built_in, resolve
from pyopt.ir.linear import LinearForm
from pyopt.ir.registry import OP_CLASSES, find_op_class
from pyopt.ir.schema.fields import Field
from pyopt.ir.schema.op_schema import Schema
from pyopt.ir.speculation import Speculatability, by_shapes
from pyopt.ir.traits import Elementwise, MayFault, NoEffects, Pure, RecursiveEffects, Trait

if TYPE_CHECKING:
    from pyopt.ir.graph.symbols import SymbolTables

_O = TypeVar("_O", bound="Op")
_is_erased = attrgetter("erased")


class Op(Link):
    """Define an op by subclassing with `name=` and `traits=`, and declaring fields and a `format`.

    The constructor takes the fields in their order, or by name. It takes a type for a result, unless that can be
    inferred, and a plain Python value for a property.
    """

    __slots__ = (
        "_discardable",
        "_inherent",
        "_order",
        "_replacement",
        "_revision",
        "_verified",
        "location",
        "operands",
        "regions",
        "results",
        "successors",
    )  # fmt: skip

    name: ClassVar[str] = ""
    traits: ClassVar[dict[Trait, None]] = {}
    """An ordered set, so that errors do not depend on hashes."""
    schema: ClassVar[Schema]
    format: ClassVar[str | None] = None
    """The custom syntax; None for an op that has only the generic form."""
    default_dialect: ClassVar[str] = ""
    """Ops of this dialect drop their prefix when directly within this op."""
    erased: ClassVar[bool] = False

    parent: Block | None
    operands: tuple[Value, ...]
    results: tuple[Value, ...]
    regions: tuple[Region, ...]
    successors: tuple[Block, ...]
    location: Location
    _inherent: Properties
    _discardable: Attributes
    _order: int | None
    _revision: int
    _verified: int
    """The revision at which the op was last verified."""
    _replacement: Op | None
    """Set when the op is erased."""

    def __init_subclass__(cls, name: str = "", traits: Iterable[Trait] = ()) -> None:
        if "name" in vars(cls) and isinstance(cls.name, str) and not name and not is_built_in(cls):
            raise TypeError(
                f"{cls.__name__}: the name goes beside the base: class {cls.__name__}(Op, name={cls.name!r})"
            )
        if isinstance(traits, Trait):
            raise TypeError(f"{cls.__name__}: its traits must be in a list")
        inherited = (trait for base in cls.__bases__ for trait in getattr(base, "traits", ()))
        cls.traits = dict.fromkeys([*inherited, *traits])
        only_inherits = len(cls.__bases__) == 1 and not any(isinstance(each, Field) for each in vars(cls).values())
        if not (only_inherits and hasattr(cls, "schema")):  # most ops of a family share their base's
            cls.schema = Schema(cls)
        if clash := [field for field in cls.schema.fields if hasattr(Op, field)]:
            raise TypeError(f"{cls.__name__}: every op has '{min(clash)}', so no field can take that name")
        if name:
            cls.name = name
            if not is_built_in(cls):
                resolve("pyopt.ir.schema.plugin_checks:check_op_class")(cls)
                resolve("pyopt.syntax.formats.plugin_checks:check_format")(cls)
            OP_CLASSES[name] = cls

    def __init__(
        self,
        *values: Any,
        location: Location = UNKNOWN,
        attributes: Mapping[str, Any] | None = None,
        **named: Any,
    ) -> None:
        schema = self.schema
        attributes = attributes and as_attributes(attributes)
        if len(values) == schema.plain_operands and not named:  # as in `AddI(x, y)`, which is most calls
            self._fill(values, schema.defaults, attributes, (), (), location)
            self._make_results(schema.gather_result_types(named, self))
            return
        given = dict(zip(schema.fields, values, strict=False), **named)
        if len(given) != len(values) + len(named) or not named.keys() <= schema.fields.keys():
            raise TypeError(f"{type(self).__name__} takes ({', '.join(schema.fields)})")
        properties = schema.gather_properties(given)
        operands = [value for run in schema.gather_operands(given, properties) for value in run]
        regions = schema.gather(schema.regions, given) if schema.regions else ()
        successors = schema.gather(schema.successors, given) if schema.successors else ()
        self._fill(operands, properties, attributes, regions, successors, location)
        self._make_results(schema.gather_result_types(given, self))

    @classmethod
    def create(
        cls,
        operands: Iterable[Value] = (),
        result_types: Iterable[Type] | Callable[[Op], Iterable[Type]] = (),
        properties: Mapping[str, Attribute] | None = None,
        attributes: Mapping[str, Attribute] | None = None,
        regions: Iterable[Region] = (),
        successors: Iterable[Block] = (),
        location: Location = UNKNOWN,
    ) -> Self:
        """Build from flat lists, as generic form does. A function for `result_types` is given the rest of the op."""
        op = object.__new__(cls)
        all_properties = {**cls.schema.defaults, **properties} if properties else cls.schema.defaults
        op._fill(operands, all_properties, attributes, regions, successors, location)
        op._make_results(result_types(op) if callable(result_types) else result_types)
        return op

    def _fill(
        self,
        operands: Iterable[Value],
        properties: Mapping[str, Attribute],
        attributes: Mapping[str, Attribute] | None,
        regions: Iterable[Region],
        successors: Iterable[Block],
        location: Location,
    ) -> None:
        self.parent = self.previous = self.next = self._order = None
        self._revision, self._verified, self.location = 1, NEVER, location
        self._inherent, self._discardable = Properties(properties), Attributes(attributes or ())
        self._inherent.op = self._discardable.op = self
        self.operands = operands = tuple(operands)
        self.regions = tuple(regions)
        self.successors = tuple(successors)
        try:
            for index, operand in enumerate(operands):
                operand._uses[self, index] = None
        except AttributeError:
            given = f"the op '{operand.name}'; give its result" if isinstance(operand, Op) else type(operand).__name__
            raise TypeError(f"an operand of '{self.name}' must be a Value, not {given}") from None
        if successors:
            self._relink((), self.successors)
        for region in self.regions:
            if region.parent is not None:
                raise MisuseError("a region belongs to one op; use Region().take_blocks(region)", location)
            region.parent = self

    def _make_results(self, types: Iterable[Type]) -> None:
        results: list[Value] = []
        for type in types:
            results.append(Value(type, self, len(results)))
        self.results = tuple(results)

    # What a definition may override.

    def verify(self) -> None:
        """Raise `self.error(...)` if the op is invalid. The fields have been checked; the ops within have not."""

    def verify_regions(self) -> None:
        """As `verify`, once the ops within have been checked."""

    def verify_symbols(self, symbols: SymbolTables) -> None:
        """Check the symbols that the op refers to."""

    def effects(self) -> Sequence[tuple[Effect, Value | None]]:
        """The op's own effects. By default they follow from its fields and traits, and are otherwise unknown."""
        if fields := self.schema.with_effects:
            return [(effect, value) for field in fields for value in field.members(self) for effect in field.effects]
        traits = self.traits
        return () if Pure in traits or NoEffects in traits or RecursiveEffects in traits else [(Effect.UNKNOWN, None)]

    def speculatability(self) -> Speculatability:
        """Whether the op, apart from those within it, may run early. By default only a `Pure` op may."""
        if Pure not in self.traits:
            return Speculatability.NEVER
        return Speculatability.IF_REACHED if MayFault in self.traits else by_shapes(self)

    def size_of_result(self, result: Value, dim: int) -> LinearForm | None:
        """A dimension of a ranked result, in terms of the operands; None if they do not tell."""
        shaped = [operand for operand in self.operands if isinstance(operand.type, ShapedType)]
        return LinearForm.size(shaped[0], dim) if shaped and Elementwise in self.traits else None

    def result_names(self) -> Mapping[int, str]:
        """Names for the printer, by result index. Each starts a group that runs to the next."""
        return {index: f.hint for f in self.schema.result_hints for index in f.indices(self) if f.hint}

    def argument_names(self, region: Region) -> Sequence[str]:
        """Names for the printer to give the leading arguments of the region."""
        return ()

    def generic_dictionaries(self) -> tuple[Mapping[str, Attribute], Mapping[str, Attribute]]:
        """The properties and the attributes that generic form shows, for an op that keeps others than MLIR does."""
        return self.properties, self.attributes

    # Reading.

    @property
    def properties(self) -> dict[str, Attribute]:
        """The inherent attributes, which the op's class declares."""
        return self._inherent

    @properties.setter
    def properties(self, properties: Mapping[str, Attribute]) -> None:
        self._inherent = Properties(properties)
        self._inherent.op = self
        record_deep_edit(self)

    @property
    def attributes(self) -> dict[str, Attribute]:
        """The discardable attributes."""
        return self._discardable

    @attributes.setter
    def attributes(self, attributes: Mapping[str, Attribute]) -> None:
        self._discardable = Attributes(as_attributes(attributes))
        self._discardable.op = self
        record_edit(self)

    @property
    def operand_types(self) -> tuple[Type, ...]:
        return tuple(map(type_of, self.operands))

    @property
    def result_types(self) -> tuple[Type, ...]:
        return tuple(map(type_of, self.results))

    def operand_indices(self, field: str) -> range:
        """Where the operands of the named field lie in `operands`."""
        return self.schema.fields[field].indices(self)  # type: ignore[attr-defined, no-any-return]

    @property
    def block(self) -> Block:
        """`parent`, for an op known to have one."""
        if self.parent is None:
            raise MisuseError(f"'{self.name}' is not in a block", self.location)
        return self.parent

    @property
    def parent_op(self) -> Op | None:
        block = self.parent
        return None if block is None or block.parent is None else block.parent.parent

    def ancestors(self) -> Iterator[Op]:
        """The ops that hold this one, innermost first."""
        op = self.parent_op
        while op is not None:
            yield op
            op = op.parent_op

    def outermost(self) -> Op:
        """The op that holds all the rest, which may be this one."""
        return [self, *self.ancestors()][-1]

    def later_ops(self, until: Op | None = None) -> Iterator[Op]:
        """The ops that follow in the block, up to but without `until`."""
        op = self.next
        while op is not None and op is not until:
            yield op
            op = op.next

    def used_values(self) -> list[Value]:
        """The operands, and then the values from outside that are used within."""
        captured = (value for region in self.regions for value in region.captured_values())
        return list(dict.fromkeys([*self.operands, *captured]))

    def enclosing(self, kind: type[_O]) -> _O | None:
        """The innermost op of a class that holds this one."""
        return next((op for op in self.ancestors() if isinstance(op, kind)), None)

    def contains(self, other: Op) -> bool:
        """Whether `other` is this op or within it."""
        return other is self or (bool(self.regions) and self in other.ancestors())

    def is_before(self, other: Op) -> bool:
        """Whether this op comes before another of the same block. Amortized constant time."""
        block = self.block
        if other.parent is not block:
            raise MisuseError(f"'{self.name}' and '{other.name}' are not in one block", self.location)
        if other._order is None:
            block.assign_order(other)
        mine = block.assign_order(self) if self._order is None else self._order
        return mine < other._order  # type: ignore[operator]

    @overload
    def walk(self, *, post_order: bool = False) -> Iterator[Op]: ...
    @overload
    def walk(self, kind: type[_O], *, post_order: bool = False) -> Iterator[_O]: ...
    def walk(self, kind: type[Op] | None = None, *, post_order: bool = False) -> Iterator[Op]:
        """This op and those within it at the time of the call, less any that are erased before their turn."""
        ops: list[Op] = []
        self._collect(ops, post_order)
        try:
            return filterfalse(_is_erased, ops if kind is None else [op for op in ops if isinstance(op, kind)])
        except TypeError:
            raise TypeError(f"walk takes the class of an op, not {kind!r}; loop over walk() to test each op") from None

    def _collect(self, ops: list[Op], post_order: bool) -> None:
        if not post_order:
            ops.append(self)
        for region in self.regions:
            block = region.first
            while block is not None:
                op = block.first
                while op is not None:
                    if op.regions:
                        op._collect(ops, post_order)
                    else:
                        ops.append(op)
                    op = op.next
                block = block.next
        if post_order:
            ops.append(self)

    def error(self, message: str) -> Error:
        """An error at this op, to be raised. The message goes on from the op's name: "must have ..."."""
        return Error(f"'{self.name}' {message}", self.location)

    def __str__(self) -> str:
        return resolve("pyopt.syntax.printing.printer:print_op")(self)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return resolve("pyopt.syntax.printing.display:as_text")(self)  # type: ignore[no-any-return]

    def _repr_html_(self) -> str:
        return resolve("pyopt.syntax.printing.display:as_html")(self)  # type: ignore[no-any-return]

    # Editing.

    def set_operand(self, index: int, value: Value) -> None:
        operands = self.operands
        if operands[index] is not value:
            value._uses[self, index] = None
            del operands[index]._uses[self, index]
            self.operands = (*operands[:index], value, *operands[index + 1 :])
            if operands[index]._type is value._type:
                record_edit(self)
            else:
                record_deep_edit(self)

    def set_operands(self, values: Iterable[Value]) -> None:
        """Replace the flat list. To change the length of one field among several, assign to the field."""
        types = self.operand_types
        self.operands = self._relink(self.operands, tuple(values))
        if self.operand_types == types:
            record_edit(self)
        else:
            record_deep_edit(self)

    def set_successor(self, index: int, block: Block) -> None:
        self.successors = self._relink(
            self.successors, (*self.successors[:index], block, *self.successors[index + 1 :])
        )
        record_deep_edit(self.parent_op or self)

    def set_regions(self, regions: Iterable[Region]) -> None:
        """Give the op other regions, which are its own or belong to no op."""
        regions = tuple(regions)
        if any(region.parent not in (None, self) for region in regions):
            raise MisuseError("a region belongs to one op; use Region().take_blocks(region)", self.location)
        for region in self.regions:
            region.parent = None
        for region in regions:
            region.parent = self
        self.regions = regions
        record_deep_edit(self)

    def add_result(self, type: Type) -> Value:
        """Add a result after the others."""
        self.results += (Value(type, self, len(self.results)),)
        record_deep_edit(self)
        return self.results[-1]

    def _relink(self, old: tuple[Any, ...], new: tuple[Any, ...]) -> tuple[Any, ...]:
        for index, target in enumerate(old):
            del target._uses[self, index]
        for index, target in enumerate(new):
            target._uses[self, index] = None
        return new

    def drop_references(self) -> None:
        """Stop using all operands and successors, so that ops which refer to each other can be erased."""
        self.operands = self._relink(self.operands, ())
        record_deep_edit(self)
        if self.successors:
            self.successors = self._relink(self.successors, ())
            record_deep_edit(self.parent_op)

    def detach(self) -> Self:
        """Take the op out of its block. It keeps its operands and its users."""
        if self.parent is not None:
            self.parent.remove(self)
            self._order = None
        return self

    def move_to(self, block: Block, before: Op | None = None) -> None:
        """Move before an op of `block`, or to its end."""
        if before is not self:
            block.insert(self.detach(), before)

    def move_before(self, other: Op) -> None:
        self.move_to(other.block, other)

    def move_after(self, other: Op) -> None:
        self.move_to(other.block, other.next)

    def erase(self, replacement: Op | None = None) -> None:
        """Delete the op and all within it. Its results must be unused; any later use of it raises.

        `ir.follow` leads from the erased op to `replacement`.
        """
        for result in self.results:
            for user, _ in result._uses:
                if not self.contains(user):
                    raise MisuseError(f"cannot erase '{self.name}': '{user.name}' uses its result", self.location)
        self.detach()
        doomed = list(self.walk()) if self.regions else [self]
        for op in doomed:
            for index, operand in enumerate(op.operands):
                del operand._uses[op, index]
            if op.successors:
                op._relink(op.successors, ())
        for op in doomed:
            for result in op.results:
                result._uses = _NO_MORE_USES
            op.operands = op.successors = op.results = ()
            del op._inherent, op._discardable  # with no cycle left, most ops are freed at once
            op.parent = op._replacement = None
            op._revision += 1
            op.__class__ = _erased_class(op.name)
        self._replacement = replacement

    def replace_with(self, values: Value | Iterable[Value]) -> None:
        """Send the users of each result to the matching value, and erase the op."""
        values = (values,) if isinstance(values, Value) else tuple(values)
        if len(values) != len(self.results):
            raise MisuseError(f"'{self.name}' has {len(self.results)} results, not {len(values)}", self.location)
        for result, value in zip(self.results, values, strict=True):
            value.name = value.name or result.name
            result.replace_uses(value)
        self.erase(defining_op(values))

    def clone(self, mapping: dict[Any, Any] | None = None) -> Self:
        """A detached deep copy. `mapping` takes values and blocks to their stand-ins, and gains the new ones."""
        return resolve("pyopt.ir.graph.cloning:clone_op")(self, {} if mapping is None else mapping)  # type: ignore[no-any-return]


def check_is_op(given: object) -> None:
    if not isinstance(given, Op):
        raise MisuseError(f"expected a module, as `pyopt.parse` gives, but got a {type(given).__name__}")


def defining_op(values: Sequence[Value]) -> Op | None:
    """The op whose results are just these values, if there is one."""
    op = values[0].op if values else None
    return op if op is not None and op.results == tuple(values) else None


class Unregistered(Op):
    """An op that pyopt has no definition for. It has a class of its own, so tables can be keyed by class."""


def refuse_if_kept(op: Op, verb: str) -> None:
    """Raise if the op was read as unregistered although pyopt defines it, as generic StableHLO may be."""
    if isinstance(op, Unregistered) and find_op_class(op.name):
        flags = "--allow-unregistered-dialect, or allow_unregistered in Python"
        raise op.error(f"was kept as it is written; to {verb} it, leave out {flags}")


@cache
def unregistered_class(name: str) -> type[Unregistered]:
    return type("Unregistered", (Unregistered,), {"name": name})


class _Erased(Op):
    """What an op turns into when it is erased. Only its name and location can still be read."""

    erased = True

    def __getattr__(self, attribute: str = "") -> NoReturn:
        raise MisuseError(f"'{self.name}' was used after it was erased", self.location)

    def __repr__(self) -> str:
        return f"<{self.name} at {self.location}, erased>"

    operands = results = regions = successors = _inherent = _discardable = _order = property(__getattr__)


@cache
def _erased_class(name: str) -> type[_Erased]:
    return type("Erased", (_Erased,), {"name": name})


class _NoMoreUses(dict[Use, None]):
    def __setitem__(self, use: Use, _: None) -> NoReturn:
        raise MisuseError(f"'{use[0].name}' was given a result of an erased op", use[0].location)


_NO_MORE_USES = _NoMoreUses()
