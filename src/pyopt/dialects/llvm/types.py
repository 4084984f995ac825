"""The dialect's own types, and which builtin types LLVM shares."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from pyopt import ir
from pyopt.ir.builtin.base import Spell
from pyopt.ir.constraints import Bool, Constraint, SignlessInteger, instance_of
from pyopt.syntax.parsing.builtin.dialects import attribute_automaton
from pyopt.syntax.parsing.builtin.types import TYPE_STARTS, read_type
from pyopt.syntax.parsing.lalr.automaton import terminal
from pyopt.syntax.parsing.reader import Reader
from pyopt.syntax.tokens import quote

_MAX_ADDRESS_SPACE = (1 << 24) - 1
_FLOATS = ("f16", "bf16", "f32", "f64", "f80", "f128")


class VoidType(ir.DialectType, mnemonic="!llvm.void"):
    """The result of a function that has none."""


class PointerType(ir.DialectType, mnemonic="!llvm.ptr"):
    """An address in an address space. It says nothing about what lies there."""

    space: int = 0
    rule = '["<" INTEGER ">"]'

    @classmethod
    def parse(cls, *children: Any) -> ir.Attribute:
        return cls(children[0] or 0)

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        if not 0 <= fields[0] <= _MAX_ADDRESS_SPACE:
            raise ir.Error(f"an address space is from 0 to {_MAX_ADDRESS_SPACE}, unlike {fields[0]}")
        return fields

    def print(self, spell: Spell) -> str:
        return f"<{self.space}>" if self.space else ""


class ArrayType(ir.DialectType, mnemonic="!llvm.array"):
    length: int
    element: ir.Type
    rule = '"<" INTEGER "x" LLVM_TYPE ">"'

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        if not 0 <= fields[0] < 1 << 64:
            raise ir.Error(f"the length of an array is from 0 to 2^64 - 1, unlike {fields[0]}")
        _require_values("an array cannot hold", fields[1:])
        return fields

    def print(self, spell: Spell) -> str:
        return f"<{self.length} x {_short(self.element, spell)}>"


class StructType(ir.DialectType, mnemonic="!llvm.struct"):
    """A `packed` struct has no padding."""

    members: tuple[ir.Type, ...]
    packed: bool = False
    name: str | None = None
    rule = '"<" [STRING ","] [word{"packed"}] "(" items{LLVM_TYPE} ")" ">"'

    @classmethod
    def parse(cls, *children: Any) -> ir.Attribute:
        name, packed, members = children
        return cls(members, packed is not None, name)

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        _require_values("a struct cannot hold", fields[0])
        return fields

    def print(self, spell: Spell) -> str:
        name = "" if self.name is None else f"{quote(self.name)}, "
        return f"<{name}{'packed ' * self.packed}({', '.join(_short(member, spell) for member in self.members)})>"


class FunctionType(ir.DialectType, mnemonic="!llvm.func"):
    """`result` may be `VOID`."""

    result: ir.Type
    inputs: tuple[ir.Type, ...]
    variadic: bool = False
    rule = """
        "<" LLVM_TYPE "(" items{llvm_input} ")" ">"
        llvm_input: LLVM_TYPE | word{"..."}
    """.strip()

    @classmethod
    def parse(cls, *children: Any) -> ir.Attribute:
        result, inputs = children
        variadic = inputs[-1:] == ["..."] and bool(inputs.pop())
        if "..." in inputs:
            raise ir.Error("'...' must come last")
        return cls(result, inputs, variadic)

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        _require_values("a function cannot return", [] if isinstance(fields[0], VoidType) else fields[:1])
        _require_values("a function cannot take", fields[1])
        return fields

    @property
    def results(self) -> tuple[ir.Type, ...]:
        return () if self.result is VOID else (self.result,)

    def print(self, spell: Spell) -> str:
        inputs = [_short(type, spell) for type in self.inputs] + (["..."] if self.variadic else [])
        return f"<{_short(self.result, spell)} ({', '.join(inputs)})>"


VOID = VoidType()
PTR = PointerType()


def _require_values(refusal: str, types: Iterable[ir.Type]) -> None:
    for type in types:
        if isinstance(type, VoidType | FunctionType):
            raise ir.Error(f"{refusal} {type}")


def _short(type: ir.Type, spell: Spell) -> str:
    """Within one of the dialect's types, the others go without their prefix."""
    return spell(type).removeprefix("!llvm.")


_SHORT_NAMES = ("void", "ptr", "array", "struct", "func")


@terminal("LLVM_TYPE", "a type", *TYPE_STARTS, *_SHORT_NAMES)
def _read_short_type(reader: Reader) -> ir.Type:
    if reader.text not in _SHORT_NAMES:
        return read_type(reader)
    type: ir.Type = reader.run_nested(attribute_automaton(f"!llvm.{reader.take()}"))
    return type


def is_compatible(type: ir.Type) -> bool:
    """Whether a value of the dialect may have this type."""
    return AnyValue.accepts(type)


def member_type(aggregate: ir.Type, position: Iterable[int]) -> ir.Type:
    """The type that lies at `position` within nested structs and arrays."""
    for index in position:
        if not isinstance(aggregate, ArrayType | StructType):
            raise ir.Error(f"{aggregate} is neither a struct nor an array, so it has no member {index}")
        if not 0 <= index < (aggregate.length if isinstance(aggregate, ArrayType) else len(aggregate.members)):
            raise ir.Error(f"the position {index} is out of bounds for {aggregate}")
        aggregate = aggregate.element if isinstance(aggregate, ArrayType) else aggregate.members[index]
    return aggregate


def by_default(infer: Callable[[Any], ir.Type | None]) -> Callable[[Any], Any]:
    """For `like=`: the type of a result that is being made with none stated. It does not bind one that exists."""
    return lambda op: None if hasattr(op, "results") else infer(op)


def _or_vector(scalar: Constraint) -> Constraint:
    return Constraint(
        f"{scalar.description} (or a 1-D vector of such)",
        lambda type: scalar.accepts(type.element if isinstance(type, ir.VectorType) and type.rank == 1 else type),
    )


Pointer = instance_of("a pointer", PointerType)
Float: Constraint[ir.FloatType] = Constraint(
    "a float that LLVM has", lambda type: isinstance(type, ir.FloatType) and type.name in _FLOATS
)
Aggregate: Constraint = instance_of("a struct or an array", StructType, ArrayType)

IntegerLike = _or_vector(SignlessInteger)
FloatLike = _or_vector(Float)
PointerLike = _or_vector(Pointer)
BoolLike = _or_vector(Bool)
NonAggregate = _or_vector(SignlessInteger | Float | Pointer)
Vector: Constraint[ir.VectorType] = Constraint(
    "a 1-D vector", lambda type: isinstance(type, ir.VectorType) and NonAggregate.accepts(type)
)
AnyValue: Constraint = Constraint("a type that LLVM has", (NonAggregate | Aggregate).accepts)
