"""Attributes and types that a dialect defines."""

from __future__ import annotations

from typing import Any, ClassVar, Protocol

from pyopt.ir.builtin.base import Attribute, Spell, Type
from pyopt.ir.late import is_built_in, resolve


class AttributeSyntax(Protocol):
    """How to read what follows `#dialect.name` or `!dialect.name`."""

    @property
    def rule(self) -> str: ...

    def parse(self, *children: Any) -> Attribute: ...


ATTRIBUTE_SYNTAX: dict[str, AttributeSyntax] = {}
"""By mnemonic, such as `#gpu.address_space` or `!llvm.ptr`."""


class DialectAttribute(Attribute):
    """Subclass with `mnemonic="#dialect.name"`, fields, a `rule` for the text after the mnemonic, and `print`.

    If that text does not open with `<`, the attribute is written `#dialect<name text>`.
    """

    mnemonic: ClassVar[str]
    rule: ClassVar[str] = ""

    def __init_subclass__(cls, mnemonic: str = "") -> None:
        super().__init_subclass__()
        if mnemonic:
            cls.mnemonic = mnemonic
            if not is_built_in(cls):
                resolve("pyopt.syntax.formats.plugin_checks:check_attribute_class")(cls)
            ATTRIBUTE_SYNTAX[mnemonic] = cls

    @classmethod
    def parse(cls, *children: Any) -> Attribute:
        """Build from what the rule matched; by default, one child for each field."""
        return cls(*children)

    def print(self, spell: Spell) -> str:
        """The text after the mnemonic."""
        return ""


class DialectType(DialectAttribute, Type):
    """As `DialectAttribute`, with `mnemonic="!dialect.name"`."""

    def storage_type(self) -> Type | None:
        """The builtin type of the numbers that evaluators hold for values, and that a lowering gives them.

        With one, a function that takes or returns this type can be run, and checked on generated arguments.
        """
        return None

    def normalize(self, numbers: Any) -> Any:
        """Makes valid values of an array of any numbers of the storage type, as `numbers % 17` does for residues."""
        return numbers


class EnumAttr(Attribute):
    """A case of a dialect's enumeration. `text` follows the mnemonic: `<parallel>`, or `<nnan,ninf>` for flags."""

    mnemonic: str
    text: str
