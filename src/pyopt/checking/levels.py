"""Takes a tensor program down through every level."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.checking.behaviour import Behaviour, Options
from pyopt.checking.each import Checker
from pyopt.manager import PassManager

_SECONDS = 0.1
_ONE_SHOT = "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops}"
"""Alone, it frees nothing."""
ROUTES = (
    (_ONE_SHOT,),
    ("bufferize-pipeline", "convert-linalg-to-loops", "lower-to-llvm-pipeline"),
    ("inline,canonicalize,cse,lower-to-llvm-pipeline",),
)
"""Each starts from the tensor program, and each of its pipelines ends at a level."""


def check_levels(module: ir.Op, **options: Any) -> None:
    """Compare a tensor program with its forms after One-Shot, on freed buffers, in loops and in the LLVM dialect.

    `module` is left as it is. The keywords and the errors are those of `check`, but no reproducer is saved.
    """
    check_routes(module, ROUTES, Options(**options))


def check_routes(module: ir.Op, routes: Sequence[Sequence[str]], settings: Options) -> None:
    original = Behaviour.observe(module, settings, _SECONDS)
    if original.gap:
        raise original.gap
    for route in routes:
        try:
            _follow(original, route)
        except ir.Error:
            # Only now is it worth running the program after every pass, to find the one to blame.
            check_copy(module, ",".join(route), settings)
            raise


def check_copy(module: ir.Op, pipeline: str, options: Options) -> None:
    """Runs `check` on a copy of `module`, and saves no reproducer."""
    manager, copy = PassManager.parse(pipeline), module.clone()
    with Checker(options).watching(manager, copy):
        manager.run(copy)


def _follow(original: Behaviour, route: Sequence[str]) -> None:
    module = original.module.clone()
    for pipeline in route:
        PassManager.parse(pipeline).run(module)
        leak = original.compare(module).leak()
        if leak and pipeline != _ONE_SHOT:
            raise leak
