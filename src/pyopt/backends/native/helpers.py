"""The helpers that `mlir-runner` links, as Python functions that native code calls. They print to `sys.stdout`."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_double, c_float, c_int, c_int64, c_uint16, c_uint64, c_void_p
from functools import cache, partial
from typing import Any

from pyopt import ir
from pyopt.backends.native.elements import Element
from pyopt.backends.native.output import write, write_formatted
from pyopt.backends.native.passing import array_of, descriptor_at
from pyopt.runtime.printing import (
    PUNCTUATION_HELPERS,
    VERIFIERS,
    MemRefPrinter,
    count_mismatches,
    half_text,
    memref_printers,
    number_text,
    report_flops,
)

WRITE_FORMATTED = "pyopt.write_formatted"
"""Takes the text and the length that `asprintf` gave, and completes a `printf`."""

_Helper = tuple[Callable[..., Any], Any]
"""A function, and its C type."""

_thread = threading.local()


def _prints(text: Callable[..., str], *types: Any) -> _Helper:
    return lambda *arguments: write(text(*arguments).encode()), CFUNCTYPE(c_int, *types)


def _putchar(character: int) -> int:
    write(bytes([character % 256]))
    return character % 256


def _memref(printer: MemRefPrinter, rank: int, address: int) -> str:
    descriptor = descriptor_at(address, rank)
    read = partial(array_of, descriptor, Element(printer.element))
    return printer.text(descriptor.offset, descriptor.sizes, descriptor.strides, read)


def _unranked(printer: MemRefPrinter, words: Sequence[int]) -> str:
    return _memref(printer, words[0], words[1])


def _verify(element: ir.Type, *memrefs: Sequence[int]) -> int:
    return count_mismatches(*(array_of(descriptor_at(words[1], words[0]), Element(element)) for words in memrefs))


_HELPERS: dict[str, _Helper] = {
    "printF16": _prints(partial(half_text, ir.F16), c_uint16),
    "printBF16": _prints(partial(half_text, ir.BF16), c_uint16),
    "printF32": _prints(number_text, c_float),
    "printF64": _prints(number_text, c_double),
    "printI64": _prints(number_text, c_int64),
    "printU64": _prints(number_text, c_uint64),
    "printString": (write, CFUNCTYPE(c_int, c_char_p)),
    "puts": (lambda text: write(text + b"\n"), CFUNCTYPE(c_int, c_char_p)),
    "putchar": (_putchar, CFUNCTYPE(c_int, c_int)),
    WRITE_FORMATTED: (write_formatted, CFUNCTYPE(c_int, c_void_p, c_int)),
    **{name: _prints(partial(str, mark)) for name, mark in PUNCTUATION_HELPERS.items()},
    "printFlops": (report_flops, CFUNCTYPE(None, c_double)),
    "rtclock": (time.time, CFUNCTYPE(c_double)),
    **dict.fromkeys(["nanoTime", "_mlir_ciface_nanoTime"], (time.time_ns, CFUNCTYPE(c_int64))),
}
for _name, _element in VERIFIERS.items():
    _HELPERS[f"_mlir_ciface_{_name}"] = partial(_verify, _element), CFUNCTYPE(c_int64, *[POINTER(c_int64)] * 2)
for _printer in memref_printers():
    if _printer.rank is None:
        _HELPERS[_printer.name] = _prints(partial(_memref, _printer), c_int64, c_void_p)
        _HELPERS[f"_mlir_ciface_{_printer.name}"] = _prints(partial(_unranked, _printer), POINTER(c_int64))
    else:
        _HELPERS[f"_mlir_ciface_{_printer.name}"] = _prints(partial(_memref, _printer, _printer.rank), c_void_p)


@cache
def helper(name: str) -> Any:
    """The C function of that name, or None."""
    if name not in _HELPERS:
        return None
    function, type = _HELPERS[name]

    def guarded(*arguments: Any) -> Any:
        try:
            return function(*arguments) or 0
        except BaseException as failure:  # it cannot unwind through native code
            _thread.__dict__.setdefault("failure", failure)
            return 0

    return type(guarded)


def raise_helper_failure() -> None:
    """Raise the first exception that a helper has met on this thread, such as a closed pipe."""
    if (failure := _thread.__dict__.pop("failure", None)) is not None:
        raise failure
