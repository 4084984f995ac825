"""The state of a random program being written: its lines, and the values in scope."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

T = TypeVar("T")

LONG, SHORT, SQUARE = TENSORS = ("tensor<8xi32>", "tensor<4xi32>", "tensor<2x2xi32>")
SCALAR, BOOL, INDEX = "i32", "i1", "index"
"""Every index is 0 or 1, and so in bounds everywhere."""

_MAX_DEPTH = 3


class NamedValue(NamedTuple):
    """A value. One that is not `defined` may only be overwritten."""

    name: str
    type: str
    defined: bool = True

    def __str__(self) -> str:
        return self.name


class Callee(NamedTuple):
    name: str
    inputs: Sequence[str]
    results: Sequence[str]


class Statement(NamedTuple):
    write: Callable[[Writer], None]
    nests: bool


STATEMENTS: list[Statement] = []


def statement(weight: int = 1, nests: bool = False) -> Callable[[Callable[[Writer], None]], Callable[[Writer], None]]:
    """Decorates a function that writes one kind of statement."""

    def register(write: Callable[[Writer], None]) -> Callable[[Writer], None]:
        STATEMENTS.extend([Statement(write, nests)] * weight)
        return write

    return register


class ProgramText:
    """The functions that have been written, callees first."""

    def __init__(self, choose: Callable[[int], int], size: int) -> None:
        self.choose = choose
        self.size = size
        self.callees: list[Callee] = []
        self.texts: list[str] = []
        self.helpers_begun = 0
        self.statements = STATEMENTS


class Writer:
    """Writes one function."""

    def __init__(self, program: ProgramText) -> None:
        self.program = program
        self.choose = program.choose
        self.scope: list[NamedValue] = []
        self.may_branch = False
        """Whether the current region may have several blocks."""
        self.in_parallel = False
        self._picked: set[NamedValue] = set()
        self._lines: list[str] = []
        self._depth = self._names = 0

    @property
    def text(self) -> str:
        return "\n".join([*self._lines, ""])

    def line(self, text: str) -> None:
        self._lines.append("  " * self._depth + text)

    def one_of(self, options: Sequence[T]) -> T:
        return options[self.choose(len(options))]

    def tensor_types(self, most: int) -> list[str]:
        return [self.one_of(TENSORS) for _ in range(1 + self.choose(most))]

    def label(self) -> str:
        self._names += 1
        return f"^b{self._names}"

    def fresh(self, type: str, defined: bool = True) -> NamedValue:
        """Makes a new name, not yet in scope."""
        self._names += 1
        return NamedValue(f"%v{self._names}", type, defined)

    def define(self, type: str, text: str, *, defined: bool = True, visible: bool = True) -> NamedValue:
        """Write `%name = text`. Later statements may pick the value if it is `visible`."""
        value = self.fresh(type, defined)
        self.line(f"{value} = {text}")
        if visible:
            self.scope.append(value)
        return value

    def pick(self, type: str, *, to_overwrite: bool = False) -> NamedValue:
        """Picks a value in scope; half of the time one of the latest, so that chains form."""
        options = [value for value in reversed(self.scope) if value.type == type and (value.defined or to_overwrite)]
        self._picked.add(value := self.one_of(options if self.choose(2) else options[:2]))
        return value

    def unused(self) -> list[NamedValue]:
        return [value for value in self.scope if value not in self._picked]

    def picks(self, types: Iterable[str]) -> list[NamedValue]:
        return [self.pick(type) for type in types]

    def passed_on(self, types: Iterable[str]) -> list[NamedValue]:
        """Picks operands for a terminator. The scalar is the running total, so that a wrong value shows in the end."""
        return [self._total if type == SCALAR else self.pick(type) for type in types]

    @property
    def _total(self) -> NamedValue:
        return next(value for value in reversed(self.scope) if value.type == SCALAR)

    def statements(self, most: int) -> None:
        """Write some, and add to the running total the scalars that they define and half of the unused tensors."""
        start, total = len(self.scope), self._total
        allowed = (kind for kind in self.program.statements if not kind.nests or self._depth < _MAX_DEPTH)
        options = sorted(allowed, key=lambda kind: kind.nests)
        for _ in range(1 + self.choose(most)):
            self.one_of(options).write(self)
        self.touch(self.scope[start:])
        for value in self.scope[start:]:
            if value.type == SCALAR:
                total = self.define(SCALAR, f"arith.addi {total}, {value} : i32")
            elif value.type in TENSORS and value.defined and value not in self._picked and self.choose(2):
                total = self._add_elements(total, value)

    def _add_elements(self, total: NamedValue, tensor: NamedValue) -> NamedValue:
        cell, dimensions = "tensor<i32>", "0, 1" if tensor.type == SQUARE else "0"
        start = self.define(cell, f"tensor.from_elements {total} : {cell}")
        operands = f"ins({typed([tensor])}) outs({typed([start])})"
        summed = self.define(cell, f"linalg.reduce {{ arith.addi }} {operands} dimensions = [{dimensions}]")
        return self.define(SCALAR, f"tensor.extract {summed}[] : {cell}")

    def touch(self, values: Iterable[NamedValue]) -> None:
        """Reads these tensors, within a parallel loop. Iterations may share one that nobody reads, and so race."""
        for value in values:
            if self.in_parallel and value.defined and value.type in TENSORS:
                position = "%c0, %c0" if value.type == SQUARE else "%c0"
                self.define(SCALAR, f"tensor.extract {value}[{position}] : {value.type}")

    @contextmanager
    def block(self, arguments: Iterable[NamedValue] = ()) -> Iterator[None]:
        """Opens a scope for the values defined within."""
        outer = self.scope
        self.scope = [*outer, *arguments]
        yield
        self.scope = outer

    @contextmanager
    def region(
        self, arguments: Iterable[NamedValue] = (), *, may_branch: bool = False, parallel: bool = False
    ) -> Iterator[None]:
        outer = self.may_branch, self.in_parallel
        self.may_branch, self.in_parallel = may_branch, parallel or self.in_parallel
        self._depth += 1
        with self.block(arguments):
            yield
        self._depth -= 1
        self.may_branch, self.in_parallel = outer


def names(values: Iterable[NamedValue]) -> str:
    return ", ".join(value.name for value in values)


def types(values: Iterable[NamedValue]) -> str:
    return ", ".join(value.type for value in values)


def typed(values: Sequence[NamedValue]) -> str:
    """Writes `%a, %b : i32, i1`."""
    return f"{names(values)} : {types(values)}"


def bindings(arguments: Sequence[NamedValue], inits: Sequence[NamedValue]) -> str:
    """Writes `%a = %x, %b = %y`."""
    return ", ".join(f"{argument} = {init}" for argument, init in zip(arguments, inits, strict=True))


def declared(values: Iterable[NamedValue]) -> str:
    """Writes `%a: i32, %b: i1`."""
    return ", ".join(f"{value}: {value.type}" for value in values)
