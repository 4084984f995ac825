"""Look-ups by name that point up the layers, such as `str(op)` finding the printer."""

from __future__ import annotations

from functools import cache, partial
from typing import Any

from pyopt import lazy


@cache
def resolve(path: str) -> Any:
    """The object at `package.module:name`, imported on first need."""
    module, _, name = path.partition(":")
    return getattr(lazy.load(module), name)


def is_built_in(definition: object) -> bool:
    """Whether a class or function is pyopt's own. A test checks those, so that start-up need not."""
    inner = definition.func if isinstance(definition, partial) else definition
    return (getattr(inner, "__module__", None) or "").startswith("pyopt.")


def check_function(function: Any, *parameters: str) -> None:
    """Raise a TypeError unless a plugin's function can be called with these arguments."""
    if not is_built_in(function):
        resolve("pyopt.ir.schema.plugin_checks:check_parameters")(function, parameters)


def check_subclass(subclass: type) -> None:
    """Raise a TypeError unless the methods of a plugin's class can be called as those that they replace."""
    if not is_built_in(subclass):
        resolve("pyopt.ir.schema.plugin_checks:check_overrides")(subclass)
