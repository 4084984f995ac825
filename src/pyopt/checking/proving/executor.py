"""Runs a program on terms. A scalar is a term, a tensor or a vector an array of terms, and a memref a `View`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from pyopt import ir
from pyopt.checking.proving.memory import Buffer, Memory, View
from pyopt.checking.proving.outcomes import FaultError, UnknownError
from pyopt.checking.proving.paths import SymbolicPath
from pyopt.checking.proving.terms import SMTTerm, sort_of
from pyopt.checking.subjects import may_be_written
from pyopt.ir import Block, MixedIndex, Op, Region, Value
from pyopt.runtime.numbers import OBJECT, Array

MEANINGS: ir.Registry[Callable[..., Any]] = ir.Registry("pyopt.checking.proving.ops")
"""For each op, a function `(executor, op, *operands)` that gives its one result, or else a list of all.

That of a branch gives the number of its successor.
"""
means = MEANINGS.register

_DEEPEST_CALL = 100
_STEPS_BETWEEN_CLOCKS = 1 << 12


class Event(NamedTuple):
    """Something that the outside sees as it happens: a call of an external function, or printing."""

    name: str
    values: Sequence[Array]


class Executor:
    def __init__(
        self, path: SymbolicPath, state: Mapping[str, Array], externals: Mapping[str, ir.FunctionLike]
    ) -> None:
        """`state` has the contents of the globals that may hold anything, and `externals` their first declarations."""
        self.path, self.terms, self.memory = path, path.terms, Memory(path.terms)
        self.symbols, self.state, self._externals = ir.SymbolTables(), state, externals
        self.globals: dict[str, View] = {}
        self.events: list[Event] = []
        self.values: dict[Value, Any] = {}
        self.stack: list[Buffer] = []
        self.point: Sequence[int] = ()
        """Where the innermost structured op is."""
        self.steps = 0
        self._calls: list[ir.FunctionLike] = []
        self._prepared: dict[Block, list[tuple[Op, Callable[..., Any], Sequence[Value], Sequence[Value]]]] = {}

    # Values.

    def __getitem__(self, value: Value) -> Any:
        return self.values[value]

    def all(self, values: Iterable[Value]) -> list[Any]:
        return [self.values[value] for value in values]

    def term(self, index: MixedIndex) -> SMTTerm:
        return self.terms.constant(index) if isinstance(index, int) else self.values[index]

    def numbers(self, indices: Iterable[MixedIndex], most: int | None = None) -> list[int]:
        """See `Path.number`."""
        return [each if isinstance(each, int) else self.path.number(self.values[each], most) for each in indices]

    def shape(self, type: ir.ShapedType, dynamic_sizes: Iterable[Value]) -> list[int]:
        given = iter(self.numbers(dynamic_sizes))
        return [next(given) if size is None else size for size in type.shape]

    def contents(self, value: Any) -> Array:
        """The elements of any value."""
        return self.memory.read(value) if isinstance(value, View) else np.asarray(value, OBJECT)

    def from_contents(self, elements: Array, type: ir.Type, kind: Any) -> Any:
        if isinstance(type, ir.MEMREF_TYPES):
            return self.memory.holding(type, elements, kind)
        return elements if isinstance(type, ir.ContainerType) else elements[()]

    # Control.

    def run_block(self, block: Block, arguments: Sequence[Any] = ()) -> list[Any]:
        """Runs all but the terminator, and returns the operands of that."""
        values = self.values
        values.update(zip(block.arguments, arguments, strict=False))
        ops = self._prepared.get(block) or self._prepare(block)
        self.steps += 1
        if not self.steps % _STEPS_BETWEEN_CLOCKS:
            self.path.solver.check_time()
        for op, meaning, operands, results in ops:
            try:
                found = meaning(self, op, *[values[operand] for operand in operands])
            except UnknownError as error:
                raise error.locate(op.location) from None
            if type(found) is list:
                values.update(zip(results, found, strict=False))
            elif results:
                values[results[0]] = found
        return [values[operand] for operand in block.terminator.operands]

    def _prepare(self, block: Block) -> list[tuple[Op, Callable[..., Any], Sequence[Value], Sequence[Value]]]:
        self._prepared[block] = [(op, _meaning_of(op), op.operands, op.results) for op in list(block)[:-1]]
        return self._prepared[block]

    def run_region(self, region: Region, arguments: Sequence[Any] = ()) -> list[Any]:
        block, trips = region.entry, Counter[Block]()
        while True:
            operands, end = self.run_block(block, arguments), block.terminator
            if not isinstance(end, ir.Branch):
                if end.name == "ub.unreachable":
                    raise FaultError
                return operands
            if len(end.successors) > 1 and operands[0].bits is None:
                self.path.count_trip(trips[block])
                trips[block] += 1
            successor = _meaning_of(end)(self, end, *operands)
            block, arguments = end.successors[successor], self.all(end.successor_operands(successor))

    @contextmanager
    def stack_scope(self) -> Iterator[None]:
        depth = len(self.stack)
        yield
        while len(self.stack) > depth:
            self.stack.pop().is_live = False

    def call(self, function: ir.FunctionLike, arguments: Sequence[Any]) -> list[Any]:
        if function.is_external:
            return self._call_external(function, arguments)
        if function.name != "func.func":
            raise UnknownError(f"a proof has no meaning for '{function.name}'", function.location)
        if len(self._calls) > _DEEPEST_CALL:
            raise UnknownError("calls are nested too deeply for a proof")
        if self.path.has_split:
            self.path.count_trip(self._calls.count(function))
        outer, self.values = self.values, {}
        self._calls.append(function)
        with self.stack_scope():
            results = self.run_region(function.regions[0], arguments)
        self._calls.pop()
        self.values = outer
        return results

    def _call_external(self, function: ir.FunctionLike, arguments: Sequence[Any]) -> list[Any]:
        """The calls must match, so what one gives and writes need depend only on how many came before."""
        self.events.append(Event(function.sym_name, list(map(self.contents, arguments))))
        number, declared = len(self.events), self._externals.get(function.sym_name)
        stated = zip(declared.signature.inputs, declared.argument_attributes(), strict=True) if declared else ()
        for at, (view, (type, attributes)) in enumerate(zip(arguments, stated, strict=False)):
            if may_be_written(type, attributes):
                self.memory.write(view, self.terms.symbols(("written", number, at), view.shape, view.sort))
        results = []
        for at, type in enumerate(function.signature.results):
            shape = type.shape if isinstance(type, ir.ShapedType) else [None] * isinstance(type, ir.ContainerType)
            if None in shape:
                raise UnknownError(f"a proof cannot tell the shape of what @{function.sym_name} returns")
            elements = self.terms.symbols(("returned", number, at), [size or 0 for size in shape], sort_of(type))
            results.append(self.from_contents(elements, type, "heap"))
        return results


def _meaning_of(op: Op) -> Callable[..., Any]:
    return MEANINGS.get(type(op)) or _unknown


def _unknown(_: Executor, op: Op, *__: Any) -> None:
    raise UnknownError(f"a proof has no meaning for '{op.name}'")
