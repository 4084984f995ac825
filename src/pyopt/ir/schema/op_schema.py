"""An op class's fields, laid out over its lists of operands, results, regions and successors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from pyopt.ir.builtin.attributes import DenseArrayAttr
from pyopt.ir.builtin.base import Attribute, Type
from pyopt.ir.builtin.types import I32
from pyopt.ir.kinds import IntegerArray
from pyopt.ir.schema.fields import (
    SEGMENT_SIZES,
    Field,
    Operand,
    OperandRun,
    Property,
    PropertyField,
    RegionRun,
    Run,
    TypedRun,
)

if TYPE_CHECKING:
    from pyopt.ir.graph.operation import Op

_R = TypeVar("_R", bound=Run)


class Schema:
    """Fields come in the order of declaration, inherited ones first. Declaring one again keeps its place."""

    def __init__(self, op_class: type) -> None:
        declared: dict[str, Field] = {}
        for base in reversed(op_class.__mro__):
            declared.update({name: field for name, field in vars(base).items() if isinstance(field, Field)})
        # Each class gets its own copies, because a subclass may lay the same fields out differently.
        self.fields = {name: field.copy() for name, field in declared.items()}
        for name, field in self.fields.items():
            setattr(op_class, name, field)

        self.operands: list[OperandRun] = self._lay_out(OperandRun, "operands")
        self.results: list[TypedRun] = self._lay_out(TypedRun, "results")
        self.regions = self._lay_out(RegionRun, "regions")
        self.successors = self._lay_out(Run, "successors")
        self.segmented = any(field.span is None for field in self.operands)
        if any(field.span is None for field in (*self.results, *self.regions, *self.successors)):
            raise TypeError(f"{op_class.__name__}: only operands may have more than one variadic field")

        self.declared_properties = [field for field in self.fields.values() if isinstance(field, PropertyField)]
        hidden = [companion for field in self.operands for companion in field.companions()]
        if self.segmented:
            hidden.append(Property(IntegerArray(I32), key=SEGMENT_SIZES))
        self.properties: dict[str, PropertyField[Any]] = {p.key: p for p in (*self.declared_properties, *hidden)}
        self.defaults = {p.key: p.default for p in self.declared_properties if p.stored and p.default is not None}
        self.with_effects = [field for field in (*self.operands, *self.results) if field.effects]
        only_operands_first = list(self.fields.values())[: len(self.operands)] == self.operands
        is_plain = only_operands_first and all(isinstance(field, Operand) for field in self.operands)
        self.plain_operands = len(self.operands) if is_plain and not (self.regions or self.successors) else None
        """The number of operands, if the constructor's first arguments are just those, one for each."""
        self.result_hints = [field for field in self.results if field.hint]

    def _lay_out(self, kind: type[_R], source: str) -> list[_R]:
        runs = [field for field in self.fields.values() if isinstance(field, kind) and field.source == source]
        variadic = [position for position, run in enumerate(runs) if run.variadic]
        for position, run in enumerate(runs):
            run.position = position
            if not variadic or position < variadic[0]:
                run.span = slice(position, position + 1)
            elif len(variadic) == 1:
                start = position if run.variadic else position - len(runs)
                run.span = slice(start, position + 1 - len(runs) or None)
            else:
                run.span = None
        return runs

    def gather_properties(self, given: Mapping[str, Any]) -> dict[str, Attribute]:
        properties = self.defaults.copy()
        for field in self.declared_properties:
            if field.name in given:
                field.store(properties, given[field.name])
        return properties

    def gather_operands(self, given: Mapping[str, Any], properties: dict[str, Attribute]) -> list[Sequence[Any]]:
        """The members of each operand field. The properties that describe them are added to `properties`."""
        runs = [field.flatten(given.get(field.name), properties) for field in self.operands]
        if self.segmented:
            properties[SEGMENT_SIZES] = DenseArrayAttr(I32, tuple(map(len, runs)))
        return runs

    def gather(self, runs: Sequence[Run], given: Mapping[str, Any]) -> list[Any]:
        """The regions or the successors."""
        return [member for run in runs for member in run.flatten(given.get(run.name), {})]

    def gather_result_types(self, given: Mapping[str, Any], op: Op) -> list[Type]:
        """The types given, and the others inferred from `op`, which is complete but for its results."""
        types: list[Type] = []
        for field in self.results:
            found = given.get(field.name)
            if found is None and not field.optional:
                like_given = isinstance(field.like, str) and self.fields[field.like] in self.results
                found = types[self.fields[field.like].position] if like_given else field.expected_types(op)  # type: ignore[attr-defined, index]
            if isinstance(found, Type):
                types.append(found)
            elif found is not None:
                types += found
            elif not field.variadic:
                raise TypeError(f"'{op.name}' needs the type of its result: pass {field.name}=...")
        return types
