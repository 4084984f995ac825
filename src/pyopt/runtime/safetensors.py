"""Reads and writes safetensors: the length of a header, that header in JSON, and the bytes of the tensors."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pyopt import ir
from pyopt.runtime.numbers import Array, dtype_of
from pyopt.syntax.parsing.parser import parse_type

FORMAT = {"pyopt.format": "1"}
"""The metadata of a file that pyopt writes."""
_WIDTHS = {"BOOL": 1, "F8_E4M3": 1, "F8_E5M2": 1, "BF16": 2, **{f"{k}{8 * n}": n for k in "IUF" for n in (1, 2, 4, 8)}}
_OTHER_TYPES = {"BOOL": "i1", "F8_E4M3": "f8E4M3FN", "F8_E5M2": "f8E5M2", "BF16": "bf16"}


class Tensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    data: bytes | memoryview

    @property
    def width(self) -> int:
        return _WIDTHS[self.dtype]

    def to_array(self) -> Array:
        """A view of the data."""
        kinds = {"I": "i", "U": "ui", "F": "f"}
        element = parse_type(_OTHER_TYPES.get(self.dtype) or kinds[self.dtype[0]] + self.dtype[1:])
        return np.frombuffer(self.data, dtype_of(element)).reshape(self.shape)


def read(contents: bytes, name: str) -> dict[str, Tensor]:
    """The tensors of a file, but for those of a type that pyopt lacks."""
    start = 8 + int.from_bytes(contents[:8], "little")
    body, tensors = memoryview(contents)[start:], {}
    try:
        header = json.loads(contents[8:start])
        version = (header.pop("__metadata__", None) or {}).get("pyopt.format", "1")
        for key, entry in header.items():
            tensor = Tensor(entry["dtype"], tuple(entry["shape"]), body[slice(*entry["data_offsets"])])
            if tensor.dtype in _WIDTHS:
                if len(tensor.data) != math.prod(tensor.shape) * tensor.width:
                    raise ir.Error(f"the tensor {key!r} in '{name}' does not have the bytes that its shape needs")
                tensors[key] = tensor
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise ir.Error(f"'{name}' is not a safetensors file") from None
    if version != FORMAT["pyopt.format"]:
        raise ir.Error(f"'{name}' is in format {version}, which a later pyopt wrote")
    return tensors


def write(tensors: Mapping[str, Tensor]) -> bytes:
    """The widest elements go first, so that all are aligned with no gaps, which the format forbids."""
    header: dict[str, object] = {"__metadata__": FORMAT}
    ordered, end = sorted(tensors.items(), key=lambda item: -item[1].width), 0
    for key, (dtype, shape, data) in ordered:
        header[key] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end := end + len(data)]}
    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-(8 + len(text)) % 64)
    return b"".join([len(text).to_bytes(8, "little"), text, *(tensor.data for _, tensor in ordered)])
