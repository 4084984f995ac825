"""Treats the unused buffers of one kind as a pool: an allocation takes one, and a free puts one back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from pyopt.analysis.alias import view_base
from pyopt.analysis.flow import branches
from pyopt.dialects import memref
from pyopt.ir import Block, Builder, Op, Value
from pyopt.memory.buffers.size_classes import Kinds, SizeClass, cast
from pyopt.rewrite.signatures import entry_of


class Balance(NamedTuple):
    """What some ops do to a pool: how many buffers it needs at the start, and how many more it has at the end."""

    need: int = 0
    gain: int = 0

    def then(self, later: Balance) -> Balance:
        return Balance(max(self.need, later.need - self.gain), self.gain + later.gain)


class Pools:
    """For one function. A pool enters a choice whose branches all gain as many buffers, and no other op.

    Ask about a block only once the loops in it have been changed.
    """

    def __init__(self, kinds: Kinds) -> None:
        self.served = 0
        """How many allocations have been replaced."""
        self._balances: dict[Op, dict[SizeClass, Balance]] = {}
        self._steps: dict[Block, dict[SizeClass, list[Op]]] = {}
        for op in kinds.aliases.function.walk():
            if isinstance(op, memref.Alloc | memref.Dealloc) and (kind := kinds.of((op.results or op.operands)[0])):
                self._record(op, kind)

    def allocate(self, builder: Builder, kind: SizeClass) -> Value:
        buffer = kind.allocate(builder)
        assert buffer.op is not None
        self._record(buffer.op, kind)
        return buffer

    def free(self, builder: Builder, kind: SizeClass, buffer: Value) -> None:
        self._record(builder.insert(memref.Dealloc(buffer)), kind)

    def balances(self, blocks: Iterable[Block]) -> dict[SizeClass, Balance]:
        """Of blocks that run one after the other."""
        found: dict[SizeClass, Balance] = {}
        for block in blocks:
            for kind, ops in self._steps_of(block).items():
                found[kind] = reduce(Balance.then, (self._balances[op][kind] for op in ops), found.get(kind, Balance()))
        return found

    def most_at_once(self, block: Block) -> int:
        """How many buffers the block has in use together, of all kinds."""
        totals = (Balance(*map(sum, zip(*self._balances_of(op).values(), strict=True))) for op in block)
        return reduce(Balance.then, totals, Balance()).need

    def can_serve(self, alloc: Op, block: Block) -> bool:
        """Whether a pool that enters the block would come to the allocation."""
        kinds, op = self._balances_of(alloc).keys(), alloc
        while op.block is not block and kinds <= self._balances_of(op.block.region.op).keys():
            op = op.block.region.op
        return bool(kinds) and op.block is block

    def serve(self, block: Block, kind: SizeClass, given: Sequence[Value]) -> list[Value]:
        """Replace the allocations and frees of a block by uses of a pool. Returns what that has at the end."""
        pool = list(given)
        for op in self._steps_of(block).get(kind, ()):
            if isinstance(op, memref.Alloc):
                (own,), builder = self._balances[op], Builder.before(op)  # it may have another shape
                op.replace_with([cast(builder, own.view(builder, pool.pop()), op.result.type)])
                self.served += 1
            elif isinstance(op, memref.Dealloc):
                pool.append(view_base(op.memref))
                op.erase()
            else:
                rest = len(pool) - self._balances[op][kind].need
                pool[rest:] = self._serve_branches(op, kind, pool[rest:])
        return pool

    def _serve_branches(self, choice: Op, kind: SizeClass, given: list[Value]) -> list[Value]:
        """What is in the pool on only some paths becomes a result."""
        ends = [given if region.empty else self.serve(region.entry, kind, given) for region in choice.regions]
        common = set(ends[0]).intersection(*ends)
        if len(common) < len(ends[0]):
            for region, end in zip(choice.regions, ends, strict=True):
                hand_on(entry_of(region), kind, [buffer for buffer in end if buffer not in common])
        return [buffer if buffer in common else choice.add_result(kind.type) for buffer in ends[0]]

    def _record(self, op: Op, kind: SizeClass) -> None:
        self._balances[op] = {kind: Balance(1, -1) if isinstance(op, memref.Alloc) else Balance(0, 1)}

    def _balances_of(self, op: Op) -> dict[SizeClass, Balance]:
        if op not in self._balances and (regions := branches(op)):
            paths = [self.balances(region) for region in regions]
            kinds = dict.fromkeys(kind for path in paths for kind in path)
            options = {kind: [path.get(kind, Balance()) for path in paths] for kind in kinds}
            self._balances[op] = {kind: max(each) for kind, each in options.items() if len({b.gain for b in each}) == 1}
        return self._balances.get(op, {})

    def _steps_of(self, block: Block) -> dict[SizeClass, list[Op]]:
        if block not in self._steps:
            self._steps[block] = {}
            for op in block:
                for kind in self._balances_of(op):
                    self._steps[block].setdefault(kind, []).append(op)
        return self._steps[block]


def hand_on(block: Block, kind: SizeClass, buffers: Sequence[Value]) -> None:
    """Have the terminator pass the buffers too."""
    op = block.terminator
    if buffers:
        op.set_operands([*op.operands, *(kind.view(Builder.before(op), buffer) for buffer in buffers)])
