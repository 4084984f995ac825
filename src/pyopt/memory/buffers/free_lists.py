"""Free lists, kept at compile time: an allocation takes a buffer of its size class, and a free puts one back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from pyopt.analysis.alias import view_base
from pyopt.analysis.flow import branches
from pyopt.dialects import memref
from pyopt.ir import Block, Builder, Op, Value
from pyopt.memory.buffers.size_classes import SizeClass, SizeClasses, cast
from pyopt.rewrite.emit.arithmetic import insert
from pyopt.rewrite.signatures import entry_of


class Balance(NamedTuple):
    """What some ops do to a free list: how many buffers it needs at the start, and how many more it has at the end."""

    need: int = 0
    gain: int = 0

    def then(self, later: Balance) -> Balance:
        return Balance(max(self.need, later.need - self.gain), self.gain + later.gain)


class FreeLists:
    """The lists of one function. A list enters a choice whose branches all gain as many buffers, and no other op.

    Ask about a block only once the loops in it have been changed.
    """

    def __init__(self, classes: SizeClasses) -> None:
        self.served = 0
        """How many allocations have been replaced."""
        self._balances: dict[Op, dict[SizeClass, Balance]] = {}
        self._steps: dict[Block, dict[SizeClass, list[Op]]] = {}
        for op in classes.aliases.function.walk():
            is_step = isinstance(op, memref.Alloc | memref.Dealloc)
            if is_step and (size_class := classes.state((op.results or op.operands)[0])):
                self._record(op, size_class)

    def allocate(self, size_class: SizeClass) -> Value:
        buffer = size_class.allocate()
        assert buffer.op is not None
        self._record(buffer.op, size_class)
        return buffer

    def free(self, size_class: SizeClass, buffer: Value) -> None:
        self._record(insert(memref.Dealloc(buffer)), size_class)

    def balances(self, blocks: Iterable[Block]) -> dict[SizeClass, Balance]:
        """The balance of each class over blocks that run one after the other."""
        found: dict[SizeClass, Balance] = {}
        for block in blocks:
            for size_class, ops in self._steps_of(block).items():
                steps = (self._balances[op][size_class] for op in ops)
                found[size_class] = reduce(Balance.then, steps, found.get(size_class, Balance()))
        return found

    def most_at_once(self, block: Block) -> int:
        """How many buffers the block has in use together, of all size classes."""
        totals = (Balance(*map(sum, zip(*self._balances_of(op).values(), strict=True))) for op in block)
        return reduce(Balance.then, totals, Balance()).need

    def can_serve(self, alloc: Op, block: Block) -> bool:
        """Whether a free list that enters the block would come to the allocation."""
        classes, op = self._balances_of(alloc).keys(), alloc
        while op.block is not block and classes <= self._balances_of(op.block.region.op).keys():
            op = op.block.region.op
        return bool(classes) and op.block is block

    def serve(self, block: Block, size_class: SizeClass, given: Sequence[Value]) -> list[Value]:
        """Replace the allocations and frees of a block by uses of a free list. Returns what it holds at the end."""
        free = list(given)
        for op in self._steps_of(block).get(size_class, ()):
            if isinstance(op, memref.Alloc):
                (own,) = self._balances[op]  # it may have another shape
                with Builder.before(op):
                    op.replace_with([cast(own.view(free.pop()), op.result.type)])
                self.served += 1
            elif isinstance(op, memref.Dealloc):
                free.append(view_base(op.memref))
                op.erase()
            else:
                rest = len(free) - self._balances[op][size_class].need
                free[rest:] = self._serve_branches(op, size_class, free[rest:])
        return free

    def _serve_branches(self, choice: Op, size_class: SizeClass, given: list[Value]) -> list[Value]:
        """Serve each branch. What is in the free list on only some paths becomes a result."""
        ends = [given if region.empty else self.serve(region.entry, size_class, given) for region in choice.regions]
        common = set(ends[0]).intersection(*ends)
        if len(common) < len(ends[0]):
            for region, end in zip(choice.regions, ends, strict=True):
                hand_on(entry_of(region), size_class, [buffer for buffer in end if buffer not in common])
        return [buffer if buffer in common else choice.add_result(size_class.type) for buffer in ends[0]]

    def _record(self, op: Op, size_class: SizeClass) -> None:
        self._balances[op] = {size_class: Balance(1, -1) if isinstance(op, memref.Alloc) else Balance(0, 1)}

    def _balances_of(self, op: Op) -> dict[SizeClass, Balance]:
        if op not in self._balances and (regions := branches(op)):
            paths = [self.balances(region) for region in regions]
            self._balances[op] = {}
            for size_class in dict.fromkeys(size_class for path in paths for size_class in path):
                options = [path.get(size_class, Balance()) for path in paths]
                if len({balance.gain for balance in options}) == 1:
                    self._balances[op][size_class] = max(options)
        return self._balances.get(op, {})

    def _steps_of(self, block: Block) -> dict[SizeClass, list[Op]]:
        if block not in self._steps:
            self._steps[block] = {}
            for op in block:
                for size_class in self._balances_of(op):
                    self._steps[block].setdefault(size_class, []).append(op)
        return self._steps[block]


def hand_on(block: Block, size_class: SizeClass, buffers: Sequence[Value]) -> None:
    """Have the terminator pass the buffers too."""
    op = block.terminator
    if buffers:
        with Builder.before(op):
            op.set_operands([*op.operands, *map(size_class.view, buffers)])
