"""Imports on first need, which threads take turns at.

Python locks a module before its package. Two threads that enter a new package by different modules can therefore each
hold what the other needs, and one of them fails.
"""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from importlib.util import resolve_name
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


def exports(package: str, homes: Mapping[str, str]) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of a package whose names load on first use. `homes` lists them by their module.

    Type checkers must not see that `__getattr__`, or they would accept any name.
    """
    modules = {name: resolve_name(home, package) for home, names in homes.items() for name in names.split()}

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        return getattr(load(modules[name]), name)

    return find, lambda: [*vars(sys.modules[package]), *modules]


def _is_importing() -> bool:
    """Such a thread has its turn already, or holds the lock of a module and so must not wait for one."""
    return any(frame.f_globals.get("__name__") == "importlib._bootstrap" for frame, _ in traceback.walk_stack(None))
