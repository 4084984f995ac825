"""Reading the bits of a row of numbers as numbers of another width. The first lane holds the lowest bits."""

from __future__ import annotations

import math

import numpy as np

from pyopt import ir
from pyopt.interpreter.values.poison import Partial, Shaped, data_of, move, settled
from pyopt.runtime.numbers import OBJECT, Array, Integer, from_bits, to_bits
from pyopt.runtime.refusals import CannotRunError

WORD_WIDTHS = (8, 16, 32, 64)
"""Numbers of these widths lie in a vector as they do in an array."""


def reinterpreted(value: Shaped, source: ir.Type, target: ir.Type) -> Shaped:
    """Regroup the last axis. A lane is undefined if any of its bits is."""
    if not (isinstance(source, Integer | ir.FloatType) and isinstance(target, Integer | ir.FloatType)):
        raise CannotRunError(f"cannot read the bits of {source} as {target}")
    data = np.ascontiguousarray(data_of(value))
    data = from_bits(_regrouped(to_bits(data, source), source.width, target.width), target)
    if not isinstance(value, Partial):
        return data
    common = math.gcd(source.width, target.width)
    states = np.repeat(np.atleast_1d(value.states), source.width // common, axis=-1)
    return settled(data, states.reshape(*data.shape, target.width // common).max(axis=-1), value.cause)


def packed(lanes: Shaped, type: ir.Type) -> Shaped:
    """Returns the bytes that hold each row of numbers with no gaps. Spare bits at its end are 0."""

    def padded(bits: Array) -> Array:
        return np.concatenate([bits, np.zeros((*bits.shape[:-1], -bits.shape[-1] % 8), bits.dtype)], axis=-1)

    return reinterpreted(move(padded, reinterpreted(lanes, type, ir.I1)), ir.I1, ir.I8)


def unpacked(data: Shaped, type: ir.Type, count: int) -> Shaped:
    """Returns the first `count` numbers in each row of bytes."""
    assert isinstance(type, Integer | ir.FloatType)
    end = count * type.width
    return reinterpreted(move(lambda bits: bits[..., :end], reinterpreted(data, ir.I8, ir.I1)), ir.I1, type)


def _regrouped(words: Array, old: int, new: int) -> Array:
    if old in WORD_WIDTHS and new in WORD_WIDTHS:
        return words.view(f"u{new // 8}")
    if (old, new) == (8, 1):
        return np.unpackbits(words, axis=-1, bitorder="little")
    if (old, new) == (1, 8):
        return np.packbits(words, axis=-1, bitorder="little")
    dtype, step = np.dtype(np.uint64) if max(old, new) <= 64 else OBJECT, math.gcd(old, new)
    pieces = words.astype(dtype)[..., None] >> np.arange(0, old, step).astype(dtype) & (1 << step) - 1
    pieces = pieces.reshape(*words.shape[:-1], words.shape[-1] * old // new, new // step)
    return np.asarray((pieces << np.arange(0, new, step).astype(dtype)).sum(axis=-1), dtype)
