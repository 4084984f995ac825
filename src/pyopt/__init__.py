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
    # A command loads only the layers that it runs.
    _HOMES = {
        ".backends": "compile load",
        ".checking": "check prove",
        ".interpreter": "run",
        ".ir": "Error verify",
        ".manager": "PassManager",
        ".syntax": "parse parse_file",
    }
    __getattr__, __dir__ = lazy.exports(__name__, _HOMES)
