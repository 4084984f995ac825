from itertools import combinations, permutations
from random import Random

import pytest

import pyopt
from pyopt.analysis.liveness import peak
from pyopt.memory.planning.offsets import beneath, pack
from pyopt.memory.planning.requests import Request, SearchBudget, extent, round_up
from pyopt.memory.planning.search import search
from tests.support import transformed


def meet(a, b):
    return a.start < b.end and b.start < a.end


def assert_apart(requests, offsets):
    assert all(offset % request.alignment == 0 for request, offset in zip(requests, offsets, strict=True))
    for (a, at), (b, bt) in combinations(zip(requests, offsets, strict=True), 2):
        assert not meet(a, b) or at + a.size <= bt or bt + b.size <= at


def random_requests(seed, count, times, largest):
    random = Random(seed)
    starts = sorted(random.randrange(times) for _ in range(count))
    return [
        Request(at, at + random.randint(1, times // 2), random.randint(1, largest), 1 << random.randrange(3))
        for at in starts
    ]


def jigsaw(seed, count, capacity=4096):
    """Cuts a full rectangle into buffers, laying each across a stretch of the lowest level, so no room is to spare."""
    random, heights, requests = Random(seed), [0] * (count // 2), []
    while (level := min(heights)) < capacity:
        start = end = heights.index(level)
        while end < len(heights) and heights[end] == level and (end == start or random.random() < 0.85):
            end += 1
        steps = [height - level for height in heights[max(start - 1, 0) : end + 1] if height > level]
        size = random.choice(steps) if steps and random.random() < 0.6 else random.randint(100, 900)
        size = min(size, capacity - level)
        heights[start:end] = [level + size] * (end - start)
        requests.append(Request(start, end, size, 1))
    return sorted(requests, key=lambda each: (each.start, random.random()))


def least_by_brute_force(requests):
    def stacked(order):
        tops = []
        for request in order:
            floor = max((top for other, top in zip(order, tops, strict=False) if meet(request, other)), default=0)
            tops.append(round_up(floor, request.alignment) + request.size)
        return max(tops)

    return min(map(stacked, permutations(requests)))


@pytest.mark.parametrize("seed", range(20))
def test_buffers_that_are_alive_together_lie_apart(seed):
    requests = random_requests(seed, 40, 24, 999)
    offsets, least = pack(requests, SearchBudget(0.05))
    assert_apart(requests, offsets)
    assert peak(requests)[0] <= least <= extent(requests, offsets) <= 1.2 * peak(requests)[0]


@pytest.mark.parametrize("seed", range(40))
def test_the_search_is_complete(seed):
    requests = random_requests(seed, 6, 8, 9)
    least = least_by_brute_force(requests)
    offsets = search(requests, least, SearchBudget(10))
    assert_apart(requests, offsets)
    assert extent(requests, offsets) == least
    assert search(requests, least - 1, SearchBudget(10)) is None


@pytest.mark.parametrize("seed", [0, 3])
def test_the_search_reaches_the_bound_that_first_fit_misses(seed):
    requests = jigsaw(seed, 40)
    assert extent(requests, pack(requests, SearchBudget(0)).offsets) > 4096
    offsets, _ = pack(requests, SearchBudget(20), 4096)
    assert_apart(requests, offsets)
    assert extent(requests, offsets) == 4096


def test_a_search_that_is_cut_short_gives_the_same_plan_each_time():
    requests = jigsaw(1, 120)
    assert pack(requests, SearchBudget(0.1)) == pack(requests, SearchBudget(0.1))


def test_residuals_that_overlap_from_block_to_block_reach_the_lower_bound():
    block = [(0, 9, 5), (1, 3, 4), (2, 5, 4), (4, 7, 16), (6, 10, 4)]
    requests = [
        Request(2 * (8 * k + start), 2 * (8 * k + end) - 1, size, 1) for k in (0, 1) for start, end, size in block
    ]
    assert_apart(requests, offsets := pack(requests, SearchBudget(0)).offsets)
    assert extent(requests, offsets) == peak(requests)[0]


def test_very_many_buffers_alive_at_once():
    requests = [Request(k, k + 800, 8, 8) for k in range(1000)]
    assert_apart(requests, offsets := pack(requests, SearchBudget(0)).offsets)
    assert extent(requests, offsets) == 800 * 8


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_a_plan_holds_for_other_sizes(seed):
    requests, offsets = random_requests(seed, 30, 20, 50), {}
    resized = [Request(each.start, each.end, each.size * 37 % 101 + 1, 1) for each in requests]
    for index, supports in beneath(requests, pack(requests, SearchBudget(0)).offsets).items():
        offsets[index] = max((offsets[other] + resized[other].size for other in supports), default=0)
    assert_apart(resized, [offsets[index] for index in range(30)])


def program(requests):
    events = sorted(event for at, r in enumerate(requests) for event in [(r.start, True, at), (r.end, False, at)])
    lines = [
        f"{f'%b{at} = memref.alloc()' if starts else f'memref.dealloc %b{at}'} : memref<{requests[at].size}xi8>"
        for _, starts, at in events
    ]
    return "\n".join(["func.func @main() {", *lines, "return }"])


@pytest.mark.parametrize(
    ("requests", "options", "words"),
    [
        (jigsaw(0, 40), "capacity=4095", "too small: .* so no offsets can fit them"),
        (jigsaw(0, 40), "capacity=4096 time-limit=0", "not reached within the time limit, though it may be possible"),
        ([Request(0, 2, 3, 1)] * 2, "capacity=6 alignment=4", "too small: .* a complete search shows"),
    ],
)
def test_impossible_is_told_from_not_reached(requests, options, words):
    with pytest.raises(pyopt.Error, match=words):
        transformed(program(requests), f"plan-memory{{{options}}}")
