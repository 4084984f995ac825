"""The commands that a RUN line may name."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module

from pyopt.cli.command import invoke
from pyopt.cli.failures import FAULT, USAGE
from pyopt.testing.file_check import PACKAGE, find_file_check, run_file_check
from pyopt.testing.processes import Call, ProcessOutcome, Tool, run_function, run_program

OPTIMIZERS = ("pyopt", "mlir-opt")
UTILITIES = ("cat", "cp", "echo", "head", "mkdir", "rm", "sed", "sort", "tail", "touch", "tr", "uniq", "wc")
"""The system's programs whose status 1 may mean wrong usage or a missing file, so that `not` cannot go with them."""

_COMPARERS = ("cmp", "diff", "grep")


def _pyopt(module: str, *flags: str) -> Tool:
    def main(arguments: Sequence[str]) -> int:
        return invoke(import_module(f"pyopt.cli.{module}").command, [*flags, *arguments])

    return partial(run_function, main)


def _file_check(call: Call) -> ProcessOutcome:
    return run_file_check(find_file_check(), call)


def _count(arguments: Sequence[str]) -> int:
    """LLVM's `count N`, which passes if its input has N lines."""
    if len(arguments) != 1 or not arguments[0].isdecimal():
        print("count takes one number", file=sys.stderr)
        return USAGE
    if (lines := sys.stdin.buffer.read().count(b"\n")) != int(arguments[0]):
        print(f"expected {arguments[0]} lines, found {lines}", file=sys.stderr)
        return FAULT
    return 0


TOOLS: dict[str, Tool] = {
    **dict.fromkeys(OPTIMIZERS, _pyopt("opt")),
    "pyopt-run": _pyopt("run"),
    "mlir-runner": _pyopt("run", "-O0"),  # any flag of mlir-runner makes it print results as that does
    **dict.fromkeys(("pyopt-translate", "mlir-translate"), _pyopt("translate")),
    "pyopt-export": _pyopt("export"),
    "FileCheck": _file_check,
    PACKAGE: partial(run_file_check, PACKAGE),
    "count": partial(run_function, _count),
    **{name: partial(run_program, name) for name in (*_COMPARERS, *UTILITIES)},
}
