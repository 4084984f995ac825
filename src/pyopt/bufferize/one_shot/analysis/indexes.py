"""Two indexes over positions, each growing and answering in about logarithmic time."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")

_BUCKET_BITS = 5


class PointIndex(Generic[T]):
    """Items at points, found by interval. Buckets keep the sorted list short, and so cheap to insert into."""

    def __init__(self) -> None:
        self._keys: list[int] = []
        self._buckets: dict[int, list[tuple[int, T]]] = {}

    def add(self, point: int, item: T) -> None:
        key = point >> _BUCKET_BITS
        if key not in self._buckets:
            self._buckets[key] = []
            insort(self._keys, key)
        self._buckets[key].append((point, item))

    def within(self, first: int, last: int) -> Iterator[T]:
        keys = self._keys
        for index in range(bisect_left(keys, first >> _BUCKET_BITS), bisect_left(keys, (last >> _BUCKET_BITS) + 1)):
            yield from [item for point, item in self._buckets[keys[index]] if first <= point <= last]


class IntervalIndex(Generic[T]):
    """Items over intervals, found by point. A segment tree whose nodes exist only where they hold something."""

    def __init__(self) -> None:
        self._levels: list[dict[int, list[T]]] = []

    def add(self, first: int, last: int, item: T) -> None:
        low, high, level = first, last + 1, 0
        while low < high:
            if level == len(self._levels):
                self._levels.append({})
            if low & 1:
                self._levels[level].setdefault(low, []).append(item)
            if high & 1:
                self._levels[level].setdefault(high - 1, []).append(item)
            low, high, level = (low + 1) >> 1, high >> 1, level + 1

    def around(self, point: int) -> Iterator[T]:
        for level, nodes in enumerate(self._levels):
            yield from nodes.get(point >> level, ())
