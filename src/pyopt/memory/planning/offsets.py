"""Gives offsets to buffers so that no two overlap while both are live.

This is dynamic storage allocation, whose best answer is NP-hard to find. The peak of the live ranges is a lower bound,
which first-fit in one of a few orders usually reaches.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from pyopt.analysis.liveness import LiveRange, peak

_MOST_NEIGHBOURS = 512
"""If on average a buffer is alive beside more than this many others, the pairs are not listed."""
_ROUNDS = 4


@dataclass(frozen=True)
class Request(LiveRange):
    alignment: int


_ORDERS: tuple[Callable[[Request], tuple[int, int]], ...] = (
    lambda request: (-request.size, request.start),
    lambda request: (-request.size, -request.end),
    lambda request: (request.start - request.end, -request.size),
    lambda request: ((request.start - request.end) * request.size, request.start),
    lambda request: (request.start, 0),
    lambda request: (-request.end, 0),
)


def extent(requests: Sequence[Request], offsets: Sequence[int]) -> int:
    return max(offset + request.size for request, offset in zip(requests, offsets, strict=True))


def pack(requests: Sequence[Request]) -> list[int]:
    """Returns the offsets of the best of several attempts. It stops within a thousandth of the lower bound."""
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
    """Lists, in order, each position at which a buffer starts (True) or ends, with the index of the buffer."""
    return sorted(
        event for index, r in enumerate(requests) for event in [(r.start, True, index), (r.end, False, index)]
    )


def _neighbours(requests: Sequence[Request]) -> list[list[int]] | None:
    """Builds the interference graph: for each buffer, the others that are live together with it."""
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
    return (number + multiple - 1) // multiple * multiple
