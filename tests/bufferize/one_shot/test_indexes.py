from random import Random

from pyopt.bufferize.one_shot.analysis.indexes import IntervalIndex, PointIndex


def test_both_indexes_find_what_a_scan_finds():
    random = Random(0)
    intervals = [sorted(random.choices(range(300), k=2)) for _ in range(200)]
    by_point, by_interval = PointIndex(), IntervalIndex()
    for number, (first, last) in enumerate(intervals):
        by_point.add(first, number)
        by_interval.add(first, last, number)
    for low, high in intervals:
        assert sorted(by_point.within(low, high)) == [
            n for n, (first, _) in enumerate(intervals) if low <= first <= high
        ]
        assert sorted(by_interval.around(low)) == [
            n for n, (first, last) in enumerate(intervals) if first <= low <= last
        ]
