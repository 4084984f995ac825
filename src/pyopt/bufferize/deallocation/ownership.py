"""The analysis behind ownership-based buffer deallocation: which value owns each allocation, and where that ends.

**Model.** At any moment, an allocation that the function must free has exactly one *owner*: the result of the op that
made it, or a block argument or result to which it has been moved. Any other value that has the same allocation
*borrows* it. Ownership changes only at an *exit*, where control leaves a block or enters a loop. There an owner that
ends (see `lifetimes.py`) moves its allocation to a passed value that shares it, its *heir*, and otherwise frees it:

    %r = scf.for ... iter_args(%x = %arg) {         %r:2 = scf.for ... iter_args(%x = %arg, %owns = %false) {
      %y = memref.alloc()                             %y = memref.alloc()
      ...                                             ...
      scf.yield %y                                    scf.if %owns { memref.dealloc %x }
    }                                                 scf.yield %y, %true
                                                    }
                                                    scf.if %r#1 { memref.dealloc %r#0 }

**Why it is right.** Each exit keeps the invariant of one owner, and every path from an owner's definition comes to one
exit where it ends: so nothing leaks, and nothing is freed twice. An owner does not end while one of its borrowers goes
on, unless that borrower becomes its heir: so nothing is used after its free.

**How.** Two fixed points over the exits. The first finds who may borrow from whom. The second finds whether each value
owns, on the lattice NO, YES < MAYBE. Only MAYBE takes a flag at run time, and only an owner that may or may not have an
heir takes a comparison of addresses.

These are the moves and drop flags of Rust, inferred. MLIR's pass of this name starts from a flag for every memref and a
comparison at every exit, and simplifies afterwards. Buffers that the program frees or stores itself are left out.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush

from pyopt.analysis.alias import AliasAnalysis
from pyopt.analysis.flow import memrefs
from pyopt.analysis.graphs import closure
from pyopt.bufferize.deallocation.exits import Exit, find_exits
from pyopt.bufferize.deallocation.lifetimes import Lifetimes
from pyopt.bufferize.deallocation.origins import Origins
from pyopt.ir import Value


class Owns(enum.Flag):
    """Whether a value owns its allocation. `MAYBE` takes a flag at run time."""

    NO = enum.auto()
    YES = enum.auto()
    MAYBE = NO | YES


class Ownership:
    def __init__(self, aliases: AliasAnalysis, origins: Origins) -> None:
        self.aliases = aliases
        self.origins = origins
        self.owns = dict.fromkeys(origins.allocations, Owns.YES) | dict.fromkeys(origins.reported, Owns.MAYBE)
        """The state of each value that can be an owner."""
        self.exits = find_exits(aliases)
        self._lifetimes = Lifetimes(aliases)
        self._lenders: dict[Value, dict[Value, None]] = {}
        self._readers: dict[Value, dict[int, None]] = {}
        """The exits whose outcome depends on what is known about a value."""

        targets = {target for exit in self.exits for group in exit.edge.targets for target in group}
        for value in origins.managed:
            if value not in targets and aliases.base(value) is value:
                self._borrow(value, map(aliases.base, aliases.inputs[value]))
        self._solve(self._trace)
        self._lifetimes.moves.clear()  # some were decided before all borrows were known
        for index in range(len(self.exits)):
            self._trace(index)
        self._solve(self._pass_on)
        self._lifetimes.assign(filter(self._can_own, aliases.inputs), self.exits)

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

    def _solve(self, update: Callable[[int], Iterable[Value]]) -> None:
        """Reach a fixed point: update each exit, and again when a value that it reads changes, earliest first."""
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
        return [group[slot] for group in exit.edge.targets if self.aliases.base(group[slot]) is group[slot]]

    # Who borrows from whom.

    def _trace(self, index: int) -> list[Value]:
        """Follow each slot back to the possible owners of its allocation. Returns the values that have changed."""
        exit, changed = self.exits[index], []
        exit.ending, exit.heirs, exit.certain = {}, {}, {}
        for slot, value in enumerate(exit.values):
            if value not in self.origins.managed or (exit.edge.targets and not self._receivers(exit, slot)):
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
            if len(slots) > 1:
                for slot, other in zip(slots, slots[1:] + slots[:1], strict=True):
                    for group in exit.edge.targets:
                        changed += self._borrow(group[slot], [group[other]])
        return changed

    def _possible_owners(self, index: int, base: Value) -> tuple[list[Value], list[Value]]:
        """Find the possible owners of a base: those that end on the exit, and those that outlast it."""
        ending: list[Value] = []
        lasting: list[Value] = []

        def lenders(value: Value) -> Iterable[Value]:
            self._readers.setdefault(value, {})[index] = None
            ends = self._lifetimes.ends(value, self.exits[index])
            (ending if ends else lasting).append(value)
            return self._lenders.get(value, ()) if ends else ()

        closure([base], lenders)
        return ending, lasting

    def _borrow(self, borrower: Value, lenders: Iterable[Value]) -> list[Value]:
        """Record who may borrow from whom. Returns the values of which this says something new."""
        known, changed = self._lenders.setdefault(borrower, {}), []
        for lender in lenders:
            if lender not in known and lender in self.origins.managed:
                known[lender] = None
                changed.append(borrower)
                if self._lifetimes.borrow(lender, borrower):
                    changed.append(lender)
        return changed

    # Who owns.

    def _pass_on(self, index: int) -> Iterator[Value]:
        exit = self.exits[index]
        for slot, value in enumerate(exit.values):
            if memrefs([value]):
                for receiver in self._receivers(exit, slot):
                    before = self.owns.get(receiver, Owns(0))
                    self.owns[receiver] = before | self.outcome(exit, slot)
                    if self.owns[receiver] is not before:
                        yield receiver
