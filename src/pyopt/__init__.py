"""A pure-Python compiler for a subset of MLIR."""

from typing import TYPE_CHECKING

from pyopt import lazy

__version__ = "0.1.0"
__all__ = ["Error", "PassManager", "check", "compile", "load", "parse", "parse_file", "prove", "run", "verify"]

if TYPE_CHECKING:
    from pyopt.backends import compile, load
    from pyopt.checking import check, prove
    from pyopt.interpreter import run
    from pyopt.ir import Error, verify
    from pyopt.manager import PassManager
    from pyopt.syntax import parse, parse_file
else:
    # Each name is imported on first use, so that a command loads only the layers that it runs. Type checkers must not
    # see `__getattr__`, or they would accept any name.
    _HOMES = {
        "Error": "ir",
        "PassManager": "manager",
        "check": "checking",
        "compile": "backends",
        "load": "backends",
        "parse": "syntax",
        "parse_file": "syntax",
        "prove": "checking",
        "run": "interpreter",
        "verify": "ir",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'pyopt' has no attribute '{name}'")
        return getattr(lazy.load(f"pyopt.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
