"""Base classes through which passes understand ops that they do not know by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from pyopt.ir.builtin.attributes import ArrayAttr, DictionaryAttr, StringAttr, SymbolRefAttr
from pyopt.ir.builtin.base import Attribute
from pyopt.ir.builtin.types import MEMREF_TYPES, TENSOR_TYPES, FunctionType
from pyopt.ir.effects import Effect
from pyopt.ir.graph.blocks import Region
from pyopt.ir.graph.operation import Op
from pyopt.ir.graph.values import Value
from pyopt.ir.linear import LinearForm
from pyopt.ir.schema.fields import OperandGroups
from pyopt.ir.speculation import Speculatability, branching_on
from pyopt.ir.traits import AllocationScope, ExclusiveRegions, Isolated, Pure, Terminator


class Branch(Op, traits=[Terminator]):
    """A terminator that passes operands to the arguments of its successors."""

    forwards: ClassVar[tuple[str, ...]]
    """The operand fields that go to the successors, in order. `OperandGroups` serves one successor a group."""

    def forwarded(self) -> list[range]:
        """For each successor, where its operands lie in `operands`."""
        spans: list[range] = []
        for name in self.forwards:
            field = self.schema.fields[name]
            spans += field.groups(self) if isinstance(field, OperandGroups) else [self.operand_indices(name)]
        return spans

    def successor_operands(self, index: int) -> tuple[Value, ...]:
        span = self.forwarded()[index]
        return self.operands[span.start : span.stop]

    def set_successor_operands(self, index: int, values: Sequence[Value]) -> None:
        for name in self.forwards:
            grouped = isinstance(self.schema.fields[name], OperandGroups)
            groups = list(getattr(self, name)) if grouped else [getattr(self, name)]
            if index < len(groups):
                groups[index] = values
                setattr(self, name, groups if grouped else values)
                return
            index -= len(groups)
        raise IndexError(f"'{self.name}' has no such successor")


class Edge(NamedTuple):
    """Control passes from `source` into `region` (None: out of the op), and operands become `targets`."""

    source: Op
    """The op itself, or a terminator within it."""
    operands: range
    region: Region | None
    targets: Sequence[Value]

    @property
    def values(self) -> tuple[Value, ...]:
        return self.source.operands[self.operands.start : self.operands.stop]


class RegionBranch(Op):
    """Structured control flow. The verifier checks that the types agree along every edge."""

    def edges(self) -> Sequence[Edge]:
        raise NotImplementedError

    def speculatability(self) -> Speculatability:
        is_choice = ExclusiveRegions in self.traits and all(region.first is region.last for region in self.regions)
        if Pure in self.traits or (is_choice and not self.effects()):
            return branching_on(self.operands)
        return Speculatability.NEVER


class ViewLike(Op):
    """An op whose first result is another view of the buffer that is its first operand."""


class ElementAccess(Op):
    """An op whose effects are on one element of one memref. The first operand of a store is the value stored."""

    def subscripts(self) -> list[LinearForm]:
        """The indices of the element. By default they are the operand field `indices`."""
        return [LinearForm.of(self.operands[index]) for index in self.operand_indices("indices")]


class DestinationStyle(Op):
    """An op that updates some operands: in place for memrefs, and into one result each for tensors.

    Unless it states other effects, it reads all its memrefs, writes those that are destinations, and does no more.
    """

    destination_field: ClassVar[str]

    @property
    def destination_indices(self) -> range:
        return self.operand_indices(self.destination_field)

    def size_of_result(self, result: Value, dim: int) -> LinearForm | None:
        destinations = [self.operands[index] for index in self.destination_indices]
        return LinearForm.size(
            [each for each in destinations if isinstance(each.type, TENSOR_TYPES)][result.index], dim
        )

    def effects(self) -> Sequence[tuple[Effect, Value | None]]:
        stated = super().effects()
        if (Effect.UNKNOWN, None) not in stated:
            return stated
        accesses = [(Effect.READ, operand) for operand in self.operands]
        accesses += [(Effect.WRITE, self.operands[index]) for index in self.destination_indices]
        return [(effect, value) for effect, value in accesses if isinstance(value.type, MEMREF_TYPES)]


class Symbol(Op):
    """An op that others refer to by the name in its `sym_name` property, if it has one."""

    @property
    def symbol(self) -> str | None:
        name = self.properties.get("sym_name")
        return name.value if isinstance(name, StringAttr) else None

    @property
    def visibility(self) -> str:
        stated = self.properties.get("sym_visibility") or self.attributes.get("sym_visibility")
        return stated.value if isinstance(stated, StringAttr) else "public"


class CallableLike(Symbol, traits=[Isolated]):
    """A symbol with a signature. Its first region is its body, which is empty if it is defined elsewhere."""

    if TYPE_CHECKING:

        @property
        def sym_name(self) -> str: ...

    @property
    def signature(self) -> FunctionType:
        """The types of the arguments and results."""
        signature = self.properties["function_type"]
        assert isinstance(signature, FunctionType)
        return signature

    @property
    def is_external(self) -> bool:
        return self.regions[0].empty

    def argument_attributes(self) -> list[dict[str, Attribute]]:
        """A copy of the attributes of each argument."""
        return self._unpack("arg_attrs", len(self.signature.inputs))

    def result_attributes(self) -> list[dict[str, Attribute]]:
        return self._unpack("res_attrs", len(self.signature.results))

    def set_argument_attributes(self, attributes: Sequence[dict[str, Attribute]]) -> None:
        self._pack("arg_attrs", attributes)

    def set_result_attributes(self, attributes: Sequence[dict[str, Attribute]]) -> None:
        self._pack("res_attrs", attributes)

    def _unpack(self, key: str, count: int) -> list[dict[str, Attribute]]:
        array = self.properties.get(key)
        if not isinstance(array, ArrayAttr):
            return [{} for _ in range(count)]
        return [dict(entry.items) for entry in array.elements if isinstance(entry, DictionaryAttr)]

    def _pack(self, key: str, attributes: Sequence[dict[str, Attribute]]) -> None:
        self.properties.pop(key, None)
        if any(attributes):
            self.properties[key] = ArrayAttr(tuple(map(DictionaryAttr.of, attributes)))


class FunctionLike(CallableLike, traits=[AllocationScope]):
    """A function of the program."""


class CallLike(Op):
    """A call. One that names no symbol calls its first operand."""

    @property
    def target(self) -> SymbolRefAttr | None:
        callee = self.properties.get("callee")
        return callee if isinstance(callee, SymbolRefAttr) else None

    @property
    def call_arguments(self) -> tuple[Value, ...]:
        return self.operands if self.target else self.operands[1:]
