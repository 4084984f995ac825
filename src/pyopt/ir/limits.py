"""Bounds on input. They keep every recursive walk of the IR within Python's stack."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

MAX_REGION_DEPTH = 256
MAX_ATTRIBUTE_DEPTH = 64
MAX_AFFINE_DEPTH = 256
MAX_RANK = 256
MAX_INTEGER_WIDTH = (1 << 24) - 1

_FRAMES_PER_REGION = 32
_RECURSION_LIMIT_LOCK = threading.Lock()  # all threads share the limit, so each change reads and writes it at once


def reserve_stack() -> None:
    """Make sure that IR nested to the limit fits. Python frames live on the heap, so this is safe."""
    with _RECURSION_LIMIT_LOCK:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 2000 + _FRAMES_PER_REGION * MAX_REGION_DEPTH))


@contextmanager
def deeper_stack(frames: int) -> Iterator[None]:
    """Allow so many more frames for a while. Threads leave in any order, so each takes back only its share."""
    reserve_stack()  # first, or the extra frames would pass for the reserve and take it with them
    _move_recursion_limit(frames)
    try:
        yield
    finally:
        _move_recursion_limit(-frames)


def _move_recursion_limit(frames: int) -> None:
    with _RECURSION_LIMIT_LOCK:
        sys.setrecursionlimit(sys.getrecursionlimit() + frames)
