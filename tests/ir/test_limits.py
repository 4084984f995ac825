import sys
from concurrent.futures import ThreadPoolExecutor
from time import sleep

from pyopt.ir.limits import deeper_stack, reserve_stack


def test_reserving_stack_in_one_thread_does_not_undo_what_another_borrows(monkeypatch):
    reserve_stack()
    read_limit, limit = sys.getrecursionlimit, sys.getrecursionlimit()

    def read_and_yield():
        found = read_limit()
        sleep(0.001)
        return found

    def borrow():
        with deeper_stack(100):
            sleep(0.001)
            return read_limit()

    monkeypatch.setattr(sys, "getrecursionlimit", read_and_yield)
    with ThreadPoolExecutor(4) as pool:
        jobs = [(pool.submit(borrow), pool.submit(reserve_stack)) for _ in range(20)]
    assert min(borrowed.result() for borrowed, _ in jobs) >= limit + 100
    assert read_limit() == limit
