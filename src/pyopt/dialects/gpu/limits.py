"""The sizes of a launch that each vendor's hardware takes."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

MAX_THREADS = 1024
_MAX_I32, _MAX_U32 = 2**31 - 1, 2**32 - 1


class LaunchLimits(NamedTuple):
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    work_items: int
    """Along one axis: its blocks times the threads of each."""
    shared_bytes: int
    """The limit for one block, on the chip that has most."""

    def max_blocks(self, axis: int, threads: int) -> int:
        return min(self.grid[axis], self.work_items // threads)

    def violation(self, grid: Sequence[int], block: Sequence[int], chip: str) -> str | None:
        """Says what is wrong with these sizes, if anything is."""
        for axis, name in enumerate("xyz"):
            if not 1 <= block[axis] <= self.block[axis]:
                return f"a block of size {block[axis]} along {name}, but {chip} allows 1 to {self.block[axis]}"
            limit = self.max_blocks(axis, block[axis])
            if not 1 <= grid[axis] <= limit:
                reason = f" of {block[axis]} work-items each" if limit < self.grid[axis] else ""
                return f"a grid of size {grid[axis]} along {name}, but {chip} allows 1 to {limit}{reason}"
        if prod(block) > MAX_THREADS:
            return f"blocks of {prod(block)} threads, but {chip} allows at most {MAX_THREADS}"
        return None


NVIDIA = LaunchLimits((_MAX_I32, 65535, 65535), (MAX_THREADS, MAX_THREADS, 64), _MAX_I32 * MAX_THREADS, 227 * 1024)
AMD = LaunchLimits((_MAX_I32,) * 3, (MAX_THREADS,) * 3, _MAX_U32, 64 * 1024)
