"""Kinds of property. A kind ties together an attribute, the plain Python value for it, and its custom syntax."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, Generic, TypeVar

from pyopt.ir.builtin.affine import AffineMap
from pyopt.ir.builtin.attributes import (
    ArrayAttr,
    DenseArrayAttr,
    IntegerAttr,
    OpaqueAttr,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    wrap_integer,
)
from pyopt.ir.builtin.base import Attribute, Spell
from pyopt.ir.builtin.dialect_attributes import ATTRIBUTE_SYNTAX, EnumAttr
from pyopt.ir.builtin.types import I1, I64, IndexType, IntegerType
from pyopt.ir.diagnostics import Error

__all__ = [
    "AFFINE_MAP", "ArrayOf", "Attr", "Boolean", "Enum", "Flags", "Integer", "IntegerArray", "IntegerEnum", "Kind",
    "String", "SymbolName", "SymbolUse", "Unit", "Verbatim",
]  # fmt: skip

T = TypeVar("T")
A = TypeVar("A", bound=Attribute)


class Kind(Generic[T]):
    """`rule` is a Lark expansion; the defaults suit a property written as any other attribute is."""

    description = "an attribute"
    rule = "ATTRIBUTE"

    def accepts(self, attribute: Attribute) -> bool:
        return True

    def encode(self, value: T) -> Attribute:
        raise TypeError(f"expected {self.description}, got {value!r}")

    def decode(self, attribute: Any) -> T:
        return attribute  # type: ignore[no-any-return]

    def to_attribute(self, value: T | Attribute) -> Attribute:
        return value if isinstance(value, Attribute) else self.encode(value)

    def parse(self, *children: Any) -> Attribute:
        return self.to_attribute(*children)

    def print(self, attribute: Any, spell: Spell) -> str:
        return spell(attribute)


class Attr(Kind[A]):
    """An attribute of a given class, which is its own Python value. Use `rule="TYPE"` for a type."""

    def __init__(self, description: str, *classes: type[A], rule: str = "ATTRIBUTE") -> None:
        self.description, self._classes, self.rule = description, classes, rule

    def accepts(self, attribute: Attribute) -> bool:
        return isinstance(attribute, self._classes)


class Integer(Kind[int]):
    """An integer of a fixed type, written without the type. `where` narrows it, and `words` say how."""

    rule = "integer"

    def __init__(
        self, type: IntegerType | IndexType = I64, words: str = "", where: Callable[[int], object] = lambda _: True
    ) -> None:
        self._type, self._words, self._where = type, words, where

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"an integer of type {self._type} {self._words}".rstrip()

    def accepts(self, attribute: Attribute) -> bool:
        return (
            isinstance(attribute, IntegerAttr) and attribute.type is self._type and bool(self._where(attribute.value))
        )

    def encode(self, value: int) -> Attribute:
        return IntegerAttr(_fitting(value, self._type), self._type)

    def decode(self, attribute: IntegerAttr) -> int:
        return attribute.value

    def print(self, attribute: IntegerAttr, spell: Spell) -> str:
        return str(attribute.value)


class Boolean(Kind[bool]):
    description = "true or false"

    def accepts(self, attribute: Attribute) -> bool:
        return isinstance(attribute, IntegerAttr) and attribute.type is I1

    def encode(self, value: bool) -> Attribute:
        return IntegerAttr(value, I1)

    def decode(self, attribute: IntegerAttr) -> bool:
        return bool(attribute.value)


class Unit(Kind[bool]):
    """Present or absent. As the anchor of an optional group it has no text of its own."""

    description = "a unit attribute"
    rule = ""

    def accepts(self, attribute: Attribute) -> bool:
        return isinstance(attribute, UnitAttr)

    def encode(self, value: bool = True) -> Attribute:
        return UnitAttr()

    def decode(self, attribute: UnitAttr) -> bool:
        return True

    def parse(self, *children: Any) -> Attribute:
        return UnitAttr()


class String(Kind[str]):
    description = "a string"
    rule = "STRING"

    def accepts(self, attribute: Attribute) -> bool:
        return isinstance(attribute, StringAttr)

    def encode(self, value: str) -> Attribute:
        return StringAttr(value)

    def decode(self, attribute: StringAttr) -> str:
        return attribute.value


class SymbolName(String):
    """The name that an op defines, written `@name`."""

    rule = "SYMBOL"

    def print(self, attribute: StringAttr, spell: Spell) -> str:
        return spell(SymbolRefAttr(attribute.value))


class SymbolUse(Kind[str]):
    """A reference to a symbol of the nearest table, written `@name`."""

    description = "a symbol reference with no nesting"
    rule = "SYMBOL"

    def accepts(self, attribute: Attribute) -> bool:
        return isinstance(attribute, SymbolRefAttr) and not attribute.nested

    def encode(self, value: str) -> Attribute:
        return SymbolRefAttr(value)

    def decode(self, attribute: SymbolRefAttr) -> str:
        return attribute.root


class IntegerArray(Kind[tuple[int, ...]]):
    """`array<i64: 1, 2>`, written `[1, 2]`."""

    rule = "integer_list"

    def __init__(self, element: IntegerType = I64) -> None:
        self._element = element
        self.description = f"an array<i{element.width}>"

    def accepts(self, attribute: Attribute) -> bool:
        return isinstance(attribute, DenseArrayAttr) and attribute.element is self._element

    def encode(self, value: Iterable[int]) -> Attribute:
        return DenseArrayAttr(self._element, tuple(_fitting(number, self._element) for number in value))

    def decode(self, attribute: DenseArrayAttr) -> tuple[int, ...]:
        return attribute.values

    def print(self, attribute: DenseArrayAttr, spell: Spell) -> str:
        return str(list(attribute.values))


class ArrayOf(Kind[tuple[T, ...]]):
    """`[a, b]`, where every element is of one kind."""

    def __init__(self, element: Kind[T]) -> None:
        self._element = element
        self._decoded = cache(lambda array: tuple(map(element.decode, array.elements)))

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"an array in which each element is {self._element.description}"

    def accepts(self, attribute: Attribute) -> bool:
        return isinstance(attribute, ArrayAttr) and all(map(self._element.accepts, attribute.elements))

    def encode(self, value: Iterable[T]) -> Attribute:
        return ArrayAttr(tuple(map(self._element.to_attribute, value)))

    def decode(self, attribute: ArrayAttr) -> tuple[T, ...]:
        return self._decoded(attribute)


class _Cases(Kind[str]):
    """One word out of several, each stored as its own attribute."""

    def __init__(self, cases: Mapping[str, Attribute]) -> None:
        self.cases = cases
        self._words = {attribute: word for word, attribute in cases.items()}
        self.description = f"one of {', '.join(cases)}"
        self.rule = f"!{one_of(cases)}"

    def accepts(self, attribute: Attribute) -> bool:
        return attribute in self._words

    def encode(self, value: str) -> Attribute:
        if value not in self.cases:
            raise Error(f"'{value}' is not {self.description}")
        return self.cases[value]

    def decode(self, attribute: Attribute) -> str:
        return self._words[attribute]

    def print(self, attribute: Attribute, spell: Spell) -> str:
        return self._words[attribute]


class IntegerEnum(_Cases):
    """A word in custom syntax, and its number in generic form. Words in a string are numbered from 0."""

    def __init__(self, cases: str | Mapping[str, int], type: IntegerType = I64) -> None:
        numbers = {word: i for i, word in enumerate(cases.split())} if isinstance(cases, str) else cases
        super().__init__({word: IntegerAttr(number, type) for word, number in numbers.items()})


class Enum(_Cases):
    """Defines the attribute `#dialect.name<word>`, written `<word>`; if `bare`, `#dialect<name word>` and `word`."""

    def __init__(self, mnemonic: str, cases: str, bare: bool = False) -> None:
        self._form = "{}" if bare else "<{}>"
        super().__init__({word: EnumAttr(mnemonic, self._form.format(word)) for word in cases.split()})
        self.description = f"{mnemonic} with {self.description}"
        if not bare:
            self.rule = f'!"<" ({one_of(self.cases)}) ">"'
        ATTRIBUTE_SYNTAX[mnemonic] = self

    def parse(self, *children: str) -> Attribute:
        return self.encode(children[len(children) // 2])

    def print(self, attribute: Attribute, spell: Spell) -> str:
        return self._form.format(self.decode(attribute))


class Flags(Kind[frozenset[str]]):
    """Defines the attribute `#dialect.name<a, b>`, written `<a, b>`. `everything` is a word that stands for all."""

    def __init__(self, mnemonic: str, flags: str, everything: str = "", separator: str = ", ") -> None:
        self._mnemonic, self._flags, self._everything, self._separator = mnemonic, flags.split(), everything, separator
        self.description = f"a {mnemonic} attribute"
        word = one_of(["none", *self._flags, *everything.split()])
        self.rule = f'!"<" ({word}) ("," ({word}))* ">"'
        ATTRIBUTE_SYNTAX[mnemonic] = self

    def accepts(self, attribute: Attribute) -> bool:
        return isinstance(attribute, EnumAttr) and attribute.mnemonic == self._mnemonic

    def encode(self, value: Iterable[str]) -> Attribute:
        given = set(value)
        if unknown := given - {"none", self._everything, *self._flags}:
            raise Error(f"'{min(unknown)}' is not a flag of {self._mnemonic}")
        chosen = [flag for flag in self._flags if flag in given or self._everything in given]
        text = self._everything if self._everything and chosen == self._flags else self._separator.join(chosen)
        return EnumAttr(self._mnemonic, f"<{text or 'none'}>")

    def decode(self, attribute: EnumAttr) -> frozenset[str]:
        words = attribute.text[1:-1].split(self._separator)
        return frozenset(flag for flag in self._flags if flag in words or self._everything in words)

    def parse(self, *children: str) -> Attribute:
        return self.encode(children[1::2])

    def print(self, attribute: EnumAttr, spell: Spell) -> str:
        return attribute.text


class Verbatim(Kind[str]):
    """Defines the attribute `#dialect.name<...>`, written `<...>`, whose text is kept as it is."""

    rule = "BRACKETED"

    def __init__(self, mnemonic: str) -> None:
        self._name = mnemonic.removeprefix("#")
        self.description = f"a {mnemonic} attribute"
        ATTRIBUTE_SYNTAX[mnemonic] = self

    def accepts(self, attribute: Attribute) -> bool:
        return isinstance(attribute, OpaqueAttr) and attribute.text.startswith(f"{self._name}<")

    def encode(self, value: str) -> Attribute:
        return OpaqueAttr(self._name + value)

    def decode(self, attribute: OpaqueAttr) -> str:
        return attribute.text.removeprefix(self._name)

    def print(self, attribute: OpaqueAttr, spell: Spell) -> str:
        return self.decode(attribute)


AFFINE_MAP = Attr("an affine map", AffineMap)


def one_of(words: Iterable[str]) -> str:
    """A Lark expansion for any one of the words."""
    return " | ".join(f'"{word}"' for word in words if word)


def _fitting(value: int, type: IntegerType | IndexType) -> int:
    if not -(1 << type.width - 1) <= value < 1 << type.width:
        raise Error(f"{value} does not fit in {type}")
    return wrap_integer(value, type)
