"""The flags of `mlir-runner`, which make `pyopt-run` behave as that does."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from pyopt import ir
from pyopt.cli.flags import CommandFlag

_RESULTS = {"f32": (ir.F32,), "i32": (ir.I32,), "i64": (ir.I64,), "void": ()}
_BUILT_IN_LIBRARY = re.compile(r"(lib)?mlir_(c_runner_utils|runner_utils|float16_utils)\.")
_LEVELS = ("O0", "O1", "O2", "O3")

_flag = partial(CommandFlag, section="As mlir-runner")
RUNNER_PARAMETERS = (
    _flag("--entry-point-result", type=click.Choice(list(_RESULTS)), help="What the function returns; by default f32."),
    _flag("--shared-libs", metavar="LIB,...", multiple=True, help="Load these libraries. MLIR's own are built in."),
    *(_flag(f"--{level}", level, is_flag=True, help="Accepted; it changes no result.") for level in _LEVELS),
)


def is_runner(given: Mapping[str, Any]) -> bool:
    return any(given[name] for name in ("entry_point_result", "shared_libs", *_LEVELS))


def foreign_libraries(given: Mapping[str, Any]) -> list[str]:
    """Those that only native code can call."""
    paths = [path for paths in given["shared_libs"] for path in paths.split(",") if path]
    return [path for path in paths if not _BUILT_IN_LIBRARY.match(Path(path).name)]


def load_libraries(paths: Sequence[str]) -> None:
    for path in paths:
        try:
            ctypes.CDLL(str(Path(path).absolute()) if Path(path).exists() else path, ctypes.RTLD_GLOBAL)
        except OSError as error:
            raise ir.Error(f"cannot load the library '{path}': {error}") from None


def check_results(function: ir.FunctionLike, signature: ir.FunctionType, given: Mapping[str, Any]) -> None:
    if signature.results != _RESULTS[name := given["entry_point_result"] or "f32"]:
        raise function.error(f"has the type {signature}, but --entry-point-result is {name}")


def print_as_runner(results: Sequence[Any], signature: ir.FunctionType) -> None:
    for result, type in zip(results, signature.results, strict=True):
        print(f"{float(result):e}" if type is ir.F32 else int(result))
