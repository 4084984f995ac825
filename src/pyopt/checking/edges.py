"""The numbers at which programs go wrong: the ends of each type, and a program's constants with their neighbours."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.runtime.numbers import OBJECT, Array, Integer, from_bits, largest_float, rounded, to_bits, wrapped

_MOST_CONSTANTS = 64
_LARGEST_READ = 64
"""In bytes. A larger constant holds weights."""
_LEVELS = 7
"""A prime, and at least the size of a core."""
_PRECISIONS = (8, 11, 24)
"""Those of bf16, f16 and f32. A number just above a tie of one shows if it is rounded twice on the way there."""


class Edges:
    """Draws arrays of such numbers. Those in the `core` are drawn as often as all others together."""

    def __init__(self, *modules: ir.Op) -> None:
        found = list(dict.fromkeys(number for module in modules for op in module.walk() for number in _numbers(op)))
        self.integers = list(
            islice((each for each in found if isinstance(each, int) and abs(each) > 1), _MOST_CONSTANTS)
        )
        self._floats = list(islice((each for each in found if math.isfinite(each)), _MOST_CONSTANTS))
        self._pools: dict[ir.Type, tuple[Array, Array]] = {}

    def draw(self, type: Integer | ir.FloatType, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        core, others = self._pool(type)
        size = math.prod(shape)
        chosen = np.where(generator.random(size) < 0.5, generator.choice(core, size), generator.choice(others, size))
        return chosen.reshape(shape)

    def corner(self, type: Integer | ir.FloatType, shape: tuple[int, ...], row: int, column: int) -> Array:
        """Core numbers from an orthogonal array: in 49 rows, any two of seven columns take every pair of them."""
        core, rows = self._pool(type)[0], row + np.arange(math.prod(shape))
        return core.take((rows + column * (rows // _LEVELS)) % _LEVELS, mode="wrap").reshape(shape)

    def _pool(self, type: Integer | ir.FloatType) -> tuple[Array, Array]:
        if type not in self._pools:
            self._pools[type] = self._of_floats(type) if isinstance(type, ir.FloatType) else self._of_integers(type)
        return self._pools[type]

    def _of_integers(self, type: Integer) -> tuple[Array, Array]:
        sign = 1 << type.width - 1
        general = [2, -2, 3, -3, 7, -7, type.width, type.width - 1, -sign + 1, sign - 2, sign >> 1]
        general += [
            number
            for bits in (7, 8, 15, 16, 24, 31, 32, 53)
            if bits < type.width
            for number in (1 << bits, (1 << bits) + 1, ~(1 << bits))
        ]
        general += [(sign >> 1) + (sign >> 1 + bits) + 1 for bits in _PRECISIONS if bits + 2 < type.width]
        own = [number + step for each in self.integers for number in (each, each, -each) for step in (-1, 0, 0, 1)]
        own *= len(general) // max(len(own), 1) + 1
        core, others = (wrapped(np.array(each, OBJECT), type) for each in ([0, 1, -1, -sign, sign - 1], general + own))
        return core, others

    def _of_floats(self, type: ir.FloatType) -> tuple[Array, Array]:
        format, largest = type.format, largest_float(type)
        normal, precision = 2.0 ** (1 - format.bias), format.fraction_bits
        general = [0.5, 1.5, 2, 2.5, 3, 0.1, 1 / 3, 2.0**precision, 2.0 ** (precision + 1), 2.0**31, 100, largest / 2]
        general += [math.sqrt(largest) * 2, largest, normal, normal / 2**precision, normal * 0.75, 2.0**-precision]
        general += [1 + 2.0**-bits + 2.0**-precision for bits in _PRECISIONS if bits < precision]
        with np.errstate(all="ignore"):
            core = rounded(np.array([0.0, -0.0, 1, -1, math.inf, -math.inf, math.nan]), type)
            exact = rounded(np.array([sign * each for each in general for sign in (1, -1)]), type)
            own = rounded(np.array([1.0, *(each for number in self._floats for each in (number, -number))]), type)
        near = [
            from_bits(to_bits(own, type) + step, type) for step in np.array([1, -1]).astype(to_bits(own, type).dtype)
        ]
        others = np.concatenate([exact, own, own, *near])
        return core, others[~np.isnan(others)]  # a neighbour of infinity is a signalling NaN


def _numbers(op: ir.Op) -> Iterator[Any]:
    """The constants, the cases of a switch, the terms of affine maps, and the lengths of vectors."""
    for attribute in op.properties.values():
        if isinstance(attribute, ir.IntegerAttr | ir.FloatAttr) and op.properties.get("value") is attribute:
            yield attribute.value
        elif isinstance(attribute, ir.DenseElementsAttr) and len(attribute.data) <= _LARGEST_READ:
            yield from (scalar.value for scalar in attribute.scalars())
        elif isinstance(attribute, ir.DenseArrayAttr) and "cases" in op.properties:
            yield from attribute.values
        elif isinstance(attribute, ir.AffineMap | ir.AffineSet):
            expressions = attribute.results if isinstance(attribute, ir.AffineMap) else attribute.constraints
            parts = (part for expression in expressions for part in expression.walk())
            yield from (abs(part.value) for part in parts if isinstance(part, ir.AffineConstant))
    for type in op.result_types:
        if isinstance(type, ir.VectorType):
            yield from type.static_shape
