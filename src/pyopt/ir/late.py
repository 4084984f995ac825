"""Look-ups by name that point up the layers, such as `str(op)` finding the printer."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any


@cache
def resolve(path: str) -> Any:
    """The object at `package.module:name`, imported on first need."""
    module, _, name = path.partition(":")
    return getattr(import_module(module), name)
