"""The special functions of `chlo`, on one double."""

from __future__ import annotations

import math
from math import inf, nan
from statistics import NormalDist

import numpy as np

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_FAR = 40
"""From here on, an asymptotic series of these Bernoulli numbers is exact in a double."""


def _is_pole(x: float) -> bool:
    return x <= 0 and x == np.floor(x)


def lgamma(x: float) -> float:
    return inf if _is_pole(x) or x > 2.5e305 else math.lgamma(x)


def digamma(x: float) -> float:
    if _is_pole(x) or math.isnan(x):
        return nan
    if x < 0:
        return digamma(1 - x) - math.pi / math.tan(math.pi * math.remainder(x, 1))
    far = x + _FAR
    series = [-b / (2 * k) * far ** (-2 * k) for k, b in enumerate(_BERNOULLI, 1)]
    return sum([*series, -0.5 / far, *(-1 / (x + k) for k in reversed(range(_FAR))), math.log(far)])


def zeta(s: float, q: float) -> float:
    """Hurwitz's, by the Euler-Maclaurin formula."""
    if s == 1:
        return inf
    if not s > 1 or (q <= 0 and s != np.floor(s)):
        return nan
    if _is_pole(q):
        return inf if s % 2 == 0 else nan
    terms = q + np.arange(_FAR + int(min(max(-q, 0), 1e6)) + 1 if q == q else 1)
    far, power = terms[-1], terms[-1] ** -s
    series = [
        b / math.factorial(2 * k) * np.prod((s + np.arange(2 * k - 1)) / far) for k, b in enumerate(_BERNOULLI, 1)
    ]
    tail = far ** (1 - s) / (s - 1) + (power * (0.5 + sum(series)) if power else 0)
    return float(np.sum(terms[:-1] ** -s) + tail)


def polygamma(n: float, x: float) -> float:
    if n == 0:
        return digamma(x)
    if not 0 < n < inf or n % 1:
        return nan
    return (1 if n % 2 else -1) * (math.gamma(n + 1) if n < 171 else inf) * zeta(n + 1, x)


def erf_inv(x: float) -> float:
    if not abs(x) < 1:
        return x * inf if abs(x) == 1 else nan
    y = math.copysign(NormalDist().inv_cdf((1 - abs(x)) / 2) / math.sqrt(2), x)
    if 0 < abs(x) < 0.5:  # 1 - x has lost the low bits, and a step of Newton's finds them
        y -= (math.erf(y) - x) * math.exp(y * y) * math.sqrt(math.pi) / 2
    return y


def bessel_i1e(x: float) -> float:
    """`x / π ∫ exp(|x| (cos t - 1)) sin² t dt` from 0 to π, by the midpoint rule where the integrand is not nil."""
    if not 0 < abs(x) < inf:
        return x if x == 0 else 1 / x
    step = min(math.pi, 15 / math.sqrt(abs(x))) / 64
    angles = (np.arange(64) + 0.5) * step
    weights = np.exp(-2 * (abs(x) * np.sin(angles / 2) ** 2))
    return float(np.sum(weights * (x * np.sin(angles) ** 2)) * step / math.pi)
