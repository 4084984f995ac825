"""The live range of each owner.

An owner ends with its block, or on a branch that it is not needed after. It also moves into a loop or conditional that
is its last user and may hand it on, so that this loop needs no flag: it always owns %x, and frees it in each iteration.

    %a = memref.alloc()
    %r = scf.for ... iter_args(%x = %a) { %b = memref.alloc() ... scf.yield %b }
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from pyopt.analysis.alias import AliasAnalysis
from pyopt.analysis.buffer_liveness import BufferLiveness
from pyopt.analysis.graphs import closure
from pyopt.bufferize.deallocation.exits import Exit
from pyopt.bufferize.explain.explanations import name_of
from pyopt.ir import Block, Dominance, Error, Op, Region, RegionBranch, Value
from pyopt.ir.traits import ExclusiveRegions


class Lifetimes:
    """A borrow can only make an owner live longer, so the answers are monotone while borrows are being found."""

    def __init__(self, aliases: AliasAnalysis) -> None:
        self.moves: dict[tuple[Value, Block], Op] = {}
        """The op of a block into which an owner moves, for each move that an answer of `ends` has relied on."""
        self._order = aliases.order
        self._liveness = BufferLiveness(aliases)
        self._dominance = Dominance()
        self._first_borrow: dict[Value, int] = {}

    def borrow(self, lender: Value, borrower: Value) -> bool:
        """Record a borrow. Returns whether it may change where `lender` ends."""
        position = self._order.position(borrower)
        if is_earliest := position < self._first_borrow.get(lender, position + 1):
            self._first_borrow[lender] = position
        return is_earliest

    def ends(self, value: Value, exit: Exit) -> bool:
        """Whether a value that is live on reaching the exit ends there."""
        source, destination = exit.edge.source, exit.destination
        if exit.is_entry:
            return ExclusiveRegions not in source.traits and self._moves_into(value, source)
        region = source.block.region
        if not self._order.is_within(value, region.op):
            return ExclusiveRegions in region.op.traits and self._moves_into(value, region.op)
        if destination is None or value.block.parent is not region:
            return True
        if self._outlives_uses(value):
            return not self._strictly_dominates(value.block, destination)
        return not self._liveness.is_live_in(value, destination)

    def assign(self, owners: Iterable[Value], exits: Sequence[Exit]) -> None:
        """Enter each owner in the exits on which it ends."""
        exits_of: dict[Op | Block, list[Exit]] = {}
        for exit in exits:
            exits_of.setdefault(exit.edge.source if exit.is_entry else exit.edge.source.block, []).append(exit)
        lasting: dict[Region, dict[Block, list[Value]]] = {}
        for owner in owners:
            home = owner.block
            if not home.region.has_one_block and self._outlives_uses(owner) and (owner, home) not in self.moves:
                lasting.setdefault(home.region, {}).setdefault(home, []).append(owner)
            else:
                places: list[Op | Block] = [home]
                closure(places, partial(self._follow, exits_of, owner))
        # To follow these through all the blocks that they dominate would be quadratic: ask from the exits instead.
        for region, by_home in lasting.items():
            for block in region:
                if block not in exits_of:
                    raise _not_understood(next(iter(by_home.values()))[0], block)
                for exit in exits_of[block]:
                    exit.owners += [owner for home in self._scopes_left(exit) for owner in by_home.get(home, ())]

    def _follow(self, exits_of: dict[Op | Block, list[Exit]], owner: Value, place: Op | Block) -> Iterator[Op | Block]:
        """Yields the places that a live owner goes on to."""
        if isinstance(place, Block):
            if op := self.moves.get((owner, place)):
                yield from [region.entry for region in op.regions] if ExclusiveRegions in op.traits else [op]
                return
            if place not in exits_of:
                raise _not_understood(owner, place)
        for exit in exits_of[place]:
            if self.ends(owner, exit):
                exit.owners.append(owner)
            elif exit.destination:
                yield exit.destination

    def _scopes_left(self, exit: Exit) -> Iterator[Block]:
        """The blocks whose values are in scope before the exit, and not after it."""
        block = exit.edge.source.block
        while exit.destination is None or not self._strictly_dominates(block, exit.destination):
            yield block
            if block.previous is None:
                return
            block = self._dominance.tree(block.region).parents[block]

    def _outlives_uses(self, value: Value) -> bool:
        """Whether a value is borrowed or has escaped, and so lives for as long as it is in scope."""
        return value in self._first_borrow or value in self._liveness.exposed

    def _strictly_dominates(self, a: Block, b: Block) -> bool:
        return a is not b and self._dominance.tree(a.region).dominates(a, b)

    def _moves_into(self, value: Value, op: Op) -> bool:
        """Whether an owner from outside `op` becomes its responsibility."""
        if not isinstance(op, RegionBranch) or not all(region.has_one_block for region in op.regions):
            return False
        start, end, block = self._order.start, self._order.end, op.block
        if value in self._liveness.exposed or self._first_borrow.get(value, start[op]) < start[op]:
            return False
        # A conditional can free it where it is not handed on. A loop may use it only as the value that it starts with.
        last_use = end[op] if ExclusiveRegions in op.traits else start[op]
        if self._liveness.is_used_between(value, last_use, end[block]) or not self._is_done_after(value, block):
            return False
        self.moves[value, block] = op
        return True

    def _is_done_after(self, value: Value, block: Block) -> bool:
        """Whether it falls to the block to end an owner that reaches it."""
        if value.block.parent is not block.parent:
            holder = block.region.op
            is_outside = not self._order.is_within(value, holder)
            return is_outside and ExclusiveRegions in holder.traits and self._moves_into(value, holder)
        if value.block is not block and value in self._first_borrow:  # the borrower may be on another path
            return False
        return not any(self._liveness.is_live_in(value, successor) for successor in block.successors)


def _not_understood(owner: Value, block: Block) -> Error:
    end = block.last or block.region.op
    return end.error(f"ends a block in a way that deallocation cannot follow, so {name_of(owner)} cannot be freed")
