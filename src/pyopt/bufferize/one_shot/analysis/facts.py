"""What can be said about tensors before any decision is made. Each fact is worked out once."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from pyopt.analysis.graphs import closure
from pyopt.bufferize.one_shot.analysis.footprints import Footprints
from pyopt.bufferize.one_shot.analysis.positions import Positions
from pyopt.bufferize.one_shot.analysis.timeline import Timeline
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import Access, is_tensor, tensors, value_at
from pyopt.ir import CallLike, Dominance, Op, RegionBranch, Use, Value
from pyopt.ir.traits import ParallelLoop

_NEVER = 1 << 62


class _Lineage(NamedTuple):
    """What is found by walking back from a value through aliases, up to the ops that write."""

    definitions: tuple[Value, ...]
    """Only the earliest, and none if the contents are undefined. A write that harms a later one harms these too."""
    earliest: int
    latest: int
    origin: int
    """As `earliest`, but counting buffers with undefined contents too."""


class Facts:
    def __init__(self, root: Op, context: Context) -> None:
        self.context = context
        self.timeline = Timeline(root, context)
        self.accesses: dict[Use, Access] = {}
        self.sources: dict[Value, list[Use]] = {}
        """For each value, the operands whose buffer it may alias."""
        self.tensor_ops: list[Op] = []
        """The ops that use or define tensors, inner and earlier ones first."""
        self._lineages: dict[Value, _Lineage] = {}
        self._dominance = Dominance()
        for op in self.timeline.post_order:
            self._describe(op)
        self._read = self._find_read_values()
        self.parts = Positions(context, self.timeline, self.accesses, self.sources)

    @cached_property
    def footprints(self) -> Footprints:
        return Footprints(self.tensor_ops, self.accesses, self.sources)

    def _describe(self, op: Op) -> None:
        indices = [index for index, operand in enumerate(op.operands) if is_tensor(operand)]
        results = tensors(op.results)
        if not indices and not results:
            return
        self.tensor_ops.append(op)
        model = self.context.model(op)
        for index in indices:
            access = model.access(op, index, self.context) if model else _unknown_access(op)
            self.accesses[op, index] = access
            for alias in access.aliases:
                self.sources.setdefault(alias, []).append((op, index))
        for result in results:
            self._lineages[result] = self._trace(op, result)

    def _trace(self, op: Op, result: Value) -> _Lineage:
        model, here = self.context.model(op), self.timeline.start[op]
        itself = _Lineage((result,), here, here, here)
        sources = self.sources.get(result)
        if model is None or not sources:
            return itself if model is None or model.is_defined(op, result) else _Lineage((), _NEVER, -1, here)
        if any(self.accesses[source].writes or self._may_define(source, result) for source in sources):
            return itself
        parents = [self._lineage(value_at(source)) for source in sources]
        latest = max(parent.latest for parent in parents)
        if latest > here:  # written within the op's regions
            return itself
        earliest = min(parent.earliest for parent in parents)
        found = [value for parent in parents if parent.earliest == earliest for value in parent.definitions]
        return _Lineage(tuple(dict.fromkeys(found)), earliest, latest, min(parent.origin for parent in parents))

    def _may_define(self, source: Use, result: Value) -> bool:
        """An op that need not return an operand, or a known part of it, may return new contents. A call is one such."""
        access = self.accesses[source]
        return result in access.overlaps and (access.reads is True or access.part is None)

    def _lineage(self, value: Value) -> _Lineage:
        if value not in self._lineages:  # a block argument
            here = self.timeline.begins(value)
            self._lineages[value] = _Lineage((value,), here, here, here)
        return self._lineages[value]

    def _find_read_values(self) -> dict[Value, None]:
        read: list[Value] = []
        feeders: dict[Value, list[Value]] = {}
        for use, access in self.accesses.items():
            if access.reads is True:
                read.append(value_at(use))
            else:
                for downstream in _read_through(access):
                    feeders.setdefault(downstream, []).append(value_at(use))
        return closure(read, lambda value: feeders.get(value, ()))

    def definitions(self, value: Value) -> tuple[Value, ...]:
        """The values whose op, or block, first gives this tensor its contents."""
        return self._lineage(value).definitions

    def is_read(self, value: Value) -> bool:
        """Whether anything needs the contents of the value, directly or through views."""
        return value in self._read

    def needs_contents(self, use: Use) -> bool:
        """Whether the operand is read, by its op or by way of the views that the op makes."""
        access = self.accesses[use]
        return access.reads is True or any(value in self._read for value in _read_through(access))

    def origin(self, value: Value) -> int:
        """The earliest position from which the value's buffer may come, with no write in between."""
        return self._lineage(value).origin

    def is_allocated_since(self, value: Value, older: Value) -> bool:
        """Whether `value` surely has a buffer that is made anew after each definition of `older`."""
        allocation = self._allocations.get(value)
        return allocation is not None and self._dominance.is_available(older, allocation)

    @cached_property
    def _allocations(self) -> dict[Value, Op]:
        """For the values whose buffer, unless it is a still newer copy, is surely made by one op: that op."""
        found: dict[Value, Op] = {}
        for op in self.tensor_ops:
            model = self.context.model(op)
            for result in tensors(op.results) if model and not isinstance(op, CallLike | RegionBranch) else ():
                parents = [value_at(source) for source in self.sources.get(result, ())]
                if len(parents) == 1 and parents[0] in found:
                    found[result] = found[parents[0]]
                elif model and not parents and model.is_new(op, result):
                    found[result] = op
        return found

    def spoiled_output(self, write: Use) -> Value | None:
        """A shared output of a parallel loop, if the operand is not within a part that the iteration replaces."""
        for output in self.definitions(value_at(write)):
            if output.op is None and ParallelLoop in output.block.region.op.traits:
                insertions = [use for use in output.uses if self.accesses[use].in_place]
                if not any(self.parts.is_replaced(write, insertion) for insertion in insertions):
                    return output
        return None


def _read_through(access: Access) -> tuple[Value, ...]:
    """The values whose being read makes this operand read."""
    if isinstance(access.reads, Value):
        return (access.reads,)
    return () if access.writes else access.aliases


def _unknown_access(op: Op) -> Access:
    arguments = [argument for region in op.regions if region.first for argument in region.first.arguments]
    return Access(reads=True, writes=True, overlaps=tensors([*op.results, *arguments]))
