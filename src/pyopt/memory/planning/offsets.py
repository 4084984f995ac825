"""Gives offsets to buffers so that no two overlap while both are live.

This is dynamic storage allocation, whose best answer is NP-hard to find. The peak of the live ranges is a lower bound,
which first-fit in one of a few orders usually reaches. Where it does not, a search takes over.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from pyopt import lazy
from pyopt.analysis.liveness import peak
from pyopt.memory.planning.requests import OutOfTimeError, Request, SearchBudget, extent, round_up

_MOST_NEIGHBOURS = 512
"""If on average a buffer is alive beside more than this many others, the pairs are not listed."""
_ROUNDS = 4


_ORDERS: tuple[Callable[[Request], tuple[int, int]], ...] = (
    lambda request: (-request.size, request.start),
    lambda request: (-request.size, -request.end),
    lambda request: (request.start - request.end, -request.size),
    lambda request: ((request.start - request.end) * request.size, request.start),
    lambda request: (request.start, 0),
    lambda request: (-request.end, 0),
)


class Packing(NamedTuple):
    offsets: list[int]
    least: int
    """No plan takes fewer bytes than this."""


def pack(requests: Sequence[Request], budget: SearchBudget, capacity: int | None = None) -> Packing:
    """Gives the first plan that is within the capacity, or with none, the smallest that is found in the time.

    `requests` are in the order of their starts.
    """
    least, offsets = peak(requests)[0], _greedy(requests)
    unit = min(request.alignment for request in requests)
    goal = low = capacity or _nearly(peak([replace(each, size=round_up(each.size, unit)) for each in requests])[0])
    while least <= goal < extent(requests, offsets):
        try:
            if (found := _within(requests, offsets, goal, budget if capacity else budget.half())) is None:
                least = low = goal + 1
            offsets = found or offsets
        except OutOfTimeError:
            low = goal + 1
        if capacity or budget.seconds <= 0 or extent(requests, offsets) <= _nearly(low):
            break
        goal = (low + extent(requests, offsets)) // 2
    return Packing(offsets, least)


def _nearly(bound: int) -> int:
    return bound + bound // 1000


def _within(requests: Sequence[Request], offsets: list[int], capacity: int, budget: SearchBudget) -> list[int] | None:
    """Searches anew in each stretch of time that sticks out, and that shares no buffer with another."""
    with lazy.importing():
        from pyopt.memory.planning.search import search  # it needs numpy, and most plans do not

    reach = list(accumulate((request.end for request in requests), max))
    cuts = [at for at in range(1, len(requests)) if reach[at - 1] <= requests[at].start]
    offsets = offsets.copy()
    for part in map(slice, [0, *cuts], [*cuts, len(requests)]):
        if extent(requests[part], offsets[part]) > capacity:
            if (found := search(requests[part], capacity, budget)) is None:
                return None
            offsets[part] = found
    return offsets


def _greedy(requests: Sequence[Request]) -> list[int]:
    """Returns the offsets of the best of several attempts. It stops within a thousandth of the lower bound."""
    bound, best = peak(requests)[0], _recycle(requests)
    attempts = _attempts(requests, bound)
    while extent(requests, best) > _nearly(bound) and (offsets := next(attempts, None)):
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
            offset = max(offset, round_up(high, request.alignment))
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
            offsets[index] = places.pop() if places else round_up(top, request.alignment)
            top = max(top, offsets[index] + request.size)
        else:
            places.append(offsets[index])
    return offsets


def beneath(requests: Sequence[Request], offsets: Sequence[int]) -> dict[int, list[int]]:
    """Lists the buffers from the bottom up, each with those that are at some time next beneath it."""
    tops: list[int | None] = [None] * len(starts := sorted({request.start for request in requests}))
    found: dict[int, list[int]] = {}
    for index in sorted(range(len(requests)), key=offsets.__getitem__):
        span = slice(bisect_left(starts, requests[index].start), bisect_left(starts, requests[index].end))
        found[index] = [other for other in dict.fromkeys(tops[span]) if other is not None]
        tops[span] = [index] * (span.stop - span.start)
    return found
