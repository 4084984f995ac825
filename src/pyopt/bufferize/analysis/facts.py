"""What can be said about tensors before any decision is made. Each fact is worked out once."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from pyopt.bufferize.analysis.footprints import Footprints
from pyopt.bufferize.analysis.timeline import Timeline, Window
from pyopt.bufferize.context import Context
from pyopt.bufferize.interface import WHOLE, Access, is_tensor, tensors, value_at
from pyopt.bufferize.placement.flow import closure, memrefs
from pyopt.dialects import tensor
from pyopt.ir import Op, Use, Value
from pyopt.ir.dominance import ancestor_in
from pyopt.ir.traits import ParallelLoop, Terminator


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
        self._read: set[Value] = set()
        self._parts: dict[tuple[Value, Value, Hashable], bool] = {}
        for op in self.timeline.post_order:
            self._describe(op)
        self._find_read_values()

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
        """An op that reads an operand, and need not return it, may return new contents. A call is one such."""
        access = self.accesses[source]
        return access.reads is True and result in access.overlaps

    def _lineage(self, value: Value) -> _Lineage:
        if value not in self._lineages:  # a block argument
            here = self.timeline.position(value)
            self._lineages[value] = _Lineage((value,), here, here, here)
        return self._lineages[value]

    def _find_read_values(self) -> None:
        pending: list[Value] = []
        feeders: dict[Value, list[Value]] = {}
        for use, access in self.accesses.items():
            if access.reads is True:
                pending.append(value_at(use))
            else:
                for downstream in _read_through(access):
                    feeders.setdefault(downstream, []).append(value_at(use))
        while pending:
            value = pending.pop()
            if value not in self._read:
                self._read.add(value)
                pending += feeders.get(value, ())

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

    def is_shared_among_iterations(self, write: Use) -> bool:
        """Whether the operand's buffer comes from outside the parallel loop that holds the op."""
        return self._lineage(value_at(write)).origin < self.timeline.parallel_start(write[0])

    def spoiled_output(self, write: Use) -> Value | None:
        """A shared output of a parallel loop, if the operand is not within a part that the iteration replaces."""
        for output in self.definitions(value_at(write)):
            if output.op is None and ParallelLoop in output.block.region.op.traits:
                insertions = [use for use in output.uses if self.accesses[use].in_place]
                if not any(self._replaces(insertion, write) for insertion in insertions):
                    return output
        return None

    def _replaces(self, insertion: Use, write: Use) -> bool:
        access, written, whole = self.accesses[insertion], value_at(write), value_at(insertion)
        if access.replaced_by is None:
            return False
        if written is whole:  # what has the size of the whole can replace only all of it
            return insertion[0].operands[access.replaced_by] in self.accesses[write].same
        return self.lies_in_part(written, whole, access.part)

    def exposure(self, memref: Value, op: Op) -> Window:
        """From just after the op that makes a memref, to the last use of it or of whatever is made from it."""
        timeline, block = self.timeline, op.block
        views = closure([memref], lambda value: [view for user, _ in value.uses for view in memrefs(user.results)])
        last = timeline.start[op]
        for user in (user for view in views for user, _ in view.uses):
            peer = ancestor_in(block.region, user)
            if peer is None or peer.block is not block or user.successors:
                return timeline.start[op] + 1, timeline.end[block.region.op]
            hands_on = Terminator in user.traits or tensors(user.results)
            last = max(last, timeline.end[block if hands_on else peer])
        return timeline.start[op] + 1, last

    def is_alias_in_step(self, value: Value, ancestor: Value) -> bool:
        """Whether `value` may be the buffer of `ancestor`, and is not on any other path a shifted view of it."""
        limit = self.timeline.position(ancestor)
        pending, seen = [value], {value}
        while pending:
            current = pending.pop()
            if current is ancestor:
                continue
            sources = self.sources.get(current, ()) if self.timeline.position(current) >= limit else ()
            in_step = [value_at(source) for source in sources if self._keeps_positions(source, current)]
            if len(in_step) < max(len(sources), 1) and current in self._partial:
                return False
            pending += [parent for parent in dict.fromkeys(in_step) if parent not in seen]
            seen.update(in_step)
        return ancestor in seen

    def _keeps_positions(self, source: Use, alias: Value) -> bool:
        access = self.accesses[source]
        whole = alias in access.same and all(a is b for a, b in access.same_if)
        return whole and (value_at(source).type is alias.type or isinstance(alias.op, tensor.Cast))

    @cached_property
    def _partial(self) -> dict[Value, None]:
        """The values that may be only a part of some buffer."""

        def aliases(value: Value) -> list[Value]:
            return [alias for use in value.uses if use in self.accesses for alias in self.accesses[use].aliases]

        return closure((part for access in self.accesses.values() for part in access.overlaps), aliases)

    def lies_in_part(self, value: Value, whole: Value, part: Hashable) -> bool:
        """Whether every path back from `value` through aliases reaches that part of `whole`, in the same order."""
        key = (value, whole, part)
        if key not in self._parts:
            self._parts[key] = self._all_paths_reach(value, whole, part)
        return self._parts[key]

    def _all_paths_reach(self, value: Value, whole: Value, part: Hashable) -> bool:
        limit = self.timeline.position(whole)
        pending, seen = [value], {value}
        while pending:
            current = pending.pop()
            sources = self.sources.get(current, []) if current.op and self.context.model(current.op) else []
            if current is whole and part == WHOLE and current.op is not None:
                continue
            if len(sources) == 1 and self._views(sources[0], whole, part):
                continue
            if not sources or self.timeline.position(current) < limit:
                return False
            if any(self.accesses[source].reorders for source in sources):
                return False
            parents = {value_at(source) for source in sources} - seen
            seen |= parents
            pending += parents
        return True

    def _views(self, use: Use, whole: Value, part: Hashable) -> bool:
        access = self.accesses[use]
        return value_at(use) is whole and access.part == part and not access.writes


_NEVER = 1 << 62


def _read_through(access: Access) -> tuple[Value, ...]:
    """The values whose being read makes this operand read."""
    if isinstance(access.reads, Value):
        return (access.reads,)
    return () if access.writes else access.aliases


def _unknown_access(op: Op) -> Access:
    arguments = [argument for region in op.regions if region.first for argument in region.first.arguments]
    return Access(reads=True, writes=True, overlaps=tensors([*op.results, *arguments]))
