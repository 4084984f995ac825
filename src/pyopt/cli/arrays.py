"""Arguments from the command line, and results to it."""

from __future__ import annotations

import io
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple
from zipfile import ZipFile

import click
import numpy as np

from pyopt import ir
from pyopt.ir.diagnostics import counted
from pyopt.runtime import safetensors
from pyopt.runtime.archives import read_array, write_archive
from pyopt.runtime.calling import argument_names, convert_arguments, random_arguments
from pyopt.runtime.numbers import Array
from pyopt.runtime.printing import number_text
from pyopt.streams import open_output

_SPELLINGS = {"nan": "NaN", "inf": "Infinity", "True": "true", "False": "false"}


class Stored(NamedTuple):
    """The arguments that a file gives, by position."""

    arrays: dict[int, Array]
    are_weights: bool = False
    """Whether they were found by name. Other arguments then fill the positions that are left."""


def read_stored(path: str | None, function: ir.FunctionLike, signature: ir.FunctionType) -> Stored:
    if path is None or not path.endswith(".safetensors"):
        return Stored(_read_archive(path, len(signature.inputs)) if path else {})
    with reading(path, ".safetensors") as file:
        contents = file.read()
    tensors, names = safetensors.read(contents, path), argument_names(function, signature)
    if tensors.keys().isdisjoint(names):
        error = ir.Error(f"'{path}' holds no argument: its tensors must be named as the arguments are, by pyopt.name")
        raise error.note(
            f"it has {', '.join(list(tensors)[:3]) or 'none'}, and the function takes {', '.join(names[:3]) or 'none'}"
        )
    return Stored({at: tensors[name].to_array() for at, name in enumerate(names) if name in tensors}, are_weights=True)


def gather_arguments(
    function: ir.FunctionLike, signature: ir.FunctionType, stored: Stored, values: Sequence[str], seed: int | None
) -> list[Array]:
    """Takes each argument from `values`, or else from the file, or else makes it up if there is a seed."""
    count = len(signature.inputs)
    free = (at for at in itertools.count() if not (stored.are_weights and at in stored.arrays))
    found = stored.arrays | dict(zip(free, map(_read_value, values), strict=False))
    if missing := [position for position in range(count) if position not in found]:
        if seed is None:
            what = f"argument {missing[0]}, of type {signature.inputs[missing[0]]}, is not given"
            error = ir.Error(f"@{function.sym_name} takes {counted(count, 'argument')}, but {what}", function.location)
            raise error.note("give it with --input or --inputs, or use --random-inputs")
        found = dict(enumerate(random_arguments(function, signature, seed))) | found
    return convert_arguments(function, signature, [found[position] for position in sorted(found)])


def _read_archive(path: str, count: int) -> dict[int, Array]:
    """Reads the arrays `arg0`, `arg1` and so on, or if there are none, the results of an earlier run."""
    with reading(path, ".npz") as file, ZipFile(file) as archive:
        names = [member.removesuffix(".npy") for member in archive.namelist()]
        for prefix in ("arg", "result"):
            positions = [position for position in range(count) if f"{prefix}{position}" in names]
            if positions or not count:
                return {position: read_array(archive.read(f"{prefix}{position}.npy")) for position in positions}
    error = ir.Error(f"'{path}' holds no argument: its arrays must be named arg0, arg1 and so on")
    raise error.note(f"it has {', '.join(names) or 'no arrays'}")


def _read_value(text: str) -> Any:
    if text.endswith(".npy"):
        with reading(text, ".npy") as file:
            return read_array(file.read())
    try:
        return json.loads(re.sub(r"\b(nan|inf|True|False)\b", lambda word: _SPELLINGS[word[0]], text))
    except (ValueError, RecursionError):
        forms = "a number, a list such as [[1,2],[3,4]] or a .npy file"
        raise click.UsageError(f"--input takes {forms}, not '{text}'") from None


@contextmanager
def reading(path: str, kind: str) -> Iterator[BinaryIO]:
    try:
        with open(path, "rb") as file:
            yield file
    except OSError as error:
        raise ir.Error(f"cannot read '{path}': {error.strerror or error}") from None
    except Exception:  # a damaged file fails in numpy, zipfile or zlib, each in its own ways
        raise ir.Error(f"cannot read '{path}': it is not a {kind} file of numbers") from None


def save_results(results: Sequence[Any], path: str) -> None:
    for position, result in enumerate(results):
        if np.asarray(result).dtype == object:
            problem = "numpy's files hold no integers wider than 64 bits"
            raise ir.Error(f"cannot write result{position} to '{path}': {problem}")
    write_archive(archive := io.BytesIO(), "result", results)
    with open_output(path) as file:
        file.write(archive.getbuffer())


def _element_text(item: Any) -> str:
    return number_text(item) if type(item) is int else str(item).lower()


def print_results(results: Sequence[Any], types: Sequence[ir.Type]) -> None:
    for position, (result, type) in enumerate(zip(results, types, strict=True)):
        array = np.asarray(result)
        text = np.array2string(array, 120, separator=", ", formatter={"all": _element_text})
        print(f"result{position}: {type} =", text, sep="\n" if array.ndim > 1 else " ")
