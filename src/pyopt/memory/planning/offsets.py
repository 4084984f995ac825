"""Gives offsets to buffers so that no two overlap while both are alive. The best answer is NP-hard to find."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

_MOST_NEIGHBOURS = 512
"""If on average a buffer is alive beside more than this many others, the pairs are not listed."""
_ROUNDS = 4


class Request(NamedTuple):
    """A buffer that is alive from `start` to just before `end`."""

    start: int
    end: int
    size: int
    alignment: int


_ORDERS: tuple[Callable[[Request], tuple[int, int]], ...] = (
    lambda request: (-request.size, request.start),
    lambda request: (-request.size, -request.end),
    lambda request: (request.start - request.end, -request.size),
    lambda request: ((request.start - request.end) * request.size, request.start),
    lambda request: (request.start, 0),
    lambda request: (-request.end, 0),
)


def peak(requests: Sequence[Request]) -> tuple[int, int]:
    """The most bytes that are alive at once, which no arena can be smaller than, and when that first happens."""
    events = sorted([*((r.start, r.size) for r in requests), *((r.end, -r.size) for r in requests)])
    totals = list(accumulate(change for _, change in events))
    return max(totals), events[totals.index(max(totals))][0]


def extent(requests: Sequence[Request], offsets: Sequence[int]) -> int:
    return max(offset + request.size for request, offset in zip(requests, offsets, strict=True))


def pack(requests: Sequence[Request]) -> list[int]:
    """The offset of each. Keeps the best of several attempts, and stops within a thousandth of the lower bound."""
    bound, best = peak(requests)[0], _recycle(requests)
    attempts = _attempts(requests, bound)
    while extent(requests, best) > bound + bound // 1000 and (offsets := next(attempts, None)):
        best = min(best, offsets, key=partial(extent, requests))
    return best


def _attempts(requests: Sequence[Request], bound: int) -> Iterator[list[int]]:
    """Each order is tried again, with the buffers that stuck out above the bound moved to the front."""
    if (neighbours := _neighbours(requests)) is None:
        return
    orders = [sorted(range(len(requests)), key=list(map(key, requests)).__getitem__) for key in _ORDERS]
    for order in orders * _ROUNDS:
        yield (offsets := _first_fit(requests, neighbours, order))
        fits = [offset + request.size <= bound for request, offset in zip(requests, offsets, strict=True)]
        order.sort(key=fits.__getitem__)


def _events(requests: Sequence[Request]) -> list[tuple[int, bool, int]]:
    """Each time, whether a buffer starts or else ends then, and which."""
    return sorted(
        event for index, r in enumerate(requests) for event in [(r.start, True, index), (r.end, False, index)]
    )


def _neighbours(requests: Sequence[Request]) -> list[list[int]] | None:
    """For each buffer, those that are alive beside it."""
    found: list[list[int]] = [[] for _ in requests]
    alive: dict[int, None] = {}
    budget = _MOST_NEIGHBOURS * len(requests)
    for _, starts, index in _events(requests):
        if not starts:
            del alive[index]
            continue
        if (budget := budget - 2 * len(alive)) < 0:
            return None
        for other in alive:
            found[other].append(index)
        found[index] += alive
        alive[index] = None
    return found


def _first_fit(requests: Sequence[Request], neighbours: list[list[int]], order: list[int]) -> list[int]:
    """Put each buffer, in order, in the lowest gap that its neighbours leave."""
    spans: dict[int, tuple[int, int]] = {}
    for index in order:
        request, offset = requests[index], 0
        for low, high in sorted(spans[other] for other in neighbours[index] if other in spans):
            if offset + request.size <= low:
                break
            offset = max(offset, _round_up(high, request.alignment))
        spans[index] = offset, offset + request.size
    return [spans[index][0] for index in range(len(requests))]


def _recycle(requests: Sequence[Request]) -> list[int]:
    """Give each buffer the place of a dead one of its size, or else a new place."""
    offsets, top = [0] * len(requests), 0
    free: dict[tuple[int, int], list[int]] = {}
    for _, starts, index in _events(requests):
        request = requests[index]
        places = free.setdefault((request.size, request.alignment), [])
        if starts:
            offsets[index] = places.pop() if places else _round_up(top, request.alignment)
            top = max(top, offsets[index] + request.size)
        else:
            places.append(offsets[index])
    return offsets


def _round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
