"""Writes the C of an export from the files in `templates/`. Text from the IR appears only in string literals."""

from __future__ import annotations

import json
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from importlib import resources
from string import Template
from typing import NamedTuple

import numpy as np

from pyopt import ir
from pyopt.backends.export.entry import EntryPoint
from pyopt.backends.export.interface import WORKSPACE_ALIGNMENT, Array
from pyopt.backends.export.weights import Weight

_PRINTED = 8
"""How many elements of each result the example program prints."""


class Description(NamedTuple):
    name: str
    processor: str
    arguments: list[Array]
    results: list[Array]
    entry: EntryPoint
    weights: list[Weight]
    failures: list[str]
    stack_bytes: int
    has_state: bool

    @property
    def sizes(self) -> list[str]:
        return [size for array in self.arguments for size in array.sizes]

    @property
    def build_command(self) -> str:
        loader = f" {self.name}_weights.c" if self.weights else ""
        return f"cc -O2 main.c{loader} {self.name}.o -lm -o {self.name}"


def write_sources(export: Description) -> dict[str, bytes]:
    files = {f"{export.name}.h": _header(export), "main.c": _sealed(_main(export))}
    if export.weights:
        files[f"{export.name}_weights.c"] = _loader(export)
    return {name: text.encode() for name, text in files.items()}


def is_unedited(example: bytes) -> bool:
    """Whether a `main.c` is as it was generated. It is meant to be edited, and must then not be replaced."""
    text = example.decode(errors="replace")
    return text == _sealed(text.rpartition("\n/*")[0])


def _sealed(text: str) -> str:
    return f"{text}\n/* pyopt-export replaces this file only while it matches {zlib.crc32(text.encode()):08x}. */\n"


def _fill(template: str, export: Description, **fields: object) -> str:
    text = (resources.files(__package__) / "templates" / template).read_text(encoding="utf-8")
    return Template(text).substitute(fields, name=export.name, NAME=export.name.upper(), count=len(export.weights))


def _literal(text: str) -> str:
    """Octal escapes have a fixed length, and `??` would start a trigraph."""
    data = text.encode(errors="surrogateescape")
    return '"' + re.sub(rb'[^ -~]|["\\]|(?<=\?)\?', _escape, data).decode() + '"'


def _escape(match: re.Match[bytes]) -> bytes:
    return b"\\" + (match[0] if match[0] in b'"\\?' else b"%03o" % match[0][0])


def _listed(items: Sequence[str]) -> str:
    short = ", ".join(items) or "void"
    return short if len(short) < 80 else ",".join(f"\n    {item}" for item in items)


def _parameters(export: Description, *weights: str) -> str:
    arrays = [
        f"{'' if each.is_written else 'const '}{each.c_type} *{each.name}" for each in export.arguments + export.results
    ]
    return _listed([*arrays, *(f"size_t {size}" for size in export.sizes), *weights, "void *workspace"])


def _run_parameters(export: Description) -> str:
    return _parameters(export, *([f"const {export.name}_weights *weights"] if export.weights else []))


def _passed(export: Description, *weights: str) -> str:
    return _listed([*(each.name for each in export.arguments + export.results), *export.sizes, *weights, "workspace"])


def _extents(array: Array) -> list[str]:
    sizes = iter(array.sizes)
    return [next(sizes) if size is None else str(size) for size in array.shape]


def _header(export: Description) -> str:
    sizes = (
        ""
        if export.entry.workspace is None
        else f"#define {export.name.upper()}_WORKSPACE_BYTES {export.entry.workspace}\n"
    )
    if export.entry.queries:
        inputs = [
            f"{'size_t' if each.name in export.sizes else each.c_type} {each.name}" for each in export.entry.inputs
        ]
        sizes += "\n/* What the caller must provide. The bytes stop at PTRDIFF_MAX, which a call refuses. */\n"
        sizes += "".join(f"size_t {export.name}_{query}({_listed(inputs)});\n" for query in export.entry.queries)
    arrays = [
        f"     {each.name}{''.join(f'[{size}]' for size in _extents(each))} of {ir.element_of(each.type)}"
        for each in export.arguments + export.results
    ]
    threads = "Threads may call at once, each with a workspace of its own."
    return _fill(
        "header.h",
        export,
        processor=export.processor,
        alignment=WORKSPACE_ALIGNMENT,
        stack=export.stack_bytes,
        sizes=sizes,
        weights=_fill("weights.h", export) if export.weights else "",
        threads="The program has global variables, so calls must take turns." if export.has_state else threads,
        arrays="\n".join(arrays),
        parameters=_run_parameters(export),
        failures="".join(f"  case {at}: return {_literal(words)};\n" for at, words in enumerate(export.failures, 1)),
    )


def _loader(export: Description) -> str:
    return _fill(
        "weights.c",
        export,
        table="".join(map(_table_row, export.weights)),
        parameters=_run_parameters(export),
        raw_parameters=_parameters(export, "const void *file", "const size_t *offsets"),
        passed=_passed(export, "weights->file", "weights->offsets"),
    )


def _table_row(weight: Weight) -> str:
    name, tensor, is_constant = weight
    shape = json.dumps(tensor.shape, separators=(",", ":"))
    misfit = f"the file has no weight '{name}' of {tensor.dtype}{shape}"
    misfit += " with the values that were exported" if is_constant else ""
    texts = [json.dumps(name, ensure_ascii=False), json.dumps(name), json.dumps(tensor.dtype), shape, misfit]
    numbers = [len(tensor.data), tensor.width, _checksum(tensor.data) if is_constant else 0]
    return f"    {{{', '.join([*map(_literal, texts), *(f'{number}u' for number in numbers)])}}},\n"


def _checksum(data: bytes | memoryview) -> int:
    """As `checksum` in `weights.c`."""
    words = np.frombuffer(bytes(data) + bytes(8 - len(data) % 8), "<u8")
    return int(((words ^ words >> 29) * np.arange(1, 2 * len(words), 2, dtype=np.uint64)).sum()) | 1


def _main(export: Description) -> str:
    body = "\n".join(f"  {line}" for line in _statements(export))
    helpers = re.split(r"(?=\nstatic )", _fill("helpers.c", export))
    required = [*(["WEIGHTS.safetensors"] if export.weights else []), *map(str.upper, export.sizes)]
    files = [each.name.upper() for each in export.arguments + export.results]
    return _fill(
        "main.c",
        export,
        build=export.build_command,
        helpers="".join(each for each in helpers if (name := re.search(r"\w+\(", each)) and name[0] in body),
        fewest_words=1 + len(required),
        most_words=1 + len(required) + len(files),
        usage="".join(f" {word}" for word in [*required, *([f"[{' '.join(files)}]"] if files else [])]),
        body=body,
    )


def _statements(export: Description) -> Iterator[str]:
    name, alignment = export.name, f"{export.name.upper()}_WORKSPACE_ALIGNMENT"
    if export.weights:
        yield f"static {name}_weights weights;"
        yield f"const char *misfit = {name}_load_weights(&weights, *words++);"
        yield "if (misfit) fail(words[-1], misfit);"
    yield from (f"size_t {size} = take_size();" for size in export.sizes)
    yield from (f"{each.c_type} *{each.name} = take_argument({_bytes(each)});" for each in export.arguments)
    inputs = ", ".join(each.name if each.name in export.sizes else f"*{each.name}" for each in export.entry.inputs)
    yield from (f"size_t {query} = {name}_{query}({inputs});" for query in export.entry.queries)
    yield from (f"{each.c_type} *{each.name} = allocate({_bytes(each)});" for each in export.results)
    needed = "workspace_bytes" if export.entry.workspace is None else f"{name.upper()}_WORKSPACE_BYTES"
    yield f"char *memory = allocate((size_t){needed} + {alignment});"
    yield f"void *workspace = memory + -(uintptr_t)memory % {alignment};"
    yield f"int status = {name}_run({_passed(export, *(['&weights'] if export.weights else []))});"
    yield f'if (status) fail("{name}", {name}_error(status));'
    for each in export.results:
        yield f"if (!save_result({each.name}, {_bytes(each)})) {{"
        yield f'  printf("{each.name}:");'
        count = _count(each)
        yield f'  for (size_t i = 0; i < {_PRINTED} && i != {count}; i++) printf(" %g", (double){each.name}[i]);'
        yield '  printf("\\n");'
        yield "}"


def _bytes(array: Array) -> str:
    return _count(array, f"sizeof({array.c_type}) * ")


def _count(array: Array, factor: str = "") -> str:
    product = f"{factor}{math.prod(size for size in array.shape if size is not None)}"
    for size in array.sizes:
        product = f"times({product}, {size})"
    return product
