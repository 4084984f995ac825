"""A pure-Python compiler for a subset of MLIR."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from pyopt.backends import compile
    from pyopt.checking import check
    from pyopt.interpreter import run
    from pyopt.ir import Error, verify
    from pyopt.manager import PassManager
    from pyopt.syntax import parse, parse_file

__all__ = ["Error", "PassManager", "check", "compile", "parse", "parse_file", "run", "verify"]

# Each name is imported on first use, so that a command loads only the layers that it runs.
_HOMES = {
    "Error": "ir",
    "PassManager": "manager",
    "check": "checking",
    "compile": "backends",
    "parse": "syntax",
    "parse_file": "syntax",
    "run": "interpreter",
    "verify": "ir",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pyopt' has no attribute '{name}'")
    from importlib import import_module

    return getattr(import_module(f"pyopt.{_HOMES[name]}"), name)
