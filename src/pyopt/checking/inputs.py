"""Seeded arguments for a function about which only the type is known, the most telling first.

Unequal sizes show a wrong stride, and varied integers a wrong element. But the function may need its sizes to match,
or use an integer as an index, a divisor or a size, so tamer arguments follow.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal, TypeAlias, get_args

import numpy as np

from pyopt import ir
from pyopt.checking.comparison import is_float
from pyopt.runtime.calling import random_arguments
from pyopt.runtime.numbers import Array, Integer, scalar_of, wrapped

_Numbers: TypeAlias = Literal["varied", "indices", "positive", "zero", "sizes"]

_SIZES = ((5, 3, 2, 4), (4,), (3,), (8,), (1,))
"""For dynamic dimensions, from the last one backwards."""
_MOST_STATIC_SIZES = 3
_VARIED = 100


def candidates(function: ir.FunctionLike, signature: ir.FunctionType, seed: int) -> Iterator[list[Array]]:
    """Yields lists of arguments. They come in pairs, in which each `i1` takes both of its values."""
    recipes = product(get_args(_Numbers), _size_choices(signature) if _has_dynamic_sizes(signature) else _SIZES[:1])
    turns = (False, True) if has_cases(signature) else (False,)
    for number, (numbers, sizes) in enumerate(recipes):
        sized = ir.FunctionType(tuple(_sized(type, sizes) for type in signature.inputs), ())
        generator = np.random.default_rng([seed, number])
        flags = generator.integers(0, 2, len(sized.inputs), dtype=bool)
        for turn in turns:
            arrays = random_arguments(function, sized, int(generator.integers(1 << 32)))
            yield [
                np.asarray(flag ^ turn) if type is ir.I1 else _adjusted(array, type, numbers, sizes[0], generator)
                for array, type, flag in zip(arrays, sized.inputs, flags, strict=True)
            ]


def has_cases(signature: ir.FunctionType) -> bool:
    """Whether a scalar or a size may well choose the path, so that one run is too few."""
    return _has_dynamic_sizes(signature) or not all(isinstance(type, ir.ContainerType) for type in signature.inputs)


def _has_dynamic_sizes(signature: ir.FunctionType) -> bool:
    containers = (type for type in signature.inputs if isinstance(type, ir.ContainerType))
    return any(not isinstance(type, ir.ShapedType) or None in type.shape for type in containers)


def _size_choices(signature: ir.FunctionType) -> list[Sequence[int]]:
    """Lists the dynamic sizes to try. One often has to equal a static size nearby."""
    shapes = [type.shape for type in signature.inputs + signature.results if isinstance(type, ir.ShapedType)]
    static = sorted({size for shape in shapes for size in shape if size})[:_MOST_STATIC_SIZES]
    return list(dict.fromkeys([*_SIZES[:-1], *((size,) for size in static), _SIZES[-1]]))


def _sized(type: ir.Type, sizes: Sequence[int]) -> ir.Type:
    if not isinstance(type, ir.TensorType | ir.MemRefType):
        return type
    shape = [sizes[(type.rank - 1 - dim) % len(sizes)] if size is None else size for dim, size in enumerate(type.shape)]
    return type.replace(shape=tuple(shape))


def _adjusted(array: Array, type: ir.Type, numbers: _Numbers, size: int, generator: np.random.Generator) -> Array:
    """Adapts `array` to a recipe. It holds small integers that can index any argument, or floats of either sign."""
    scalar, is_single = scalar_of(type), not isinstance(type, ir.ContainerType)
    if is_float(array):
        return np.asarray(np.abs(array), array.dtype) if numbers == "positive" else array
    if not isinstance(scalar, Integer) or scalar is ir.I1:
        return array
    if numbers == "varied" and scalar is not ir.INDEX:
        return wrapped(generator.integers(0 if is_single else -_VARIED, _VARIED, array.shape), scalar)
    if numbers == "positive":
        return np.asarray(np.maximum(array, 1), array.dtype)
    if numbers == "zero" and is_single:
        return np.zeros_like(array)
    return wrapped(np.asarray(size), scalar) if numbers == "sizes" and is_single else array
