"""Arguments from the command line, and results to it."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click
import numpy as np

from pyopt import ir
from pyopt.cli.streams import open_output
from pyopt.interpreter.calling import convert_arguments, random_arguments
from pyopt.interpreter.numbers import Array
from pyopt.ir.diagnostics import counted

T = TypeVar("T")

_SPELLINGS = {"nan": "NaN", "inf": "Infinity", "True": "true", "False": "false"}


def gather_arguments(
    function: ir.FunctionLike, signature: ir.FunctionType, archive: str | None, values: Sequence[str], seed: int | None
) -> list[Array]:
    """Each argument comes from `values`, or else from the archive, or else is made up if there is a seed."""
    count = len(signature.inputs)
    found = (_read_archive(archive, count) if archive else {}) | dict(enumerate(map(_read_value, values)))
    if missing := [position for position in range(count) if position not in found]:
        if seed is None:
            what = f"argument {missing[0]}, of type {signature.inputs[missing[0]]}, is not given"
            error = ir.Error(f"@{function.sym_name} takes {counted(count, 'argument')}, but {what}", function.location)
            raise error.note("give it with --input or --inputs, or use --random-inputs")
        found = dict(enumerate(random_arguments(function, signature, seed))) | found
    return convert_arguments(function, signature, [found[position] for position in sorted(found)])


def _read_archive(path: str, count: int) -> dict[int, Any]:
    return _read(path, lambda file: {n: file[f"arg{n}"] for n in range(count) if f"arg{n}" in file.files}, ".npz")


def _read_value(text: str) -> Any:
    if text.endswith(".npy"):
        return _read(text, lambda array: array.view(), ".npy")
    try:
        return json.loads(re.sub(r"\b(nan|inf|True|False)\b", lambda word: _SPELLINGS[word[0]], text))
    except (ValueError, RecursionError):
        raise click.UsageError(
            f"--input takes a number, a list such as [[1,2],[3,4]] or a .npy file, not '{text}'"
        ) from None


def _read(path: str, extract: Callable[[Any], T], kind: str) -> T:
    try:
        with open(path, "rb") as file:
            return extract(np.load(file))
    except OSError as error:
        raise ir.Error(f"cannot read '{path}': {error.strerror or error}") from None
    except Exception:  # a damaged file fails in numpy, zipfile or zlib, each in its own ways
        raise ir.Error(f"cannot read '{path}': it is not a {kind} file of numbers") from None


def save_results(results: Sequence[Any], path: str) -> None:
    arrays: dict[str, Any] = {f"result{position}": np.asarray(result) for position, result in enumerate(results)}
    for name, array in arrays.items():
        if array.dtype == object:
            raise ir.Error(f"cannot write {name} to '{path}': numpy's files hold no integers wider than 64 bits")
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    with open_output(path) as file:
        file.write(archive.getbuffer())


def print_results(results: Sequence[Any], types: Sequence[ir.Type]) -> None:
    for position, (result, type) in enumerate(zip(results, types, strict=True)):
        array = np.asarray(result)
        text = np.array2string(array, 120, separator=", ", formatter={"all": lambda item: str(item).lower()})
        print(f"result{position}: {type} =", text, sep="\n" if array.ndim > 1 else " ")
