"""Seeded cases for a function about which only the type is known.

A function may need its sizes to match, or use an integer as an index, a divisor or a size. So a ladder of ever tamer
cases finds one that it accepts. The cases at the edges then vary that one: some keep its sizes, and some of its
arguments.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, product
from typing import Literal, TypeAlias, get_args

import numpy as np

from pyopt import ir
from pyopt.checking.cases import Case
from pyopt.checking.edges import Edges
from pyopt.interpreter.engine.harness import Placement
from pyopt.runtime.calling import random_arguments
from pyopt.runtime.numbers import OBJECT, Array, Integer, largest_float, rounded, scalar_of, wrapped

_Numbers: TypeAlias = Literal["varied", "indices", "positive", "zero", "sizes"]
_Style: TypeAlias = Literal["fresh", "small", "wide", "edges", "sparse", "splat", "equal"]

_SIZES = ((5, 3, 2, 4), (4,), (3,), (8,), (1,))
"""For dynamic dimensions, from the last one backwards."""
_EDGE_SIZES = (0, 1, 2, 3, 4, 7, 8, 9, 16, 17, 33, 67, 131)
_MOST_STATIC_SIZES = 3
_VARIED = 100
_MOST_ELEMENTS = 5000
_LARGEST_COUNT = 200
_GUESSES = 300
_STYLES: Sequence[_Style] = ("sparse", "edges", "wide", "small", "edges", "splat", "equal", "fresh", "edges")


def tame_cases(function: ir.FunctionLike, signature: ir.FunctionType, seed: int) -> Iterator[Case]:
    """The most telling go first: unequal sizes show a wrong stride, and varied integers a wrong element."""
    recipes = product(get_args(_Numbers), _size_choices(signature) if _has_dynamic_sizes(signature) else _SIZES[:1])
    turns = (False, True) if ir.I1 in signature.inputs else (False,)
    for number, (numbers, sizes) in enumerate(recipes):
        sized = ir.FunctionType(tuple(_sized(type, sizes) for type in signature.inputs), ())
        generator = np.random.default_rng([seed, number])
        flags = generator.integers(0, 2, len(sized.inputs), dtype=bool)
        for turn in turns:
            arrays = random_arguments(function, sized, int(generator.integers(1 << 32)))
            yield Case(
                [
                    np.asarray(flag ^ turn) if type is ir.I1 else _tamed(array, type, numbers, sizes[0], generator)
                    for array, type, flag in zip(arrays, sized.inputs, flags, strict=True)
                ]
            )
    yield from _guesses(function, signature, np.random.default_rng([seed, 1 << 21]))


def _guesses(function: ir.FunctionLike, signature: ir.FunctionType, generator: np.random.Generator) -> Iterator[Case]:
    """Small sizes and scalars, each by itself, for a function that needs some to add up or multiply to others."""
    has_choices = _has_dynamic_sizes(signature) or any(isinstance(type, Integer) for type in signature.inputs)
    for _ in range(_GUESSES if has_choices else 0):
        most = int(generator.choice([3, 4, 7]))
        sized = tuple(_sized(type, generator.integers(1, most, 8).tolist()) for type in signature.inputs)
        arrays = random_arguments(function, ir.FunctionType(sized, ()), int(generator.integers(1 << 32)))
        yield Case([
            _numbers(generator.integers(0, most, ()), type) if isinstance(type, Integer) else array
            for array, type in zip(arrays, sized, strict=True)
        ])  # fmt: skip


class EdgeCases:
    """An endless supply of cases around a tame one."""

    def __init__(
        self,
        function: ir.FunctionLike,
        signature: ir.FunctionType,
        state: Mapping[str, ir.MemRefType],
        tame: Case,
        seed: int,
    ) -> None:
        """`state` has the globals that may hold anything when the function is called."""
        self._function, self._types, self._state, self._tame = function, signature.inputs, state, tame
        self._generator, self._numbers = np.random.default_rng([seed, 1 << 20]), count()
        self._sizes = [size for each in _size_choices(signature) for size in each]
        self.limits_met = 0
        """How many cases were too costly to run. The more there are, the rarer large scalars become."""
        self._is_dynamic = _has_dynamic_sizes(signature)
        self._memrefs = placeable_arguments(function, signature)

    def next(self, edges: Edges) -> Case:
        number, generator = next(self._numbers), self._generator
        types = self._resized(edges, number) if self._is_dynamic and number % 4 != 3 else None
        arguments = list(self._tame.arguments)
        if types is not None:
            fresh = random_arguments(self._function, ir.FunctionType(types, ()), int(generator.integers(1 << 32)))
            arguments = [old if old.shape == new.shape else new for old, new in zip(arguments, fresh, strict=True)]
        # All arguments at once, or a few, since an extreme one may hide the rest or be refused.
        share = (1, 1 / 2, 1, 1 / max(len(arguments), 1))[number // 2 % 4]
        for at, type in enumerate(self._types):
            if number % 5 == 4 and isinstance(scalar := scalar_of(type), Integer | ir.FloatType):
                arguments[at] = edges.corner(scalar, arguments[at].shape, number // 5, at)
            elif generator.random() < share:
                style = (
                    _STYLES[int(generator.integers(len(_STYLES)))]
                    if number % 2
                    else _STYLES[number // 2 % len(_STYLES)]
                )
                arguments[at] = self._styled(style, scalar_of(type), arguments[at], arguments[:at], edges)
            if (
                isinstance(type, Integer)
                and arguments[at] > _LARGEST_COUNT
                and generator.random() * (1 + self.limits_met**2) > 1
            ):
                arguments[at] = _numbers(np.asarray(generator.choice(_EDGE_SIZES)), type)
        state = {
            name: self._styled("fresh", type.element, np.zeros(type.static_shape), [], edges)
            for name, type in self._state.items()
        }
        return Case(
            arguments, self._placements(arguments) if number % 3 == 1 else {}, state if number % 2 else {}, number + 1
        )

    def _resized(self, edges: Edges, number: int) -> tuple[ir.Type, ...]:
        """Sizes of 0 and 1, around the program's own constants, and past two tiles or vectors of those lengths."""
        generator, rank = self._generator, max(len(_dynamic_dims(type)) for type in self._types)
        own = [size for each in edges.integers if each > 1 for size in (each - 1, each, each + 1, 2 * each + 3)]
        pool = [size for size in (*_EDGE_SIZES, *own, *self._sizes) if size <= _MOST_ELEMENTS]
        first = [19, 0, 1, max(pool)]
        large, small = (
            first[number] if number < len(first) else int(generator.choice(pool)),
            int(generator.integers(1, 6)),
        )
        if large**rank <= _MOST_ELEMENTS and (number < len(first) or generator.random() < 0.4):
            return tuple(_sized(type, [large]) for type in self._types)
        if generator.random() < 0.3:  # the arguments need not agree at all
            return tuple(_sized(type, generator.choice([min(large, 9), small], 4).tolist()) for type in self._types)
        sizes = [small] * max(rank, 2)
        sizes[generator.integers(len(sizes))] = min(large, _MOST_ELEMENTS // small ** (rank - 1) + 1)
        return tuple(_sized(type, sizes) for type in self._types)

    def _styled(self, style: _Style, type: ir.Type, array: Array, earlier: Sequence[Array], edges: Edges) -> Array:
        generator, shape = self._generator, array.shape
        if not isinstance(type, Integer | ir.FloatType):
            return array
        if style == "equal" and (
            twins := [each for each in earlier if (each.shape, each.dtype) == (shape, array.dtype)]
        ):
            return twins[generator.integers(len(twins))]
        if style == "splat":
            return np.broadcast_to(edges.draw(type, (), generator), shape)
        if style == "sparse" and array.size > 1:
            return np.where(generator.random(shape) < 1.5 / array.size, edges.draw(type, shape, generator), array)
        if style == "small":
            return _numbers(generator.integers(-3, 9, shape), type)
        if style == "fresh":
            return _numbers(generator.uniform(-1, 1, shape) * (8 if isinstance(type, ir.FloatType) else _VARIED), type)
        if style == "wide" and isinstance(type, ir.FloatType):
            scale = math.log2(largest_float(type)) * generator.choice([0.05, 0.2, 1])
            return _numbers(generator.uniform(-1, 1, shape) * np.exp2(generator.uniform(-scale, scale, shape)), type)
        if style == "wide":
            bits = np.array(generator.integers(-(1 << 63), 1 << 63, shape) >> generator.integers(0, 64, shape), OBJECT)
            return _numbers(bits << max(type.width - 64, 0), type)
        return edges.draw(type, shape, generator)

    def _placements(self, arguments: Sequence[Array]) -> dict[int, Placement]:
        generator, placements = self._generator, dict[int, Placement]()
        for at in self._memrefs:
            type = self._types[at]
            peers = [other for other in placements if ir.element_of(self._types[other]) is ir.element_of(type)]
            gap = int(generator.integers(3)) if has_dynamic_layout(type) else 0
            if peers and generator.random() < 0.7:
                host = placements[peers[generator.integers(len(peers))]].allocation
                placements[at] = Placement(host, int(generator.choice([0, 0, 1, arguments[host].size // 2])), gap)
            else:
                placements[at] = Placement(at, int(generator.choice([0, 0, 0, 1])), gap)
        return placements


def placeable_arguments(function: ir.FunctionLike, signature: ir.FunctionType) -> list[int]:
    """The memrefs of numbers that a caller may overlap with others."""
    own = function.argument_attributes() if function.signature is signature else [{} for _ in signature.inputs]
    return [
        at
        for at, (type, attributes) in enumerate(zip(signature.inputs, own, strict=True))
        if isinstance(type, ir.MEMREF_TYPES) and isinstance(type.element, Integer | ir.FloatType)
        if "llvm.noalias" not in attributes
    ]


def has_dynamic_layout(type: ir.Type) -> bool:
    strided = isinstance(type, ir.MemRefType) and type.layout is not None and type.strided
    return bool(strided and None in (strided.offset, *strided.strides))


def _numbers(numbers: Array, type: Integer | ir.FloatType) -> Array:
    flat = np.ravel(numbers)
    with np.errstate(all="ignore"):
        if isinstance(type, ir.FloatType):
            return rounded(flat, type).reshape(np.shape(numbers))
        return wrapped(flat.astype(int) if flat.dtype.kind == "f" else flat, type).reshape(np.shape(numbers))


def _dynamic_dims(type: ir.Type) -> Sequence[int]:
    return type.dynamic_dims if isinstance(type, ir.ShapedType) else [0] * isinstance(type, ir.ContainerType)


def _has_dynamic_sizes(signature: ir.FunctionType) -> bool:
    return any(map(_dynamic_dims, signature.inputs))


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


def _tamed(array: Array, type: ir.Type, numbers: _Numbers, size: int, generator: np.random.Generator) -> Array:
    """Adapts `array` to a recipe. It holds small integers that can index any argument, or floats of either sign."""
    scalar, is_single = scalar_of(type), not isinstance(type, ir.ContainerType)
    if not isinstance(scalar, Integer):
        return np.asarray(np.abs(array), array.dtype) if numbers == "positive" else array
    if scalar is ir.I1:
        return array
    if numbers == "varied" and scalar is not ir.INDEX:
        return wrapped(generator.integers(0 if is_single else -_VARIED, _VARIED, array.shape), scalar)
    if numbers == "positive":
        return np.asarray(np.maximum(array, 1), array.dtype)
    if numbers == "zero" and is_single:
        return np.zeros_like(array)
    return wrapped(np.asarray(size), scalar) if numbers == "sizes" and is_single else array
