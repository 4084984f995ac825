"""What arithmetic on complex numbers means, on arrays.

Sums and products round as their formulas on the parts do. The functions are computed in double precision.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pyopt.runtime.numbers import Array


def from_parts(real: Array, imaginary: Array) -> Array:
    """Unlike `real + 1j * imaginary`, it keeps infinities and the signs of zeros."""
    real, imaginary = np.broadcast_arrays(real, imaginary)
    whole = np.empty(real.shape, np.result_type(real, np.complex64))
    whole.real, whole.imag = real, imaginary
    return whole


def _multiply(a: Array, b: Array) -> Array:
    return from_parts(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def _log1p(z: Array) -> Array:
    """numpy's adds 1 first, and loses a small number."""
    near_zero = from_parts(np.log1p(z.real * (2 + z.real) + z.imag**2) / 2, np.arctan2(z.imag, z.real + 1))
    return np.where(np.abs(z) < 0.5, near_zero, np.log(from_parts(z.real + 1, z.imag)))


def _wide(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *operands: function(*(each.astype(np.complex128) for each in operands))


COMPLEX_RULES: dict[str, Callable[..., Array]] = {
    "create": from_parts,
    "re": np.real,
    "im": np.imag,
    "neg": np.negative,
    "conj": np.conj,
    "add": np.add,
    "sub": np.subtract,
    "mul": _multiply,
    "eq": np.equal,
    "neq": np.not_equal,
    "abs": _wide(np.abs),
    "angle": _wide(np.angle),
    "div": _wide(np.divide),
    "pow": _wide(np.power),
    "exp": _wide(np.exp),
    "expm1": _wide(np.expm1),
    "log": _wide(np.log),
    "log1p": _wide(_log1p),
    "sin": _wide(np.sin),
    "cos": _wide(np.cos),
    "tan": _wide(np.tan),
    "tanh": _wide(np.tanh),
    "sqrt": _wide(np.sqrt),
    "rsqrt": _wide(lambda z: 1 / np.sqrt(z)),
    "sign": _wide(lambda z: np.where(z == 0, z, z / np.abs(z))),
    "atan2": _wide(lambda y, x: -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y))),
}
"""By the names of the `complex` dialect. The caller rounds the result to its type."""
