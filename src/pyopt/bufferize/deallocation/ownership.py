"""Works out which value owns each allocation, and what becomes of it wherever control leaves a block.

At any moment, an allocation that is ours to free has exactly one *owner*: the result of the op that made it, or a
block argument or result to which it was handed on. Any other value that has the same allocation *borrows* from the
owner, which therefore has to live at least as long. Where an owner ends, it hands its allocation to a value that goes
on and shares it, and otherwise frees it.

An owner ends with its block, or on a branch that it is not needed after. It also moves into a loop or conditional that
is its last user and may hand it on, so that this loop needs no flag: it always owns %x, and frees it on each trip.

    %a = memref.alloc()
    %r = scf.for ... iter_args(%x = %a) { %b = memref.alloc() ... scf.yield %b }
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from heapq import heappop, heappush

from pyopt.bufferize.deallocation.origins import Origins
from pyopt.bufferize.explanations import name_of
from pyopt.bufferize.placement.aliases import Aliases
from pyopt.bufferize.placement.flow import Passage, closure, memrefs
from pyopt.bufferize.placement.liveness import Liveness
from pyopt.ir import Block, Dominance, Op, RegionBranch, Unregistered, Value
from pyopt.ir.traits import ExclusiveRegions, Terminator


class Owns(enum.Flag):
    """Whether a value owns its allocation. `MAYBE` takes a flag at run time."""

    NO = enum.auto()
    YES = enum.auto()
    MAYBE = NO | YES


class Exit:
    """A passage, and what happens on it. A *slot* is the index of one of the values that it passes."""

    def __init__(self, passage: Passage, is_entry: bool = False) -> None:
        self.passage = passage
        self.values = passage.values
        self.is_entry = is_entry
        """Whether it leads into the regions of its source, rather than out of a block."""
        self.ending: dict[int, list[Value]] = {}
        """By slot, the values that end here and might own its allocation."""
        self.heirs: dict[Value, list[int]] = {}
        """The inverse of `ending`."""
        self.certain: dict[Value, int] = {}
        """For a value that ends here, the first slot that surely has its allocation."""
        self.borrowing: set[int] = set()
        """The slots whose allocation might stay with an owner that goes on."""
        self.owners: list[Value] = []
        """All the possible owners that end here, whether they have heirs or not."""


class Ownership:
    def __init__(self, aliases: Aliases, origins: Origins) -> None:
        self.aliases = aliases
        self.origins = origins
        self.owns = dict.fromkeys(origins.allocations, Owns.YES) | dict.fromkeys(origins.reported, Owns.MAYBE)
        """For the values that can be owners."""
        self.exits = _exits(aliases)
        self._order = aliases.order
        self._liveness = Liveness(aliases)
        self._dominance = Dominance()
        self._lenders: dict[Value, dict[Value, None]] = {}
        self._first_loan: dict[Value, int] = {}
        self._moves: dict[tuple[Value, Block], Op] = {}
        self._readers: dict[Value, dict[int, None]] = {}
        """The exits whose outcome depends on what is known about a value."""

        targets = {target for exit in self.exits for group in exit.passage.targets for target in group}
        for value in origins.managed:
            if value not in targets and aliases.base(value) is value:
                self._borrow(value, map(aliases.base, aliases.inputs[value]))
        self._settle(self._trace)
        self._moves.clear()  # some were decided before all loans were known
        for index in range(len(self.exits)):
            self._trace(index)
        self._settle(self._pass_on)
        self._end_owners()

    def outcome(self, exit: Exit, slot: int) -> Owns:
        """Whether what receives the slot owns its allocation."""
        if slot not in exit.ending:
            return Owns.NO
        value = exit.values[slot]
        owners = [
            owner for owner in exit.ending[slot] if self._can_own(owner) and exit.certain.get(owner, slot) == slot
        ]
        if any(owner in exit.certain and self.owns[owner] is Owns.YES for owner in owners):
            return Owns.YES
        ours = value not in self.origins.foreign and value not in self.origins.freed_by_hand
        if ours and slot not in exit.borrowing and not self.is_shared(exit, slot):
            return Owns.YES
        return Owns.MAYBE if owners else Owns.NO

    def is_shared(self, exit: Exit, slot: int) -> bool:
        """Whether another slot might inherit the allocation of this one."""
        return any(len(exit.heirs[value]) > 1 for value in exit.ending.get(slot, ()))

    def _can_own(self, value: Value) -> bool:
        return self.owns.get(value, Owns.NO) is not Owns.NO

    def _settle(self, update: Callable[[int], Iterable[Value]]) -> None:
        """Update each exit, and again when a value that it reads changes. The earliest goes first."""
        pending = list(range(len(self.exits)))
        queued = set(pending)
        while pending:
            queued.remove(index := heappop(pending))
            for value in update(index):
                for reader in self._readers.get(value, {}).keys() - queued:
                    queued.add(reader)
                    heappush(pending, reader)

    def _receivers(self, exit: Exit, slot: int) -> list[Value]:
        """The targets of a slot, less those that are only another name for an earlier value."""
        return [group[slot] for group in exit.passage.targets if self.aliases.base(group[slot]) is group[slot]]

    # Who borrows from whom.

    def _trace(self, index: int) -> list[Value]:
        """Follow each slot back to the possible owners of its allocation. Returns the values that have changed."""
        exit, changed = self.exits[index], []
        exit.ending, exit.heirs, exit.certain = {}, {}, {}
        for slot, value in enumerate(exit.values):
            if value not in self.origins.managed or (exit.passage.targets and not self._receivers(exit, slot)):
                continue
            base = self.aliases.base(value)
            ending, lasting = self._possible_owners(index, base)
            exit.ending[slot] = ending
            for owner in ending:
                exit.heirs.setdefault(owner, []).append(slot)
            if ending:
                exit.certain.setdefault(base, slot)
            if lasting:
                exit.borrowing.add(slot)
            for receiver in self._receivers(exit, slot):
                changed += self._borrow(receiver, lasting)
        for slots in exit.heirs.values():
            # Any one of several heirs may get the allocation. In a ring, each borrows from all the others.
            for slot, other in zip(slots, slots[1:] + slots[:1], strict=True) if len(slots) > 1 else ():
                for group in exit.passage.targets:
                    changed += self._borrow(group[slot], [group[other]])
        return changed

    def _possible_owners(self, index: int, base: Value) -> tuple[list[Value], list[Value]]:
        """Those that end on the exit, and those that outlast it."""
        ending: list[Value] = []
        lasting: list[Value] = []

        def lenders(value: Value) -> Iterable[Value]:
            self._readers.setdefault(value, {})[index] = None
            ends = self._ends(value, self.exits[index])
            (ending if ends else lasting).append(value)
            return self._lenders.get(value, ()) if ends else ()

        closure([base], lenders)
        return ending, lasting

    def _borrow(self, borrower: Value, lenders: Iterable[Value]) -> list[Value]:
        """Returns the values of which this says something new."""
        known, position, changed = self._lenders.setdefault(borrower, {}), self._order.position(borrower), []
        for lender in lenders:
            if lender not in known and lender in self.origins.managed:
                known[lender] = None
                changed.append(borrower)
                if position < self._first_loan.get(lender, position + 1):
                    self._first_loan[lender] = position
                    changed.append(lender)
        return changed

    # Where owners end.

    def _ends(self, value: Value, exit: Exit) -> bool:
        source, successor = exit.passage.source, exit.passage.successor
        if exit.is_entry:
            return ExclusiveRegions not in source.traits and self._moves_into(value, source)
        region = source.block.region
        if not self._order.is_within(value, region.op):
            return ExclusiveRegions in region.op.traits and self._moves_into(value, region.op)
        if successor is None or value.block.parent is not region:
            return True
        destination = source.successors[successor]
        if value in self._first_loan or value in self._liveness.exposed:
            return value.block is destination or not self._dominance.tree(region).dominates(value.block, destination)
        return not self._liveness.is_live_in(value, destination)

    def _moves_into(self, value: Value, op: Op) -> bool:
        """Whether an owner from outside `op` becomes its responsibility. One that does is remembered."""
        if not isinstance(op, RegionBranch) or not all(region.has_one_block for region in op.regions):
            return False
        start, end, block = self._order.start, self._order.end, op.block
        if value in self._liveness.exposed or self._first_loan.get(value, start[op]) < start[op]:
            return False
        # A conditional can free it where it is not handed on. A loop may use it only as the value that it starts with.
        last_use = end[op] if ExclusiveRegions in op.traits else start[op]
        holder = block.region.op
        until = end[block] if block.region.has_one_block else end[holder]
        if self._liveness.is_used_between(value, last_use, until):
            return False
        if value.block is not block:
            is_outside = not self._order.is_within(value, holder)
            if not (is_outside and ExclusiveRegions in holder.traits and self._moves_into(value, holder)):
                return False
        self._moves[value, block] = op
        return True

    def _pass_on(self, index: int) -> Iterator[Value]:
        exit = self.exits[index]
        for slot, value in enumerate(exit.values):
            for receiver in self._receivers(exit, slot) if memrefs([value]) else ():
                before = self.owns.get(receiver, Owns(0))
                self.owns[receiver] = before | self.outcome(exit, slot)
                if self.owns[receiver] is not before:
                    yield receiver

    def _end_owners(self) -> None:
        """Follow each owner from its definition to the exits on which it ends."""
        exits: dict[Op | Block, list[Exit]] = {}
        for exit in self.exits:
            exits.setdefault(exit.passage.source if exit.is_entry else exit.passage.source.block, []).append(exit)

        def follow(owner: Value, place: Op | Block) -> Iterator[Op | Block]:
            if isinstance(place, Block) and (op := self._moves.get((owner, place))):
                yield from [region.entry for region in op.regions] if ExclusiveRegions in op.traits else [op]
                return
            if place not in exits:
                raise (owner.op or owner.block.region.op).error(
                    f"gives {name_of(owner)}, which cannot be freed: "
                    "it lives until the end of a block whose successors or terminator are not understood"
                )
            for exit in exits[place]:
                if self._ends(owner, exit):
                    exit.owners.append(owner)
                elif exit.passage.successor is not None:
                    yield exit.passage.source.successors[exit.passage.successor]

        for owner in filter(self._can_own, self.aliases.inputs):
            closure([owner.block], partial(follow, owner))


def _exits(aliases: Aliases) -> Sequence[Exit]:
    """The passages, and one with no targets from each other block that leaves its region, in the order of the ops."""
    exits = [Exit(passage, is_entry=Terminator not in passage.source.traits) for passage in aliases.passages]
    understood = {exit.passage.source for exit in exits if not exit.is_entry}
    for block in (block for op in aliases.order.ops for region in op.regions for block in region):
        last = block.last
        if last and last not in understood and not last.successors and _may_terminate(last):
            exits.append(Exit(Passage(last, range(len(last.operands)), ())))
    return sorted(exits, key=lambda exit: aliases.order.start[exit.passage.source])


def _may_terminate(op: Op) -> bool:
    return Terminator in op.traits or isinstance(op, Unregistered)
