"""Values that are not defined, wholly or in part.

An uninitialized value may be copied, and nothing else. Poison also passes through arithmetic. Each faults as soon as
Python or numpy asks it for a number, so an evaluator that knows nothing of them cannot use one unnoticed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from pyopt import ir
from pyopt.runtime.numbers import OBJECT, Array, array_of, dtype_of, number_of, scalar_of

DEFINED, POISON, UNINITIALIZED = 0, 1, 2
"""The states of an element or a byte."""

_USES = """
    bool index int float neg abs invert eq ne lt le gt ge add radd sub rsub mul rmul truediv rtruediv floordiv rfloordiv
    mod rmod divmod rdivmod pow rpow and rand or ror xor rxor lshift rlshift rshift rrshift
"""


class Undefined:
    """A scalar that is poison or uninitialized. `origin` made it, or read it from a buffer that `buffer` made."""

    __slots__ = ("buffer", "origin", "state")

    def __init__(self, state: int, origin: ir.Op, buffer: ir.Op | None = None) -> None:
        self.state = state
        self.origin = origin
        self.buffer = buffer

    def fault(self, use: str = "use of") -> ir.Error:
        error = ir.Error(f"{use} {'a poison' if self.state == POISON else 'an uninitialized'} value")
        if self.buffer is None:
            return error.note(f"it comes from this '{self.origin.name}'", self.origin.location)
        return error.note("it was read here", self.origin.location).note("allocated here", self.buffer.location)

    def _use(self, *_: object, **__: object) -> NoReturn:
        raise self.fault()

    __array__ = _use

    if not TYPE_CHECKING:

        def __getattr__(self, name):  # it may stand for a memref
            raise AttributeError(name) if name.startswith("_") else self.fault()


for _use in _USES.split():
    setattr(Undefined, f"__{_use}__", Undefined._use)


class Partial:
    """A tensor or vector of which some elements are not defined. `states` has the shape of `data`."""

    __slots__ = ("cause", "data", "states")

    def __init__(self, data: Array, states: Array, cause: Undefined) -> None:
        self.data = data
        self.states = states
        self.cause = cause

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    def undefined(self, state: int) -> Undefined:
        return Undefined(state, self.cause.origin, self.cause.buffer)

    def fault(self, use: str = "use of") -> ir.Error:
        return self.undefined(int(self.states.max())).fault(use)

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise self.fault()


Shaped: TypeAlias = Array | Partial
"""A tensor or a vector. It is never changed, so it may share memory with others. Vector elements add dimensions."""


def settled(data: Array, states: Array, cause: Undefined) -> Shaped:
    """Joins data and states into a value, which is a plain array if every element is defined."""
    return Partial(data, states, cause) if states.size and (states.item(0) or states.any()) else data


def move(function: Callable[..., Any], *values: Shaped) -> Shaped:
    """Apply a numpy function that only copies elements, and carry their states along.

    move(lambda a, b: np.concatenate([a, b]), first, second)
    """
    partial = [value for value in values if isinstance(value, Partial)]
    if not partial:
        return np.asarray(function(*values))
    data = function(*map(data_of, values))
    cause = max((value.cause for value in partial), key=lambda cause: cause.state)
    return settled(np.asarray(data), np.asarray(function(*map(states_of, values))), cause)


def data_of(value: Shaped) -> Array:
    """Returns the array, with arbitrary numbers where elements are not defined."""
    return value.data if isinstance(value, Partial) else value


def converted(function: Callable[[Array], Array], value: Shaped) -> Shaped:
    """Applies a function to the elements, each of which keeps its place and its state."""
    return Partial(function(value.data), value.states, value.cause) if isinstance(value, Partial) else function(value)


def states_of(value: Shaped) -> Array:
    return value.states if isinstance(value, Partial) else np.broadcast_to(np.uint8(DEFINED), value.shape)


def defined(value: Shaped) -> Array:
    """Returns the array, or faults if an element is not defined."""
    if isinstance(value, Partial):
        raise value.fault()
    return value


def as_shaped(value: Any, type: ir.Type) -> Shaped:
    """Returns a scalar as an array of rank 0. An array stays as it is."""
    if isinstance(value, (np.ndarray, Partial)):
        return value
    dtype = dtype_of(type)
    if isinstance(value, Undefined):
        return Partial(np.zeros((), dtype), np.array(value.state, np.uint8), value)
    if dtype == OBJECT or isinstance(type, ir.MEMREF_TYPES):  # numpy would take a tuple apart
        box = np.empty((), OBJECT)
        box[()] = value
        return box
    return np.array(value, dtype) if value == value else array_of(value, scalar_of(type))


def as_value(shaped: Shaped, type: ir.Type) -> Any:
    """Undoes `as_shaped`."""
    if isinstance(type, (ir.VectorType, *ir.TENSOR_TYPES)):
        return shaped
    return shaped.undefined(shaped.states.item()) if isinstance(shaped, Partial) else number_of(shaped, type)


def element_shape(type: ir.Type) -> tuple[int, ...]:
    """Returns the dimensions that each element of this type adds to an array."""
    return type.static_shape if isinstance(type, ir.VectorType) else ()


def spread(value: Shaped, shape: tuple[int, ...]) -> Shaped:
    return value if value.shape == shape else move(lambda array: np.broadcast_to(array, shape), value)


def reshaped(value: Shaped, shape: Sequence[int]) -> Shaped:
    return move(lambda array: array.reshape(shape), value)


def replaced(value: Shaped, where: Any, part: Shaped) -> Shaped:
    """Returns a copy of `value` with `part` at the numpy index `where`."""

    def replace(whole: Array, new: Array) -> Array:
        whole = whole.copy()
        whole[where] = new if new.ndim else new[()]
        return whole

    return move(replace, value, part)


def choose(condition: Any, chosen: Any, other: Any, type: ir.Type) -> Any:
    """Selects between scalars or arrays. What is not chosen does not matter, defined or not."""
    if not isinstance(condition, np.ndarray | Partial | Undefined):
        return chosen if condition else other
    mask = as_shaped(condition, ir.I1)
    if isinstance(mask, Partial) and mask.states.max() == UNINITIALIZED:
        raise mask.fault()
    if isinstance(condition, Undefined):
        shaped = isinstance(chosen, np.ndarray | Partial)
        return spread(as_shaped(condition, type), chosen.shape) if shaped else condition
    result = move(lambda a, b: np.where(data_of(mask), a, b), as_shaped(chosen, type), as_shaped(other, type))
    if not isinstance(mask, Partial):
        return result
    return Partial(data_of(result), np.where(mask.states, np.uint8(POISON), states_of(result)), mask.cause)


def joined(parts: Sequence[Shaped], axis: int) -> Shaped:
    return move(lambda *arrays: np.concatenate(arrays, axis), *parts)


def stacked(elements: Sequence[Any], type: ir.ContainerType, shape: Sequence[int]) -> Shaped:
    """Builds an array of this shape from all its elements in order."""
    whole = (*shape, *element_shape(type.element))
    if not elements:
        return np.empty(whole, dtype_of(type))
    return move(lambda *arrays: np.stack(arrays).reshape(whole), *(as_shaped(each, type.element) for each in elements))
