"""Which memrefs of a function share an allocation, surely or possibly.

The answer is a graph, as large as the function, that leads from each memref to those it may have been derived from.
Ask it about many values at once, with `upstream` and `downstream`: each call is one walk.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from pyopt.analysis.flow import Passage, memrefs, passages
from pyopt.analysis.graphs import closure, first_to_reach
from pyopt.analysis.numbering import Numbering
from pyopt.dialects import affine, arith, bufferization, builtin, memref
from pyopt.ir import CallLike, Effect, FunctionLike, Op, RegionBranch, Value, ViewLike, element_of

HEAP_ALLOCATIONS = (memref.Alloc, memref.Realloc, bufferization.Clone)
"""The ops whose result `memref.dealloc` can free."""


class CallSummary(NamedTuple):
    """Where the memrefs that a call returns come from."""

    fresh: frozenset[int]
    """The results that are a new heap allocation, which no other result shares."""
    arguments: Sequence[int]
    """The arguments whose allocation the other results may share."""


class AliasAnalysis:
    """A call for which `summarize` gives None may return any buffer."""

    def __init__(self, function: FunctionLike, summarize: Callable[[CallLike], CallSummary | None]) -> None:
        self.function = function
        self.order = Numbering(function)
        self.passages: list[Passage] = []
        self.inputs: dict[Value, Sequence[Value]] = {}
        """Every memref, in the order of definition, with those whose allocation it may share by its definition."""
        self.fresh: dict[Value, None] = {}
        """The memrefs that are a new heap allocation each time that they are defined."""
        self.merges: dict[Value, list[Value]] = {}
        """The views, selections and targets of control flow: they surely share the allocation of one input."""
        self._summarize = summarize
        self._bases: dict[Value, Value] = {}
        for op in self.order.ops:
            if op.regions or op.successors:
                self._add_control(op)
            for result in memrefs(op.results):
                self._add_result(op, result)
        self.inputs = {value: self.inputs[value] for value in sorted(self.inputs, key=self.order.position)}
        self._find_bases()

    def base(self, value: Value) -> Value:
        """The earliest value in scope that surely has the same allocation."""
        return self._bases.get(value, value)

    @cached_property
    def leaves(self) -> list[Value]:
        """The memrefs that may bring an allocation of their own into the function."""
        return [value for value in self.inputs if value not in self.merges]

    @property
    def returns(self) -> list[Op]:
        return [block.terminator for block in self.function.regions[0] if not block.successors]

    def family(self, value: Value) -> Value:
        """A value that stands for a class. Values of different classes never share an allocation."""
        return self._families[value]

    def may_alias(self, a: Value, b: Value) -> bool:
        """For two values that are in scope at one place. A new allocation is not that of any earlier value."""
        earlier, later = sorted((self.base(a), self.base(b)), key=self.order.position)
        return earlier is later or (later not in self.fresh and self.family(a) is self.family(b))

    def upstream(self, values: Iterable[Value]) -> dict[Value, None]:
        """The values, and all that they may be derived from."""
        return closure(values, self.inputs.__getitem__)

    def downstream(self, values: Iterable[Value]) -> dict[Value, None]:
        """The values, and all that may be derived from them."""
        return closure(values, self.outputs.__getitem__)

    @cached_property
    def outputs(self) -> dict[Value, list[Value]]:
        """The inverse of `inputs`."""
        outputs: dict[Value, list[Value]] = {value: [] for value in self.inputs}
        for value, inputs in self.inputs.items():
            for source in inputs:
                outputs[source].append(value)
        return outputs

    @cached_property
    def _families(self) -> dict[Value, Value]:
        """The connected parts of the graph. All that the function did not allocate may be one buffer."""
        outside = [value for value in self.leaves if value not in self.fresh]

        def relatives(value: Value) -> list[Value]:
            return [*self.inputs[value], *self.outputs[value], *(outside if outside[:1] == [value] else ())]

        return first_to_reach([*outside, *self.inputs], relatives)

    def _add_control(self, op: Op) -> None:
        found = passages(op)
        self.passages += found
        for passage in found:
            for targets in passage.targets:
                for value, target in zip(passage.values, targets, strict=True):
                    if memrefs([target]):
                        self.inputs[target] = self.merges.setdefault(target, [])
                        self.merges[target].append(value)
        given = memrefs(op.operands)
        for block in (block for region in op.regions for block in region):
            for argument in memrefs(block.arguments):
                self.inputs.setdefault(argument, given)

    def _add_result(self, op: Op, result: Value) -> None:
        if isinstance(op, ViewLike):
            self.inputs[result] = self.merges[result] = [op.operands[0]]
        elif isinstance(op, arith.Select):
            self.inputs[result] = self.merges[result] = [op.true_value, op.false_value]
        elif isinstance(op, HEAP_ALLOCATIONS):
            self.inputs[result], self.fresh[result] = (), None
        elif isinstance(op, RegionBranch):
            self.inputs.setdefault(result, ())
        elif result in self.inputs:
            return
        elif not isinstance(op, CallLike) or (summary := self._summarize(op)) is None:
            self._add_ring(memrefs(op.results), _possible_sources(op))
        elif result.index in summary.fresh:
            self.inputs[result], self.fresh[result] = (), None
        else:
            others = [other for other in memrefs(op.results) if other.index not in summary.fresh]
            self._add_ring(others, memrefs(op.call_arguments[index] for index in summary.arguments))

    def _add_ring(self, results: list[Value], sources: list[Value]) -> None:
        """One result stands for what all may be, and the ring of results for their sharing with each other."""
        self.inputs.update(zip(results, ([other] for other in results[1:]), strict=False))
        self.inputs[results[-1]] = [*sources, *(results[:1] if len(results) > 1 else ())]

    def _find_bases(self) -> None:
        """Assumes that no loop changes what it carries, and withdraws that for each value that proves it wrong."""
        position, bases = self.order.position, self._bases
        candidates = [value for value in self.inputs if value in self.merges]
        while True:
            bases.clear()
            for value in candidates:
                here = position(value)
                earlier = {self.base(source) for source in self.merges[value] if position(source) < here}
                if len(earlier) == 1 and position(base := earlier.pop()) < self.horizon(value):
                    bases[value] = base
            wrong = {v for v, base in bases.items() if any(self.base(source) is not base for source in self.merges[v])}
            if not wrong:
                return
            candidates = [value for value in candidates if value not in wrong]

    def horizon(self, value: Value) -> int:
        """What is defined before this position, and flows into the value, is in scope wherever the value is."""
        block = value.block
        return self.order.start[value.op or (block if block.previous else block.region.op)]


def _possible_sources(op: Op) -> list[Value]:
    """The memrefs that an op of unknown meaning might hand back."""
    if (Effect.ALLOCATE, op.results[0]) in op.effects() and not isinstance(op, bufferization.ToBuffer):
        return []
    given = list(op.operands)
    given += [value for region in op.regions for block in region if block.last for value in block.last.operands]
    for value in op.operands:
        if isinstance(value.op, bufferization.ToTensor | builtin.UnrealizedConversionCast):
            given += value.op.operands
    # What is loaded from a memref of memrefs is no view of it.
    return [value for value in memrefs(given) if (element_of(value.type),) != tuple(op.result_types)]


def stored_memref(op: Op) -> Value | None:
    """The memref that `op` puts into a memref of memrefs, if it does."""
    return next(iter(memrefs([op.value])), None) if isinstance(op, memref.Store | affine.Store) else None
