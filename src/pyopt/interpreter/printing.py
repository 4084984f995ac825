"""The text that `vector.print` and upstream's print helpers write."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt.interpreter.numbers import Array

PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}


def number_text(number: Any) -> str:
    """Six digits of a float, as C and C++ give by default. The sign of a NaN is left out, since no op defines it."""
    if isinstance(number, complex):
        return f"({number.real:g},{number.imag:g})"
    return f"{number:g}" if isinstance(number, float) else f"{number:d}"


def vector_text(lanes: Any) -> str:
    """For a number, or nested lists of them."""
    if not isinstance(lanes, list):
        return number_text(lanes)
    return PUNCTUATION["open"] + PUNCTUATION["comma"].join(map(vector_text, lanes)) + PUNCTUATION["close"]


def layout_text(offset: int, sizes: Sequence[int], strides: Sequence[int]) -> str:
    """The address is always 0, so that a program prints the same at every level and on every run."""
    return f"base@ = 0x0 rank = {len(sizes)} offset = {offset} sizes = {list(sizes)} strides = {list(strides)}"


def contents_text(array: Array) -> str:
    """A row to a line. As in C++, an `int8` is a character."""

    def text(items: Any, depth: int) -> str:
        if depth == array.ndim:
            return chr(items % 256) if array.dtype == "int8" else number_text(items)
        separator = ", " + "\n" * (depth + 1 < array.ndim) + " " * (depth + 1)
        return f"[{separator.join(text(item, depth + 1) for item in items)}]"

    whole = text(array.tolist(), 0)
    return whole if array.ndim else f"[{whole}]"
