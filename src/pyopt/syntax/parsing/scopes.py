"""What the names of values and blocks mean at each point of a file."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.ir import Block, Error, NoneType, Position, Region, Source, Type, Value
from pyopt.ir.diagnostics import did_you_mean
from pyopt.syntax.parsing.lexemes import Name

_NOT_YET_KNOWN = NoneType()
_MOST_SUGGESTIONS = 1000


class RegionScope:
    """A region being read."""

    __slots__ = ("awaited", "blocks", "region", "value_names")

    def __init__(self) -> None:
        self.region = Region()
        self.value_names: list[str] = []
        self.blocks: dict[str, Block] = {}
        self.awaited: dict[str, Name] = {}


class Scopes:
    """A use may come before its definition. It then gets a stand-in, which the definition replaces."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._values: dict[str, Value] = {}
        self._awaited: dict[str, tuple[Value, Name]] = {}
        self.stack = [RegionScope()]

    def enter_region(self) -> RegionScope:
        self.stack.append(RegionScope())
        return self.stack[-1]

    def leave_region(self) -> Region:
        scope = self.stack.pop()
        for name in scope.awaited.values():
            raise self._error(f"{name.text} is not a block of this region", name)
        for text in scope.value_names:
            del self._values[text]
        return scope.region

    def finish(self) -> Region:
        for text, (_, name) in self._awaited.items():
            raise self._error(
                f"{name.text} is not defined here{did_you_mean(text, list(self._values)[-_MOST_SUGGESTIONS:])}", name
            )
        return self.leave_region()

    @property
    def has_forward_uses(self) -> bool:
        return bool(self._awaited)

    def lookup(self, names: Iterable[str]) -> list[Value | None]:
        """What each name stands for here, if anything."""
        return list(map(self._values.get, names))

    def use(self, name: Name, type: Type | None = None) -> Value:
        value = self._values.get(name.text) or self._use_unusual(name, type)
        if value.type is not type and type is not None:
            error = self._error(f"{name.text} is used as {type}, but its type is {value.type}", name)
            raise error.note("defined here", value.location) if value.name else error
        return value

    def _use_unusual(self, name: Name, type: Type | None) -> Value:
        text = name.text.removesuffix("#0")
        if text in self._values:
            return self._values[text]
        if (group := text.partition("#")[0]) in self._values:
            raise self._error(f"{group} has no result {text[len(group) :]}", name)
        stand_in = self._awaited.setdefault(text, (Value(_NOT_YET_KNOWN, None, 0), name))[0]
        if stand_in.type is _NOT_YET_KNOWN and type is not None:
            stand_in.type = type
        return stand_in

    def define(self, name: Name, value: Value, number: int = 0) -> None:
        """`number` is the value's place in a group such as `%0:3`."""
        text = f"{name.text}#{number}" if number else name.text
        if "#" in name.text:
            raise self._error(f"{name.text} picks one of several results, so it cannot be defined", name)
        if (earlier := self._values.setdefault(text, value)) is not value:
            raise self._error(f"{name.text} is already defined", name).note("first defined here", earlier.location)
        value.name = text
        self.stack[-1].value_names.append(text)
        if text in self._awaited:
            stand_in, use = self._awaited.pop(text)
            if stand_in.type not in (value.type, _NOT_YET_KNOWN):
                error = self._error(f"{text} has type {value.type}, but was used as {stand_in.type}", name)
                raise error.note("used here", Position(self._source, use.offset))
            stand_in.replace_uses(value)

    def check_unused(self, names: Iterable[Name]) -> None:
        """The arguments that an op names cannot be what an earlier use is waiting for."""
        for name in names:
            if name.text in self._awaited:
                use = Position(self._source, self._awaited[name.text][1].offset)
                raise self._error(f"{name.text} is used before this region, which defines it", name).note(
                    "used here", use
                )

    def use_block(self, name: Name) -> Block:
        scope = self.stack[-1]
        if name.text not in scope.blocks:
            scope.blocks[name.text], scope.awaited[name.text] = Block(), name
        return scope.blocks[name.text]

    def define_block(self, name: Name) -> Block:
        block, scope = self.use_block(name), self.stack[-1]
        if scope.awaited.pop(name.text, None) is None:
            raise self._error(f"{name.text} is already defined", name)
        scope.region.insert(block)
        return block

    def _error(self, message: str, name: Name) -> Error:
        return Error(message, Position(self._source, name.offset))
