"""What the dialects of the GPU vendors share."""

from __future__ import annotations

from typing import Any, ClassVar

from pyopt import ir
from pyopt.ir import Op, OptionalProperty, Result, kinds
from pyopt.ir.constraints import SignlessInteger
from pyopt.ir.traits import Pure


class DeviceTarget(ir.DialectAttribute):
    """What a `gpu.module` is compiled for. `settings` has those that differ from their `defaults`, in that order."""

    settings: tuple[tuple[str, ir.Attribute], ...] = ()
    defaults: ClassVar[dict[str, ir.Attribute]]
    rule = """["<" list{target_setting} ">"]
        target_setting: WORD "=" ATTRIBUTE
    """

    @classmethod
    def for_chip(cls, chip: str) -> ir.Attribute:
        return cls((("chip", ir.StringAttr(chip)),))

    @classmethod
    def parse(cls, *children: Any) -> ir.Attribute:
        return cls(tuple(children[0] or ()))

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        given = dict(fields[0])
        for key, value in given.items():
            if key not in cls.defaults:
                raise ir.Error(f"{cls.mnemonic} has no setting '{key}'; it has {', '.join(cls.defaults)}")
            if type(value) is not type(cls.defaults[key]):
                raise ir.Error(f"the setting '{key}' of {cls.mnemonic} cannot be {value}")
        return (tuple((key, given[key]) for key, usual in cls.defaults.items() if given.get(key, usual) != usual),)

    def text(self, key: str) -> str:
        """A setting that is a string, such as `chip`."""
        value = dict(self.settings).get(key, self.defaults[key])
        assert isinstance(value, ir.StringAttr)
        return value.value

    def print(self, spell: ir.Spell) -> str:
        texts = [f"{key} = {spell(it).removesuffix(' : i64')}" for key, it in self.settings]
        return f"<{', '.join(texts)}>" if texts else ""


def target_defaults(**texts: str) -> dict[str, ir.Attribute]:
    strings = {key: ir.StringAttr(text) for key, text in texts.items()}
    return {"O": ir.IntegerAttr(2), **strings, "flags": ir.DictionaryAttr(()), "link": ir.ArrayAttr(())}


class ConstantRange(ir.DialectAttribute, mnemonic="#llvm.constant_range"):
    """The integers of `type` from `lower` up to, but not including, `upper`."""

    type: ir.Type
    lower: int
    upper: int
    rule = '"<" TYPE "," integer "," integer ">"'

    def print(self, spell: ir.Spell) -> str:
        return f"<{spell(self.type)}, {self.lower}, {self.upper}>"


class Stripped(kinds.Attr[ir.DialectAttribute]):
    """An attribute of a dialect, which custom syntax writes without its mnemonic."""

    def __init__(self, attribute: type[ir.DialectAttribute]) -> None:
        super().__init__(attribute.mnemonic, attribute, rule=attribute.rule)
        self._attribute = attribute

    def parse(self, *children: Any) -> ir.Attribute:
        return self._attribute.parse(*children)

    def print(self, attribute: ir.DialectAttribute, spell: ir.Spell) -> str:
        return attribute.print(spell)


class Register(Op, traits=[Pure]):
    """Reads an id or a size that the hardware keeps for each thread."""

    range = OptionalProperty(Stripped(ConstantRange))
    result = Result(SignlessInteger)
    format = "(`range` $range^)? attr-dict `:` type($result)"
