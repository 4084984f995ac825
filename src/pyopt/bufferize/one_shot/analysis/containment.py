"""Where within one tensor's buffer another lies, if all the ops between them are in place.

The answer comes from walking back from a value through the operands that it aliases. Every path must agree:

    %s = tensor.extract_slice %t[0] [4] [1]     %s and %u lie in the part [0] [4] [1] of %t.
    %u = linalg.fill ins(%x) outs(%s)           %u is aligned with %s, but not with %t.
    %r = arith.select %c, %u, %other            %r does not lie in that part, since it may be %other.

If one of those ops ends up out of place, the value has a buffer of its own, and then it conflicts with nothing here.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property

from pyopt.analysis.graphs import closure
from pyopt.bufferize.one_shot.analysis.execution_order import ExecutionOrder
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import WHOLE, Access, value_at
from pyopt.ir import Use, Value


class Containment:
    def __init__(
        self,
        context: Context,
        order: ExecutionOrder,
        accesses: Mapping[Use, Access],
        sources: Mapping[Value, Sequence[Use]],
    ) -> None:
        self._context = context
        self._order = order
        self._accesses = accesses
        self._sources = sources
        self._answers: dict[tuple[Value, Hashable], dict[Value, bool]] = {}

    def is_aligned(self, value: Value, ancestor: Value) -> bool:
        """Whether `value` may be the buffer of `ancestor`, and is not on any other path a shifted view of it."""
        limit = self._order.start_of(ancestor)
        pending, seen = [value], {value}
        while pending:
            current = pending.pop()
            if current is ancestor:
                continue
            sources = self._sources.get(current, ()) if self._order.start_of(current) >= limit else ()
            aligned = [value_at(source) for source in sources if self._keeps_positions(source, current)]
            if len(aligned) < max(len(sources), 1) and current in self._partial:
                return False
            pending += [parent for parent in dict.fromkeys(aligned) if parent not in seen]
            seen.update(aligned)
        return ancestor in seen

    def lies_in(self, value: Value, whole: Value, part: Hashable) -> bool:
        """Whether every path back from `value` through aliases reaches that part of `whole`, in the same order."""
        answers = self._answers.setdefault((whole, part), {})
        pending = [value]
        while value not in answers:
            parents = self._step_back(pending[-1], whole, part)
            if waiting := [parent for parent in parents or () if parent not in answers]:
                pending += waiting
            else:
                answers[pending.pop()] = parents is not None and all(answers[parent] for parent in parents)
        return answers[value]

    def is_replaced(self, write: Use, insertion: Use) -> bool:
        """Whether all that `write` can touch is within the part that `insertion` replaces."""
        access, written, whole = self._accesses[insertion], value_at(write), value_at(insertion)
        if access.replaced_by is None:
            return False
        if written is whole:  # what has the size of the whole can replace only all of it
            return insertion[0].operands[access.replaced_by] in self._accesses[write].same
        return self.lies_in(written, whole, access.part)

    def _step_back(self, value: Value, whole: Value, part: Hashable) -> list[Value] | None:
        """Returns the earlier values that must lie in the part if `value` is to; None if it cannot."""
        if value.op is None:
            return None
        sources = self._sources.get(value, ()) if self._context.model(value.op) else ()
        if (value is whole and part == WHOLE) or (len(sources) == 1 and self._views(sources[0], whole, part)):
            return []
        order = self._order
        if not sources or order.start_of(value) < order.start_of(whole) or any(map(self._may_reorder, sources)):
            return None
        parents = [value_at(source) for source in sources]
        # Only in unreachable code can a value depend on a later one, and so on itself.
        return parents if all(order.position(parent) < order.position(value) for parent in parents) else None

    def _views(self, use: Use, whole: Value, part: Hashable) -> bool:
        access = self._accesses[use]
        return value_at(use) is whole and access.part == part and not access.writes

    def _may_reorder(self, use: Use) -> bool:
        access = self._accesses[use]
        return access.reorders or any(yielded in self._reordered for _, yielded in access.same_if)

    def _keeps_positions(self, source: Use, alias: Value) -> bool:
        access = self._accesses[source]
        whole = alias in access.same and all(a is b for a, b in access.same_if)
        return whole and (value_at(source).type is alias.type or access.casts)

    @cached_property
    def _partial(self) -> dict[Value, None]:
        """The values that may be only a part of some buffer."""
        return self._derived(part for access in self._accesses.values() for part in access.overlaps)

    @cached_property
    def _reordered(self) -> dict[Value, None]:
        """The values that may list the elements of some buffer in another order."""
        return self._derived(view for access in self._accesses.values() if access.reorders for view in access.aliases)

    def _derived(self, values: Iterable[Value]) -> dict[Value, None]:
        """Returns the values, their aliases, and the results of the loops that yield any of those."""
        onward: dict[Value, list[Value]] = {}
        for use, access in self._accesses.items():
            for value in (value_at(use), *(yielded for _, yielded in access.same_if)):
                onward.setdefault(value, []).extend(access.aliases)
        return closure(values, lambda value: onward.get(value, ()))
