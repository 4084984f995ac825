"""Cuts a group of loops into blocks, which are tiles for the caches and for threads, and those into register tiles.

A block is a box of the loops. Within it the iterations are numbered straight through, so a register tile may run on
from one row of an image into the next, and only the last of a block can be partial. With tiles of 6:

    7 x 7 pixels, in blocks of 4 rows       0 0 0 0 0 0 1           5 5 5 5 5 5 6
                                            1 1 1 1 1 2 2           6 6 6 6 6 7 7
                                            2 2 2 2 3 3 3           7 7 7 7 8 8 8
                                            3 3 3 4 4 4 4

The size of a block is chosen so that the partial tiles cost next to nothing.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import ceil, prod

from pyopt.ir import MixedIndex, Value
from pyopt.lowering.cpu.nest import Loop, Positions, advance, advance_to, iteration_count, merged
from pyopt.rewrite.emit import Range, divides, maximum, minimum, quotient

_TOLERANCE = 1.01
"""How many times as many register tiles the blocks may have as one block would."""
_FEWEST_TILES = 16
"""In a block whose size is known only at run time, since its last tile is likely to be partial."""
_UNBOUNDED = 1 << 30


class Blocks:
    """Blocks of about `wanted` iterations, which is a multiple of the `unit` that a register tile has."""

    def __init__(self, loops: Sequence[Loop], wanted: int, unit: int) -> None:
        self.unit = unit
        self.is_aligned = bool(loops) and divides(unit, loops[-1].size)
        """Whether each register tile is whole, and lies within one run of the innermost loop."""
        self.sizes: list[MixedIndex]
        """For each loop."""
        self.largest: int
        """The iterations in a block, unless it is the last."""
        self.widths: list[int] | None = None
        """Every number of iterations that a register tile has, from the largest down, if those are static."""
        if any(isinstance(loop.size, Value) for loop in loops[1:]):
            self.largest = max(wanted, _FEWEST_TILES * unit)
            self.sizes = _emit_sizes(loops, self.largest)
            return
        extents = [loop.size if isinstance(loop.size, int) else _UNBOUNDED for loop in loops]
        fewest = ceil(prod(extents) / unit)
        steps = next(each for each in _boxes(extents, wanted) if _tiles(extents, each, unit) <= fewest * _TOLERANCE)
        self.sizes, self.largest = list(steps), prod(steps)
        if _UNBOUNDED not in extents or steps[0] == 1:  # blocks of one iteration of a dynamic loop are all alike
            widths = {min(self.largest, unit), self.largest % unit, _last_block(extents, steps) % unit}
            self.widths = sorted(widths - {0}, reverse=True)

    def tiles(self, block: Sequence[Loop]) -> Range:
        """The number of the first iteration of each register tile in a block."""
        return Range(0, self.unit if self.largest <= self.unit else iteration_count(block), self.unit)

    def width(self, block: Sequence[Loop], first: MixedIndex) -> MixedIndex:
        """Computes how many iterations a register tile has."""
        if self.widths and len(self.widths) == 1:
            return self.widths[0]
        return minimum(iteration_count(block) - first, self.unit)

    def positions(self, start: Positions, block: Sequence[Loop], first: MixedIndex) -> list[Positions]:
        """Computes the positions of each iteration of a register tile. Any past the block's last one repeat it."""
        block = merged(block)
        if self.is_aligned and block:
            corner = advance_to(start, block, first)
            return [advance(corner, block[-1:], [at]) for at in range(self.unit)]
        numbers = [first + at for at in range(self.unit)]
        if self.widths != [self.unit]:
            last = iteration_count(block) - 1
            numbers = [minimum(number, last) for number in numbers]
        return [advance_to(start, block, number) for number in numbers]


def _boxes(extents: Sequence[int], wanted: int) -> Iterator[Sequence[int]]:
    """The sizes of the boxes whose iterations follow each other, from about `wanted` up to all."""
    for at in reversed(range(len(extents))):
        inner = extents[at + 1 :]
        for step in range(max(wanted // prod(inner), 1), extents[at] + 1):
            yield [*[1] * at, step, *inner]
    yield extents


def _tiles(extents: Sequence[int], steps: Sequence[int], unit: int) -> int:
    """How many register tiles all blocks have. At most one loop has a last block that is smaller."""
    whole = prod(extent // step for extent, step in zip(extents, steps, strict=True))
    blocks = prod(ceil(extent / step) for extent, step in zip(extents, steps, strict=True))
    return whole * ceil(prod(steps) / unit) + (blocks - whole) * ceil(_last_block(extents, steps) / unit)


def _last_block(extents: Sequence[int], steps: Sequence[int]) -> int:
    return prod(extent % step or step for extent, step in zip(extents, steps, strict=True))


def _emit_sizes(loops: Sequence[Loop], room: MixedIndex) -> list[MixedIndex]:
    """Computes the largest box of at most `room` iterations that follow each other."""
    sizes: list[MixedIndex] = []
    for loop in reversed(loops):
        sizes.insert(0, maximum(room, 1))
        room = quotient(room, maximum(loop.size, 1))
    return sizes
