"""Imports on first need, which threads take turns at.

Python locks a module before its package. Two threads that enter a new package by different modules can therefore each
hold what the other needs, and one of them fails.
"""

from __future__ import annotations

import sys
import traceback
from contextlib import AbstractContextManager, nullcontext
from threading import Lock
from types import ModuleType

_TURN = Lock()
_COMPLETE: set[str] = set()


def importing() -> AbstractContextManager[object]:
    """The context for an `import` statement within a function."""
    return nullcontext() if _is_importing() else _TURN


def load(name: str) -> ModuleType:
    """The module of that name. It is incomplete only if this thread is in the middle of importing it."""
    if name not in _COMPLETE:
        with importing():
            __import__(name)  # unlike `import_module`, it tolerates a cycle of waits
        if not _is_importing():
            _COMPLETE.add(name)
    return sys.modules[name]


def _is_importing() -> bool:
    """Such a thread has its turn already, or holds the lock of a module and so must not wait for one."""
    return any(frame.f_globals.get("__name__") == "importlib._bootstrap" for frame, _ in traceback.walk_stack(None))
