"""Arrays in numpy's `.npy` and `.npz` files, which have no names for the floats of `ml_dtypes`."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np

from pyopt.runtime.numbers import Array

_E5M2_HEADER = b"{'descr': '<f1'"


def write_archive(file: BinaryIO, prefix: str, values: Sequence[Any], others: Mapping[str, Any] = {}) -> None:
    """Store the values as `prefix0`, `prefix1` and so on. Narrow floats become float32, which holds them exactly."""
    arrays: dict[str, Any] = {}
    for name, value in ({f"{prefix}{position}": value for position, value in enumerate(values)} | dict(others)).items():
        array = np.asarray(value)
        is_from_ml_dtypes = array.dtype.isbuiltin == 2
        arrays[name] = array.astype(np.float32) if is_from_ml_dtypes else array
    np.savez(file, **arrays)


def read_array(data: bytes) -> Array:
    """Reads the array in a `.npy` file.

    numpy saves a narrow float as raw bytes, which take their type from the argument that they are given to. The
    exception is `float8_e5m2`, which it saves under a name that it cannot read.
    """
    if _E5M2_HEADER not in data[:32]:
        return np.lib.format.read_array(io.BytesIO(data))
    import ml_dtypes

    return np.asarray(read_array(data.replace(_E5M2_HEADER, b"{'descr': '|u1'", 1)).view(ml_dtypes.float8_e5m2))
