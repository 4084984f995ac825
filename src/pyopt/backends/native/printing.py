"""Upstream's print helpers, as Python functions that native code calls. They write to `sys.stdout`."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from pyopt import ir
from pyopt.backends.native.elements import Element
from pyopt.backends.native.passing import Descriptor
from pyopt.interpreter.printing import PUNCTUATION, contents_text, layout_text, number_text

_Helper = tuple[Callable[..., str], tuple[Any, ...]]
"""A function that gives the text, and the C types of its arguments."""

_thread = threading.local()


def _string(text: bytes) -> str:
    return text.decode(errors="replace")


def _narrow(type: ir.FloatType, bits: int) -> str:
    return number_text(type.format.decode(bits))


def _memref(element: ir.Type, rank: int, address: int) -> str:
    descriptor = Descriptor.load(address, rank)
    layout = layout_text(descriptor.offset, descriptor.sizes, descriptor.strides)
    return f"Unranked Memref {layout} data = \n{contents_text(descriptor.read(Element(element)))}\n"


def _memref_by_pointer(element: ir.Type, unranked: Sequence[int]) -> str:
    return _memref(element, unranked[0], unranked[1])


_HELPERS: dict[str, _Helper] = {
    "printF16": (partial(_narrow, ir.F16), (ctypes.c_uint16,)),
    "printBF16": (partial(_narrow, ir.BF16), (ctypes.c_uint16,)),
    "printF32": (number_text, (ctypes.c_float,)),
    "printF64": (number_text, (ctypes.c_double,)),
    "printI64": (number_text, (ctypes.c_int64,)),
    "printU64": (number_text, (ctypes.c_uint64,)),
    "printString": (_string, (ctypes.c_char_p,)),
    "puts": (lambda text: f"{_string(text)}\n", (ctypes.c_char_p,)),
}
for _mark in "newline", "comma", "open", "close":
    _HELPERS[f"print{_mark.title()}"] = partial(str, PUNCTUATION[_mark]), ()
for _type in ir.I8, ir.I16, ir.I32, ir.I64, ir.INDEX, ir.F16, ir.BF16, ir.F32, ir.F64:
    _name = f"printMemref{'Ind' if _type is ir.INDEX else str(_type).upper()}"
    _HELPERS[_name] = partial(_memref, _type), (ctypes.c_int64, ctypes.c_void_p)
    _HELPERS[f"_mlir_ciface_{_name}"] = partial(_memref_by_pointer, _type), (ctypes.POINTER(ctypes.c_int64),)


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
