"""The fast Fourier transform, as a logarithmic number of contractions.

Stockham's form needs no reordering. A signal of length `n = r l` is held as `r` spectra of length `l`, those of its
subsequences `x[j::r]`. It starts with `l = 1`, and each stage joins `p` spectra into one, for a prime `p`:

    new[j, q l + k] = Σs old[s r / p + j, k] · w^(s (q l + k)),  where w is a root of unity of order p l

A large prime goes by Bluestein's identity `j k = (j² + k² - (k - j)²) / 2`, which makes the transform a convolution.
"""

from __future__ import annotations

from functools import partial
from math import isqrt, pi

from pyopt import ir
from pyopt.dialects import math
from pyopt.ir import MixedIndex, Type, Value
from pyopt.lowering.frontends.common.functions import compute, multiply_add
from pyopt.lowering.frontends.common.numbers import complex_of, convert, number
from pyopt.rewrite.emit.arithmetic import as_value, compare, emit, minimum, product, remainder, select, sizes_of
from pyopt.rewrite.emit.structured import dims, elementwise, generate, generic
from pyopt.rewrite.emit.tensors import Tensor, filled, pad, reshape, slice_along

_LARGEST_RADIX = 61


def transform(signal: Tensor, dim: int, length: int, inverse: bool) -> Tensor:
    """Of complex numbers, along one dimension. The inverse is not scaled."""
    sizes = sizes_of(signal)
    rows = reshape(signal, [product(sizes[:dim]), length, product(sizes[dim + 1 :])])
    is_smooth = max(_primes(length), default=1) <= _LARGEST_RADIX
    return reshape((_stockham if is_smooth else _bluestein)(rows, length, 1 if inverse else -1), sizes)


def _primes(length: int) -> list[int]:
    if length < 2:
        return []
    least = next((factor for factor in range(2, isqrt(length) + 1) if length % factor == 0), length)
    return [least, *_primes(length // least)]


def _root(exponent: MixedIndex, order: int, sign: int, type: Type) -> Value:
    angle = convert(as_value(remainder(exponent, order)), ir.F64) * (sign * 2 * pi / order)
    is_on_axis = compare("eq", remainder(exponent * 4, order), 0)  # there π's own error would leave 1e-16 for a 0
    parts = (emit(function(angle)) for function in (math.Cos, math.Sin))
    return convert(complex_of(*(select(is_on_axis, emit(math.RoundEven(part)), part) for part in parts)), type)


def _stockham(rows: Tensor, length: int, sign: int) -> Tensor:
    (outer, _, inner), type, done = sizes_of(rows), rows.type.element, 1
    b, j, q, k, c, s = dims(6)
    for radix in _primes(length):
        rest = length // (done * radix)
        old = reshape(rows, [outer, radix, rest, done, inner]), (b, s, j, k, c)
        zeros = filled([outer, rest, radix, done, inner], number(0, type)), (b, j, q, k, c)
        (rows,) = generic(multiply_add, [old, (_twiddles(radix, done, sign, type), (s, q, k))], [zeros])
        done *= radix
    return reshape(rows, [outer, length, inner])


def _twiddles(radix: int, done: int, sign: int, type: Type) -> Tensor:
    return generate([radix, radix, done], lambda s, q, k: _root(s * (q * done + k), radix * done, sign, type))


def _bluestein(rows: Tensor, length: int, sign: int) -> Tensor:
    type, size, times = rows.type.element, 1 << (2 * length - 2).bit_length(), partial(compute, "multiply")

    def reversed_chirp(_: Value, k: Value, __: Value) -> Value:
        distance = minimum(k, size - k)
        return times(_root(distance * distance, 2 * length, -sign, type), number(1 / size, type))

    chirp = generate([1, length, 1], lambda _, k, __: _root(k * k, 2 * length, sign, type))
    signal = pad(elementwise(times, rows, chirp), number(0, type), [0, 0, 0], [0, size - length, 0])
    spectra = (_stockham(each, size, -1) for each in (signal, generate([1, size, 1], reversed_chirp)))
    return elementwise(times, slice_along(_stockham(elementwise(times, *spectra), size, 1), 1, 0, length), chirp)
