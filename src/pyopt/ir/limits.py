"""Bounds on input. They keep every recursive walk of the IR within Python's stack."""

from __future__ import annotations

import sys

MAX_REGION_DEPTH = 256
MAX_ATTRIBUTE_DEPTH = 64
MAX_AFFINE_DEPTH = 256
MAX_RANK = 256
MAX_INTEGER_WIDTH = (1 << 24) - 1

_FRAMES_PER_REGION = 32


def reserve_stack() -> None:
    """Make sure that IR nested to the limit fits. Python frames live on the heap, so this is safe."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 2000 + _FRAMES_PER_REGION * MAX_REGION_DEPTH))
