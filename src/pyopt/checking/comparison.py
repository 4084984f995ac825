"""When two runs agree, and how to say where they do not."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from pyopt.interpreter import Outcome
from pyopt.runtime.numbers import Array

_RTOL_BY_BYTES = {8: 1e-9, 4: 1e-3}
_NARROW_RTOL = 2e-2
_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)")
_LAYOUT = re.compile(r"offset = -?\d+(?= sizes = )| strides = \[[-\d, ]*\]")


def differences(before: Outcome, after: Outcome, rtol: float | None) -> Iterator[str]:
    """Yields a sentence for each result and buffer that differs, and for the first line of output that does."""
    pairs = {f"result {n}": pair for n, pair in enumerate(zip(before.results, after.results, strict=True))}
    pairs |= {f"argument {n}": (old, after.buffers[n]) for n, old in before.buffers.items() if n in after.buffers}
    for name, (old, new) in pairs.items():
        if old.shape != new.shape:
            yield f"{name} had the shape {list(old.shape)}, and now has {list(new.shape)}"
        elif (wrong := ~_agreeing(old, new, rtol)).any():
            index = np.unravel_index(wrong.argmax(), wrong.shape)
            place = f" at {list(map(int, index))}" if index else ""
            extent = f" ({wrong.sum()} of {wrong.size} elements differ)" if wrong.sum() > 1 else ""
            yield f"{name}{place} was {old[index]!s}, and is now {new[index]!s}{extent}"
    if before.output != after.output:
        for number, lines in enumerate(zip_longest(before.output.split("\n"), after.output.split("\n")), 1):
            if None in lines or not _lines_agree(lines[0], lines[1], rtol):
                was, now = ("missing" if line is None else repr(line) for line in lines)
                yield f"line {number} of the output was {was}, and is now {now}"
                return


def is_float(array: Array) -> bool:
    return array.dtype.kind in "fc" or array.dtype.isbuiltin == 2  # 2: from ml_dtypes


def _agreeing(old: Array, new: Array, rtol: float | None) -> Array:
    if not is_float(old):
        return np.asarray(old == new)
    if rtol is None:
        rtol = _RTOL_BY_BYTES.get(old.real.itemsize, _NARROW_RTOL)
    with np.errstate(all="ignore"):
        old, new = (array.astype(complex if array.dtype.kind == "c" else float) for array in (old, new))
        largest = np.abs(old[np.isfinite(old)]).max(initial=0)
        return np.asarray(np.isclose(new, old, rtol, rtol / 10 * largest, equal_nan=True))


def _lines_agree(old: str, new: str, rtol: float | None) -> bool:
    """Compares two lines of output.

    Text has no types, so a number with a point or an exponent counts as an f32. Passes may choose any layout.
    """
    olds, news = (_NUMBER.split(_LAYOUT.sub("", line)) for line in (old, new))
    if olds[::2] != news[::2]:
        return False
    rtol = _RTOL_BY_BYTES[4] if rtol is None else rtol
    margin = rtol / 10 * max((abs(float(number)) for number in olds[1::2]), default=0)
    return all(
        a == b or (not {".", "e"}.isdisjoint(a + b) and math.isclose(float(a), float(b), rel_tol=rtol, abs_tol=margin))
        for a, b in zip(olds[1::2], news[1::2], strict=True)
    )
