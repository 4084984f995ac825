"""The greedy analysis: suppose an operand is in place, join the alias sets, and look for an obstacle."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Literal, NamedTuple

from pyopt.bufferize.one_shot.analysis.alias_sets import AliasSet, Read, Write
from pyopt.bufferize.one_shot.analysis.conflicts import clobbered_definition
from pyopt.bufferize.one_shot.analysis.facts import Facts
from pyopt.bufferize.one_shot.analysis.order import decision_order
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import value_at
from pyopt.ir import Op, Use, Value


class Obstacle(NamedTuple):
    """Why an operand cannot be in place. For a read-only buffer, `definition` is the value that may not be written."""

    cause: Literal["conflict", "read-only", "parallel", "copy-before-write"]
    write: Use
    definition: Value | None = None
    read: Use | None = None


class Analysis:
    """The decisions for the ops within `root`. With `copy_before_write`, no optional write is in place."""

    def __init__(self, root: Op, context: Context, copy_before_write: bool = False) -> None:
        self.root = root
        self.context = context
        self.copy_before_write = copy_before_write
        self.facts = Facts(root, context)
        self.obstacles: dict[Use, Obstacle] = {}
        """The operands that are out of place, in the order decided."""
        self.joins: list[tuple[Value, Value]] = []
        """Every alias that a decision made, with the value that it aliases."""
        self._sets: dict[Value, AliasSet] = {}
        self._representatives: dict[Value, Value] = {}
        self._decide_all()
        self._find_equivalences()

    def alias_set(self, value: Value) -> AliasSet:
        """The values that may overlap this one, and what is done with them."""
        return self._sets.get(value) or self._singleton(value)

    def are_equivalent(self, a: Value, b: Value) -> bool:
        """Whether the two are surely the same buffer."""
        return self.representative(a) is self.representative(b)

    def representative(self, value: Value) -> Value:
        """The first value that is surely the same buffer."""
        return self._representatives.get(value, value)

    def _decide_all(self) -> None:
        accesses = self.facts.accesses
        for a, b in self._shared_results():
            self.joins.append((b, a))
            self._join(list(dict.fromkeys(map(self.alias_set, (a, b)))))
        for use, access in accesses.items():
            if access.in_place:
                self._decide(use)
        for op in decision_order(self.facts):
            for index in range(len(op.operands)):
                found = accesses.get((op, index))
                if found is not None and not found.in_place and (found.writes or found.aliases or found.exposed_as):
                    self._decide((op, index))

    def _shared_results(self) -> Iterator[tuple[Value, Value]]:
        """Two aliases of one operand share its buffer, or else they share its copy."""
        for op in self.facts.tensor_ops:
            if len(op.results) > 1 and (model := self.context.model(op)):
                yield from model.shared_results(op, self.context)
                for index in range(len(op.operands)):
                    if access := self.facts.accesses.get((op, index)):
                        yield from pairwise(access.aliases)

    def _decide(self, use: Use) -> None:
        access, operand = self.facts.accesses[use], value_at(use)
        sets = list(dict.fromkeys(map(self.alias_set, (operand, *access.aliases))))
        if access.writes:
            sets.append(self._new_write(use))
        if access.exposed_as:
            sets.append(AliasSet(self.facts.timeline.start[use[0]]))
            sets[-1].reads.append(Read(use, (), [self.facts.timeline.exposure(access.exposed_as, use[0])]))
        optional_write = access.writes and not access.in_place
        obstacle = (self._rule_out(use) if optional_write else None) or self._find_obstacle(sets)
        if obstacle is None:
            self.joins += [(alias, operand) for alias in access.aliases]
            self._join(sets)
        else:
            self.obstacles[use] = obstacle

    def _rule_out(self, write: Use) -> Obstacle | None:
        """What keeps a write from being in place, whatever else is decided."""
        if self.copy_before_write:
            return Obstacle("copy-before-write", write)
        output = self.facts.spoiled_output(write)
        return Obstacle("read-only", write, output) if output else None

    def _find_obstacle(self, sets: list[AliasSet]) -> Obstacle | None:
        write = next((group.writes[0].use for group in reversed(sets) if group.writes), None)
        if write is None:
            return None
        for group in sets:
            if group.read_only is not None:
                return Obstacle("read-only", write, group.read_only)
        for inner in (group.parallel_write for group in sets if group.parallel_write):
            is_shared = any(group.origin < inner.position for group in sets)
            reader = next((group.any_read for group in sets if group.any_read), None)
            if is_shared and (reader or self.context.options.precise_analysis):  # MLIR lets unread writes race
                return Obstacle("parallel", inner.use, read=reader)
        for a, b in combinations(sets, 2):
            for read, hit in a.crossing_pairs(b):
                if not read.definitions:
                    return Obstacle("conflict", hit.use, None, read.use)
                if definition := clobbered_definition(self.facts, read.use, hit.use, read.definitions):
                    return Obstacle("conflict", hit.use, definition, read.use)
        return None

    def _singleton(self, value: Value) -> AliasSet:
        facts = self.facts
        group = self._sets[value] = AliasSet(facts.timeline.begins(value))
        group.values.append(value)
        group.read_only = None if self.context.is_writable(value) else value
        definitions = facts.definitions(value)
        for use in value.uses:
            if facts.needs_contents(use):
                group.any_read = use
                if definitions:
                    group.reads.append(Read(use, definitions, facts.timeline.windows(definitions[0], use[0])))
        return group

    def _new_write(self, use: Use) -> AliasSet:
        op, timeline, group = use[0], self.facts.timeline, AliasSet(self.facts.origin(value_at(use)))
        group.writes += [Write(use, position) for position in timeline.write_positions(op)]
        if self.facts.accesses[use].exclusive:
            group.reads.append(Read(use, (), [(timeline.start[op], timeline.end[op])]))
            group.any_read = use  # it may read back what it wrote
        if self.context.options.check_parallel_regions and (loop := timeline.parallel_start(op)) >= 0:
            group.parallel_write = Write(use, loop)
        return group

    def _join(self, sets: list[AliasSet]) -> None:
        largest = max(sets, key=lambda group: group.size)
        for group in sets:
            if group is not largest:
                largest.absorb(group)
                self._sets.update(dict.fromkeys(group.values, largest))

    def _find_equivalences(self) -> None:
        for op in self.facts.tensor_ops:
            for result in op.results:
                sources = self.facts.sources.get(result, ())
                if sources and all(self._passes_whole(source, result) for source in sources):
                    candidates = {self.representative(value_at(source)) for source in sources}
                    if len(candidates) == 1:
                        self._representatives[result] = candidates.pop()

    def _passes_whole(self, source: Use, result: Value) -> bool:
        access = self.facts.accesses[source]
        carried = all(self.are_equivalent(a, b) for a, b in access.same_if)
        return source not in self.obstacles and result in access.same and carried
