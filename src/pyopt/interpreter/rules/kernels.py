"""Arithmetic, element by element: a rule, applied to the types of one op."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from pyopt import ir
from pyopt.interpreter.values.poison import (
    POISON,
    UNINITIALIZED,
    Partial,
    Shaped,
    Undefined,
    as_shaped,
    as_value,
    data_of,
    settled,
)
from pyopt.runtime.numbers import (
    OBJECT,
    Array,
    Integer,
    dtype_of,
    from_bits,
    rounded,
    signed,
    to_bits,
    unsigned,
    wrapped,
)


class ScalarRule(NamedTuple):
    """The meaning of a scalar op, for every width. The result is wrapped or rounded to its type afterwards."""

    reads: str
    """How each operand is read: `s`igned, `u`nsigned, as `b`its, as a `f`loat of at least 32 bits, or as a `d`ouble."""
    compute: Callable[..., Any]
    """The definition, on arrays."""
    inline: str | None = None
    """A shortcut on Python numbers, in which `{w}` is the first operand's width. Where it raises, `compute` decides."""
    fits: bool = False
    """The inline result needs no wrapping or rounding."""
    typed: bool = False
    """`compute` takes the kernel before the operands."""
    poison: Callable[..., Any] | None = None
    """Given the kernel and the operands, where the result is poison."""
    inexact: Callable[..., Any] | None = None
    """Given the operands, where the flag `exact` makes the result poison."""
    divides: bool = False
    """The second operand is a divisor."""
    flags: frozenset[str] = frozenset()
    """The flags `nsw`, `nuw` and `exact`, if the op carries them."""

    def with_flags_of(self, op: ir.Op) -> ScalarRule:
        flags = set(getattr(op, "overflow", ()))
        if getattr(op, "exact", False):
            flags.add("exact")
        return self._replace(flags=frozenset(flags)) if flags else self


class ElementKernel:
    """A rule at given scalar types. It takes scalars or arrays, which broadcast together."""

    def __init__(self, rule: ScalarRule, operands: tuple[ir.Type, ...], result: ir.Type) -> None:
        self.rule = rule
        self.operands = operands
        self.result = result
        self.dtype = dtype_of(result)

    @property
    def width(self) -> int:
        """The width of the first operand."""
        first = self.operands[0]
        assert isinstance(first, Integer | ir.FloatType)
        return first.width

    def __call__(self, op: ir.Op, *values: Any) -> Shaped:
        shaped = [as_shaped(value, type) for value, type in zip(values, self.operands, strict=True)]
        partial = [value for value in shaped if isinstance(value, Partial)]
        for value in partial:
            if value.states.max() == UNINITIALIZED or (self.rule.divides and value is shaped[1]):
                raise value.fault()
        arrays = [data_of(value) for value in shaped]
        # At rank 0 numpy gives scalars, and for wide integers those have no dtype.
        data, poison = self._compute([array if array.ndim else array[None] for array in arrays])
        poison += [value.states != 0 for value in partial]
        shape = data.shape if data.size != 1 or any(array.ndim for array in arrays) else ()
        if not poison:
            return data.reshape(shape)
        states = np.broadcast_to(reduce(np.logical_or, poison) * np.uint8(POISON), data.shape)
        cause = partial[0].cause if partial else Undefined(POISON, op)
        return settled(data.reshape(shape), states.reshape(shape), cause)

    def on_scalars(self, op: ir.Op, *values: Any) -> Any:
        return as_value(self(op, *values), self.result)

    def _compute(self, arrays: list[Array]) -> tuple[Array, list[Array]]:
        """Returns the result, and masks of where it is poison."""
        rule = self.rule
        operands = self._read(arrays, rule.reads)
        if rule.divides and not operands[1].all():
            raise ir.Error("division by zero")
        poison = []
        if rule.poison and (mask := rule.poison(self, *operands)).any():
            poison.append(mask)
            operands[-1] = np.where(mask, np.zeros_like(operands[-1]), operands[-1])
            arrays = [*arrays[:-1], np.where(mask, np.zeros_like(arrays[-1]), arrays[-1])]
        data = self._finish(rule.compute(self, *operands) if rule.typed else rule.compute(*operands))
        if rule.inexact and "exact" in rule.flags:
            poison.append(rule.inexact(*operands))
        for flag, way in ("nsw", "s"), ("nuw", "u"):
            if flag in rule.flags:
                wide = np.int64 if self.width < 32 else OBJECT
                exact = rule.compute(*(operand.astype(wide) for operand in self._read(arrays, way * len(arrays))))
                poison.append(exact != _READERS[way](data, self.result).astype(wide))
        return data, poison

    def _read(self, arrays: list[Array], ways: str) -> list[Array]:
        return [_READERS[way](array, type) for way, array, type in zip(ways, arrays, self.operands, strict=True)]

    def _finish(self, data: Array) -> Array:
        if self.rule.reads[0] == "b":
            return from_bits(data, self.result)
        if isinstance(self.result, ir.FloatType):
            return rounded(data, self.result)
        assert isinstance(self.result, Integer)
        return wrapped(data, self.result)


_READERS: dict[str, Callable[[Array, Any], Array]] = {
    "s": signed,
    "u": unsigned,
    "b": to_bits,
    "f": lambda array, _: array if array.itemsize >= 4 else array.astype(np.float32),
    "d": lambda array, _: array.astype(np.float64, copy=False),
}

kernel_of = cache(ElementKernel)
