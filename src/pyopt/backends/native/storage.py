"""A compiled function in a file.

The file has a line that names the format, a line of JSON, and then the blobs that the JSON lists, each of which starts
at a multiple of 64 bytes. The first line ends with the CRC-32 of all that follows it.
"""

from __future__ import annotations

import json
import os
import re
import zlib
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.backends.native.artifact import Artifact, Frame
from pyopt.backends.native.call_memory import CACHE_LINE, aligned_bytes
from pyopt.backends.processors import host_processor
from pyopt.ir.builtin.locations import as_attribute
from pyopt.lowering.runtime_checks import Fault
from pyopt.runtime.numbers import dtype_of
from pyopt.streams import open_output
from pyopt.syntax import parse_attribute

_MAGIC = b"pyopt native function, format "
_FORMAT = 1
"""Also of how the code calls the runtime in `support/`."""
_FIRST_LINE = 64


def save(artifact: Artifact, path: str | os.PathLike[str]) -> None:
    arrays = [np.frombuffer(artifact.code, np.uint8), *artifact.constants.values(), *artifact.bound.values()]
    if any(array.dtype == object for array in arrays):
        raise ir.Error(f"cannot write '{path}': a bound argument has integers wider than 64 bits")
    blobs = [np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in arrays]
    description = artifact._asdict() | {
        "processor": host_processor()[:3],
        "sizes": [blob.size for blob in blobs],
        "code": None,
        "constants": list(artifact.constants),
        "bound": [(at, array.shape) for at, array in artifact.bound.items()],
        "returned": list(artifact.returned.items()),
        "failures": [each.to_data() if isinstance(each, Fault) else each for each in artifact.failures],
    }
    text = json.dumps(description, default=_spelled).encode()
    parts: list[Any] = [text + b" " * (-(len(text) + 1) % CACHE_LINE) + b"\n"]
    parts += [part for blob in blobs for part in (blob.data, bytes(-blob.size % CACHE_LINE))]
    checksum = reduce(lambda so_far, part: zlib.crc32(part, so_far), parts, 0)
    with open_output(os.fspath(path)) as file:
        file.writelines([(_MAGIC + f"{_FORMAT} {checksum}".encode()).ljust(_FIRST_LINE - 1) + b"\n", *parts])


def _spelled(value: ir.Position | ir.Attribute) -> str:
    return str(as_attribute(value) if isinstance(value, ir.Position) else value)


def load(path: str | os.PathLike[str]) -> Artifact:
    try:
        with open(path, "rb") as file:
            checksum = _stated_checksum(file.read(_FIRST_LINE), path)
            text = file.readline()
            body = aligned_bytes(os.fstat(file.fileno()).st_size - file.tell(), CACHE_LINE)
            file.readinto(body.data)
    except OSError as error:
        raise ir.Error(f"cannot read '{path}': {error.strerror}") from None
    if zlib.crc32(body.data, zlib.crc32(text)) != checksum:
        raise ir.Error(f"'{path}' is damaged: its checksum does not match")
    stored = json.loads(text)
    _check_processor(path, *stored.pop("processor"))
    sizes = stored.pop("sizes")
    starts = accumulate((size + -size % CACHE_LINE for size in sizes), initial=0)
    blobs = (body[start : start + size] for start, size in zip(starts, sizes, strict=False))
    stored |= {key: parse_attribute(stored[key]) for key in ("location", "seen", "signature")}
    stored |= {
        "code": next(blobs).tobytes(),
        "constants": {name: next(blobs) for name in stored["constants"]},
        "bound": {
            at: next(blobs).view(dtype_of(stored["signature"].inputs[at])).reshape(shape)
            for at, shape in stored["bound"]
        },
        "returned": dict(stored["returned"]),
        "frame": Frame(*stored["frame"]),
        "failures": [_failure(*each) for each in stored["failures"]],
    }
    return Artifact(**stored)


def _failure(*parts: Any) -> Any:
    *fields, location = parts
    fields.append(parse_attribute(location))
    return Fault.from_data(*fields) if len(fields) > 2 else tuple(fields)


def _stated_checksum(line: bytes, path: object) -> int:
    if not (found := re.fullmatch(re.escape(_MAGIC) + rb"(\d+) (\d+) *\n", line)):
        raise ir.Error(f"'{path}' is not a function that pyopt has saved")
    if int(found[1]) != _FORMAT:
        raise ir.Error(
            f"'{path}' is in format {int(found[1])}, and this version of pyopt runs format {_FORMAT}; compile it again"
        )
    return int(found[2])


def _check_processor(path: object, triple: str, cpu: str, features: str) -> None:
    host = host_processor()
    lacking = sorted(
        each[1:] for each in set(features.split(",")) - set(host.features.split(",")) if each.startswith("+")
    )
    if triple != host.triple or lacking:
        reason = f"this one lacks {', '.join(lacking)}" if triple == host.triple else f"this one is {host.triple}"
        raise ir.Error(f"'{path}' holds code for the CPU {cpu} ({triple}), and {reason}; compile it again here")
