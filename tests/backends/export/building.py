"""Builds and runs exports, on this machine or under qemu."""

import subprocess

import numpy as np
import pytest

import pyopt
from pyopt.runtime.numbers import dtype_of
from tests.support import parse, tool

pytest.importorskip("llvmlite")
from pyopt.backends.export import export

EMULATORS = {
    None: None,
    "aarch64-linux-gnu": "qemu-aarch64",
    "arm-linux-gnueabihf": "qemu-arm",
    "riscv64-linux-gnu": "qemu-riscv64",
}


def write(folder, text, name="model", **options):
    exported = export(parse(text), name, **options)
    for file, contents in exported.files.items():
        (folder / file).write_bytes(contents)
    return exported


def run_c(folder, *words, target=None, flags=()):
    """Builds all the C and the objects in a folder, and runs them."""
    sources = [path.name for pattern in ("*.c", "*.o") for path in sorted(folder.glob(pattern))]
    compiler = [tool(f"{target}-gcc"), "-static"] if target else [tool("cc")]
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", *flags]
    subprocess.run([*compiler, *strict, *sources, "-lm", "-o", "program"], cwd=folder, check=True)
    emulator = [tool(EMULATORS[target])] if target else []
    return subprocess.run([*emulator, "./program", *map(str, words)], cwd=folder, capture_output=True, text=True)


def call(folder, exported, arguments, *, target=None, weights=()):
    """Runs the example program. Returns its flat results, or what it says if it fails."""
    description, sizes = exported.description, []

    def dtype(array):
        element = pyopt.ir.element_of(array.type)
        return np.int32 if element is pyopt.ir.INDEX and target == "arm-linux-gnueabihf" else dtype_of(element)

    for array, value in zip(description.arguments, arguments, strict=True):
        np.asarray(value).astype(dtype(array)).tofile(folder / array.name)
        sizes += [size for size, stated in zip(np.shape(value), array.shape, strict=True) if stated is None]
    files = [array.name for array in description.arguments + description.results]
    done = run_c(folder, *weights, *sizes, *files, target=target)
    assert done.returncode in (0, 1), done
    return done.stderr or [np.fromfile(folder / array.name, dtype(array)) for array in description.results]


def assert_agrees(folder, text, arguments, target=None, **options):
    exported = write(folder, text, target=target, **options)
    results, expected = call(folder, exported, arguments, target=target), pyopt.run(parse(text), *arguments)
    assert not isinstance(results, str), results
    for ours, theirs in zip(results, expected if isinstance(expected, tuple) else [expected], strict=True):
        np.testing.assert_allclose(ours.astype(float), np.ravel(theirs).astype(float), rtol=1e-3, atol=1e-4)
    return exported
