"""What a conversion aims at: which ops may stay, and what each type becomes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from pyopt.dialects.builtin import UnrealizedConversionCast
from pyopt.ir import Builder, ContainerType, Error, FunctionType, Op, Type, Value
from pyopt.ir.registry import dialect_of

_Key: TypeAlias = type[Op] | str
_Verdict: TypeAlias = bool | Callable[[Any], bool] | None


class ConversionTarget:
    """Keys are op classes, op names and dialect names; the most specific one decides.

    An op that no key covers is converted if a pattern applies, and may otherwise stay in a partial conversion.
    """

    def __init__(
        self,
        legal: Iterable[_Key] = (),
        illegal: Iterable[_Key] = (),
        legal_if: Mapping[_Key, Callable[[Any], bool]] | None = None,
    ) -> None:
        if isinstance(legal, str) or isinstance(illegal, str):
            raise TypeError("'legal' and 'illegal' take lists, even of one name")
        self._verdicts: dict[type | str, _Verdict] = {UnrealizedConversionCast: True}
        self._verdicts |= {**dict.fromkeys(legal, True), **dict.fromkeys(illegal, False), **(legal_if or {})}
        self._by_class: dict[type[Op], _Verdict] = {}

    def is_legal(self, op: Op) -> bool | None:
        """None if no key covers the op."""
        op_class = type(op)
        if op_class not in self._by_class:
            keys = (op.name, *op_class.__mro__, dialect_of(op.name))
            self._by_class[op_class] = next((self._verdicts[key] for key in keys if key in self._verdicts), None)
        verdict = self._by_class[op_class]
        return verdict(op) if callable(verdict) else verdict

    def refusal(self, op: Op, reason: str) -> Error:
        """The error for an op that may not stay, and that no pattern converts."""
        return op.error(f"cannot be lowered: {reason}")


class TypeConverter:
    """Override `convert_type`, and `materialize` to bridge old and new types with something other than a cast."""

    def __init__(self) -> None:
        self._converted: dict[Type, Type | None] = {}

    def convert_type(self, type: Type) -> Type | None:
        """None if the type has no counterpart. The answer is remembered.

        By default a type stays, but the elements of a container and the parts of a function type are converted.
        """
        if isinstance(type, ContainerType):
            return type.replace(element=self(type.element))
        if isinstance(type, FunctionType):
            return FunctionType(tuple(map(self, type.inputs)), tuple(map(self, type.results)))
        return type

    def is_legal(self, op: Op) -> bool:
        """Whether the conversion changes no type that the op itself mentions. It suits a target's `legal_if`."""
        arguments = (type for region in op.regions for block in region for type in block.argument_types)
        stated = (each for each in op.properties.values() if isinstance(each, Type))
        return all(self.find(type) is type for type in (*op.operand_types, *op.result_types, *arguments, *stated))

    def materialize(self, builder: Builder, value: Value, type: Type) -> Value:
        """`value` as `type`, where converted and unconverted code meet."""
        return builder.emit(UnrealizedConversionCast([value], [type]))

    def find(self, type: Type) -> Type | None:
        """The converted type, or None if there is none."""
        if type not in self._converted:
            self._converted[type] = self.convert_type(type)
        return self._converted[type]

    def __call__(self, type: Type) -> Type:
        """The converted type. The error for a type that has none is located by the driver."""
        converted = self._converted.get(type) or self.find(type)
        if converted is None:
            raise Error(f"the type {type} is not supported by this conversion")
        return converted
