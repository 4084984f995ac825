"""The text that `vector.print` and upstream's print helpers write, on either engine."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from pyopt import ir
from pyopt.runtime.numbers import Array, dtype_of

PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}
PUNCTUATION_HELPERS = {f"print{mark.title()}": PUNCTUATION[mark] for mark in ("newline", "comma", "open", "close")}

_ELEMENTS: dict[str, ir.Type] = {
    "I8": ir.I8, "I16": ir.I16, "I32": ir.I32, "I64": ir.I64, "Ind": ir.INDEX, "F16": ir.F16, "BF16": ir.BF16,
    "F32": ir.F32, "F64": ir.F64, "C32": ir.ComplexType(ir.F32), "C64": ir.ComplexType(ir.F64),
}  # fmt: skip
_MAX_RANK = 4


def number_text(number: Any) -> str:
    """Writes six digits of a float, as C does by default. The sign of a NaN is left out, since no op defines it."""
    if isinstance(number, complex):
        return f"({number.real:g},{number.imag:g})"
    if isinstance(number, float):
        return f"{number:g}"
    return str(Decimal(int(number)))  # `str` refuses an int of more than 4300 digits


def vector_text(lanes: Any) -> str:
    """Writes a number, or nested lists of them."""
    if not isinstance(lanes, list):
        return number_text(lanes)
    return PUNCTUATION["open"] + PUNCTUATION["comma"].join(map(vector_text, lanes)) + PUNCTUATION["close"]


def half_text(type: ir.FloatType, bits: int) -> str:
    """Writes a float of 16 bits, which lowered code passes as an integer."""
    return number_text(type.format.decode(bits % (1 << 16)))


def report_flops(flops: float, location: ir.Location = ir.UNKNOWN) -> None:
    """Emits a remark. Upstream writes this to standard error, so it is no part of the program's output."""
    ir.emit(ir.Error(f"{flops / 1e9:f} GFLOPS", location).diagnostic._replace(severity="remark"))


class MemRefPrinter(NamedTuple):
    """One of `printMemrefF32` and its kin. With no rank, it takes an unranked memref."""

    name: str
    element: ir.Type
    rank: int | None = None
    shows_elements: bool = True

    def text(self, offset: int, sizes: Sequence[int], strides: Sequence[int], read: Callable[[], Array]) -> str:
        """Writes a memref.

        The address is always 0, so that a program prints the same at every level and on every run.
        """
        kind = "Unranked Memref" if self.rank is None else "Memref"
        text = f"{kind} base@ = 0x0 rank = {len(sizes)} offset = {offset}"
        text += f" sizes = {list(sizes)} strides = {list(strides)}"
        if self.shows_elements:
            dtype = np.uint64 if self.element is ir.INDEX else dtype_of(self.element)
            text += f" data = \n{_contents_text(read().view(dtype))}"
        return f"{text}\n"


def memref_printers() -> Iterator[MemRefPrinter]:
    for suffix, element in _ELEMENTS.items():
        yield MemRefPrinter(f"printMemref{suffix}", element)
        yield MemRefPrinter(f"printMemrefShape{suffix}", element, shows_elements=False)
        yield from (MemRefPrinter(f"printMemref{rank}d{suffix}", element, rank) for rank in range(_MAX_RANK + 1))


def _contents_text(array: Array) -> str:
    """Writes a row to a line. As in C++, an `int8` is a character."""

    def text(items: Any, depth: int) -> str:
        if depth == array.ndim:
            return chr(items % 256) if array.dtype == "int8" else number_text(items)
        separator = (", \n" if depth + 1 < array.ndim else ", ") + " " * (depth + 1)
        return f"[{separator.join(text(item, depth + 1) for item in items)}]"

    whole = text(array.tolist(), 0)
    return whole if array.ndim else f"[{whole}]"


VERIFIERS = {f"verifyMemRef{suffix}": element for suffix, element in _ELEMENTS.items()}
_TOLERANCES = {"float32": 1e-6, "float64": 1e-12}


def count_mismatches(actual: Array, expected: Array) -> int:
    """What `verifyMemRefF32` and its kin return: -1 if the shapes differ. An `f32` or `f64` must be finite and near."""
    if actual.shape != expected.shape:
        return -1
    if (tolerance := _TOLERANCES.get(actual.dtype.name)) is None:
        return int((actual != expected).sum())
    with np.errstate(all="ignore"):
        return int((~(np.isfinite(expected) & (np.abs(actual - expected) <= tolerance * np.abs(expected)))).sum())
