"""A memref descriptor as it lies in memory, by MLIR's calling convention: one word for each field."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Self


class RawDescriptor(NamedTuple):
    allocated: int
    aligned: int
    offset: int
    sizes: Sequence[int]
    strides: Sequence[int]

    @classmethod
    def from_words(cls, words: Sequence[int]) -> Self:
        allocated, aligned, offset, *rest = words
        return cls(allocated, aligned, offset, rest[: len(rest) // 2], rest[len(rest) // 2 :])

    @property
    def words(self) -> list[int]:
        return [self.allocated, self.aligned, self.offset, *self.sizes, *self.strides]


def word_count(rank: int) -> int:
    return 3 + 2 * rank
