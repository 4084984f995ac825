"""What can be said about tensors before any decision is made: their definitions, and which of their uses are reads.

The *definitions* of a tensor are the values that give it its contents. They are found by walking back through the ops
that alias without writing, as reaching definitions are:

    %e = tensor.empty()                         %e has no definition. Its contents are undefined, so that no write can
    %t = linalg.fill ins(%x) outs(%e)           harm a read of it. %t is its own definition, since its op writes.
    %s = tensor.extract_slice %t[0] [2] [1]     The definition of %s is %t.
    %r = arith.select %c, %t, %argument         %r has two: %t, and the block argument.

Of several definitions only the earliest is kept, here the block argument. A write that comes after a later one comes
after that one too, so no conflict is lost.

A use is a *read* if its op needs the old contents. The fill above does not read %e, since it overwrites all of it, but
`tensor.insert` and `linalg.matmul` read their destinations, and `return` and `scf.yield` read their operands.
`tensor.dim` reads nothing. An op that only makes a view, such as the slice above, is a read if the view is read.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from pyopt.analysis.graphs import closure
from pyopt.bufferize.one_shot.analysis.containment import Containment
from pyopt.bufferize.one_shot.analysis.execution_order import ExecutionOrder
from pyopt.bufferize.one_shot.analysis.footprints import Footprints
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import Access, Model, is_tensor, tensors, value_at
from pyopt.ir import CallLike, Dominance, Op, RegionBranch, Use, Value
from pyopt.ir.traits import ParallelLoop

_NEVER = 1 << 62


class _Lineage(NamedTuple):
    """What is found by walking back from a value through aliases, up to the ops that write."""

    definitions: tuple[Value, ...]
    """The earliest definition, or several if one op or block makes them. Empty if the contents are undefined."""
    earliest: int
    latest: int
    origin: int
    """As `earliest`, but counting buffers with undefined contents too."""


class Facts:
    def __init__(self, root: Op, context: Context) -> None:
        self.context = context
        self.order = ExecutionOrder(root, context)
        self.accesses: dict[Use, Access] = {}
        self.sources: dict[Value, list[Use]] = {}
        """For each value, the operands whose buffer it may alias."""
        self.tensor_ops: list[Op] = []
        """The ops that use or define tensors, inner and earlier ones first."""
        self._lineages: dict[Value, _Lineage] = {}
        self._dominance = Dominance()
        for op in self.order.post_order:
            self._describe(op)
        self._read = self._find_read_values()
        self.containment = Containment(context, self.order, self.accesses, self.sources)

    @cached_property
    def footprints(self) -> Footprints:
        return Footprints(self.tensor_ops, self.accesses, self.sources)

    def _describe(self, op: Op) -> None:
        model, results = self.context.model(op), tensors(op.results)
        has_tensors = bool(results)
        for index, operand in enumerate(op.operands):
            if is_tensor(operand):
                has_tensors, use = True, (op, index)
                access = self.accesses[use] = model.access(op, index, self.context) if model else _unknown_access(op)
                for alias in access.aliases:
                    self.sources.setdefault(alias, []).append(use)
        if has_tensors:
            self.tensor_ops.append(op)
        for result in results:
            self._lineages[result] = self._trace(op, model, result)

    def _trace(self, op: Op, model: Model | None, result: Value) -> _Lineage:
        here = self.order.start[op]
        itself = _Lineage((result,), here, here, here)
        sources = self.sources.get(result)
        if model is None or not sources:
            return itself if model is None or model.is_defined(op, result) else _Lineage((), _NEVER, -1, here)
        for source in sources:
            if self.accesses[source].writes or self._may_define(source, result):
                return itself
        parents = [self._lineage(value_at(source)) for source in sources]
        latest = max(parent.latest for parent in parents)
        if latest > here:  # written within the op's regions
            return itself
        earliest = min(parent.earliest for parent in parents)
        found = [value for parent in parents if parent.earliest == earliest for value in parent.definitions]
        return _Lineage(tuple(dict.fromkeys(found)), earliest, latest, min(parent.origin for parent in parents))

    def _may_define(self, source: Use, result: Value) -> bool:
        """Whether the op may return new contents instead of the operand or a known part of it, as a call may."""
        access = self.accesses[source]
        return result in access.overlaps and (access.reads is True or access.part is None)

    def _lineage(self, value: Value) -> _Lineage:
        if value not in self._lineages:  # a block argument
            here = self.order.start_of(value)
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
        """Returns the earliest values that may give this tensor its contents; none if those are undefined."""
        return self._lineage(value).definitions

    def is_read(self, value: Value) -> bool:
        """Whether anything needs the contents of the value, directly or through views."""
        return value in self._read

    def needs_contents(self, use: Use) -> bool:
        """Whether the operand is read, by its op or by way of the views that the op makes."""
        access = self.accesses[use]
        return access.reads is True or any(value in self._read for value in _read_through(access))

    def origin(self, value: Value) -> int:
        """Returns the earliest position from which the value's buffer may come, with no write in between."""
        return self._lineage(value).origin

    def is_allocated_since(self, value: Value, older: Value) -> bool:
        """Whether `value` surely has a buffer that is made anew after each definition of `older`."""
        allocation = self._allocations.get(value)
        return allocation is not None and self._dominance.is_available(older, allocation)

    @cached_property
    def _allocations(self) -> dict[Value, Op]:
        """Maps a value to the op that surely makes its buffer, unless that is a still newer copy."""
        found: dict[Value, Op] = {}
        for op in self.tensor_ops:
            model = self.context.model(op)
            if model is None or isinstance(op, CallLike | RegionBranch):
                continue
            for result in tensors(op.results):
                parents = [value_at(source) for source in self.sources.get(result, ())]
                if len(parents) == 1 and parents[0] in found:
                    found[result] = found[parents[0]]
                elif not parents and model.is_new(op, result):
                    found[result] = op
        return found

    def spoiled_output(self, write: Use) -> Value | None:
        """Returns the shared output of a parallel loop that the write would hit outside its own iteration's slice."""
        for output in self.definitions(value_at(write)):
            if output.op is None and ParallelLoop in output.block.region.op.traits:
                insertions = [use for use in output.uses if self.accesses[use].in_place]  # they have no choice
                if not any(self.containment.is_replaced(write, insertion) for insertion in insertions):
                    return output
        return None


def _read_through(access: Access) -> tuple[Value, ...]:
    """Returns the values whose being read makes an operand read."""
    if isinstance(access.reads, Value):
        return (access.reads,)
    return () if access.writes else access.aliases


def _unknown_access(op: Op) -> Access:
    """An op with no model may read, write and alias anything."""
    arguments = [argument for region in op.regions if region.first for argument in region.first.arguments]
    return Access(reads=True, writes=True, overlaps=tensors([*op.results, *arguments]))
