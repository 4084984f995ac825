"""The greedy analysis: suppose that an operand is in place, join the alias sets, and look for an obstacle.

Operands are decided one at a time, and for good: first those that have no choice, such as what a region yields, and
then from the last op to the first, and within an op from left to right. An operand is out of place if the joined set
would have a write, and one of these:

conflict            The write comes between a definition and a read (`conflicts.py`). Or it comes while a loop or a call
                    works in the buffer, or while a memref that `to_buffer` gave for it is in use.
read-only           The set holds a constant, the result of an op with no model, or an argument that is not writable.
parallel            The write is within a parallel loop, whose iterations would share a buffer from outside it.
copy-before-write   An option says so.

This is right by induction. With every operand out of place nothing is ever overwritten, and each step keeps every set
free of conflicts. It is not optimal: of two decisions that exclude each other, the one that is made first wins. So the
op that copies is often not the op that writes:

    %s = tensor.extract_slice %t[0] [2] [1]     Decided second. In place, the insert would overwrite %t before it is
    %u = tensor.insert %x into %s[%i]           read. So the slice is copied, though it writes nothing.
    %y = tensor.extract %t[%j]                  The insert was decided first, when %s was not yet an alias of %t.

The same holds for a read-only buffer: if %t is a constant, the insert is in place, and the slice is copied.

The iterations of a parallel loop must not write to one buffer, even if it has no contents that matter:

    %e = tensor.empty()                         The fill is out of place, and so gets a buffer in each iteration. It
    scf.forall ... {                            would be in place if the `tensor.empty` were within the loop, or if it
      %u = linalg.fill ins(%x) outs(%e)         wrote to the slice of a shared output that the iteration inserts.

An operand that only reads, and has no alias, needs no decision: it is always in place.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, pairwise
from operator import attrgetter
from typing import Literal, NamedTuple

from pyopt.bufferize.one_shot.analysis.alias_sets import AliasSet, Read, Write
from pyopt.bufferize.one_shot.analysis.conflicts import clobbered_definition
from pyopt.bufferize.one_shot.analysis.equivalence import Equivalence
from pyopt.bufferize.one_shot.analysis.facts import Facts
from pyopt.bufferize.one_shot.analysis.heuristics import decision_order
from pyopt.bufferize.one_shot.analysis.windows import memref_window, read_windows, write_positions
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
        self._decide_all()
        self.equivalence = Equivalence(self.facts, self.obstacles)

    def alias_set(self, value: Value) -> AliasSet:
        """Returns the values that may overlap this one, and what is done with them."""
        return self._sets.get(value) or self._singleton(value)

    def _decide_all(self) -> None:
        accesses = self.facts.accesses
        for a, b in self._shared_results():
            self.joins.append((b, a))
            self._join(list(dict.fromkeys(map(self.alias_set, (a, b)))))
        for use, access in accesses.items():
            if access.in_place:  # it must be, so it goes before any operand that could give way
                self._decide(use)
        for op in decision_order(self.facts):
            for index in range(len(op.operands)):
                found = accesses.get((op, index))
                if found is not None and not found.in_place and (found.writes or found.aliases or found.exposed_as):
                    self._decide((op, index))

    def _shared_results(self) -> Iterator[tuple[Value, Value]]:
        """Yields the results that alias whatever is decided: two aliases of one operand share it, or its copy."""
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
            exposure = Read(use, (), [memref_window(self.facts.order, access.exposed_as, use[0])])
            sets.append(AliasSet(self.facts.order.start[use[0]], [], [exposure], []))
        optional_write = access.writes and not access.in_place  # `in_place` is a demand, not the decision
        obstacle = (self._rule_out(use) if optional_write else None) or self._find_obstacle(sets)
        if obstacle is None:
            self.joins += [(alias, operand) for alias in access.aliases]
            self._join(sets)
        else:
            self.obstacles[use] = obstacle

    def _rule_out(self, write: Use) -> Obstacle | None:
        """Returns what keeps a write from being in place, whatever else is decided."""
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
        for group in sets:
            if (inner := group.parallel_write) and any(other.origin < inner.position for other in sets):
                reader = next((other.any_read for other in sets if other.any_read), None)
                if reader or self.context.options.precise_analysis:  # MLIR lets unread writes race
                    return Obstacle("parallel", inner.use, read=reader)
        for a, b in combinations(sets, 2):
            for read, hit in a.crossing_pairs(b):
                if not read.definitions:
                    return Obstacle("conflict", hit.use, None, read.use)
                if definition := clobbered_definition(self.facts, read.use, hit.use, read.definitions):
                    return Obstacle("conflict", hit.use, definition, read.use)
        return None

    def _singleton(self, value: Value) -> AliasSet:
        """Makes the set in which a value starts, with the reads of that value."""
        facts, definitions = self.facts, self.facts.definitions(value)
        uses = list(filter(facts.needs_contents, value.uses))
        reads = []
        if definitions:
            reads = [Read(use, definitions, read_windows(facts.order, definitions[0], use[0])) for use in uses]
        group = self._sets[value] = AliasSet(facts.order.start_of(value), [value], reads, [])
        group.read_only = None if self.context.is_writable(value) else value
        group.any_read = uses[-1] if uses else None
        return group

    def _new_write(self, use: Use) -> AliasSet:
        """Makes a set with no values, which stands for the write that is being decided."""
        op, order, is_exclusive = use[0], self.facts.order, self.facts.accesses[use].exclusive
        reads = [Read(use, (), [(order.start[op], order.end[op])])] if is_exclusive else []
        writes = [Write(use, position) for position in write_positions(order, op)]
        group = AliasSet(self.facts.origin(value_at(use)), [], reads, writes)
        group.any_read = use if is_exclusive else None  # it may read back what it wrote
        if self.context.options.check_parallel_regions and (loop := order.parallel_start(op)) >= 0:
            group.parallel_write = Write(use, loop)
        return group

    def _join(self, sets: list[AliasSet]) -> None:
        largest = max(sets, key=attrgetter("size"))
        for group in sets:
            if group is not largest:
                largest.absorb(group)
                for value in group.values:
                    self._sets[value] = largest
