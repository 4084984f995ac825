"""Upstream's print helpers, as Python functions that native code calls. They write to `sys.stdout`."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from pyopt import ir
from pyopt.backends.native.elements import Element
from pyopt.backends.native.passing import Descriptor
from pyopt.interpreter.numbers import Array

_Helper = tuple[Callable[..., str], tuple[Any, ...]]
"""A function that gives the text, and the C types of its arguments."""

_thread = threading.local()


def _string(text: bytes) -> str:
    return text.decode(errors="replace")


def _narrow(type: ir.FloatType, bits: int) -> str:
    return f"{type.format.decode(bits):g}"


def _nested(array: Array, depth: int = 1) -> str:
    if array.ndim == 0:
        return f"{array.item():g}" if array.dtype.kind not in "iu" else str(array.item())
    gap = ", " + " " * depth if array.ndim == 1 else ", \n" + " " * depth
    return f"[{gap.join(_nested(array[at, ...], depth + 1) for at in range(len(array)))}]"


def _memref(element: ir.Type, rank: int, address: int) -> str:
    descriptor = Descriptor.load(address, rank)
    array = descriptor.read(Element(element))
    layout = f"rank = {rank} offset = {descriptor.offset} sizes = {descriptor.sizes} strides = {descriptor.strides}"
    return (
        f"Unranked Memref base@ = {descriptor.aligned:#x} {layout} data = \n{_nested(array if rank else array[None])}\n"
    )


_MEMREF_ELEMENTS = {
    "F16": ir.F16,
    "BF16": ir.BF16,
    "F32": ir.F32,
    "F64": ir.F64,
    "I8": ir.I8,
    "I16": ir.I16,
    "I32": ir.I32,
    "I64": ir.I64,
    "Ind": ir.INDEX,
}
_HELPERS: dict[str, _Helper] = {
    "printF16": (partial(_narrow, ir.F16), (ctypes.c_uint16,)),
    "printBF16": (partial(_narrow, ir.BF16), (ctypes.c_uint16,)),
    "printF32": ("{:g}".format, (ctypes.c_float,)),
    "printF64": ("{:g}".format, (ctypes.c_double,)),
    "printI64": (str, (ctypes.c_int64,)),
    "printU64": (str, (ctypes.c_uint64,)),
    "printOpen": (lambda: "( ", ()),
    "printClose": (lambda: " )", ()),
    "printComma": (lambda: ", ", ()),
    "printNewline": (lambda: "\n", ()),
    "printString": (_string, (ctypes.c_char_p,)),
    "puts": (lambda text: f"{_string(text)}\n", (ctypes.c_char_p,)),
    **{
        f"printMemref{name}": (partial(_memref, type), (ctypes.c_int64, ctypes.c_void_p))
        for name, type in _MEMREF_ELEMENTS.items()
    },
}


@cache
def print_helper(name: str) -> Any:
    """The C function of that name, or None."""
    if name not in _HELPERS:
        return None
    text, types = _HELPERS[name]

    def write(*arguments: Any) -> int:
        try:
            sys.stdout.write(text(*arguments))
        except BaseException as failure:  # it cannot unwind through native code
            _thread.__dict__.setdefault("failure", failure)
        return 0

    return ctypes.CFUNCTYPE(ctypes.c_int, *types)(write)


def raise_print_failure() -> None:
    """Raise the first exception that a helper has met on this thread, such as a closed pipe."""
    if (failure := _thread.__dict__.pop("failure", None)) is not None:
        raise failure
