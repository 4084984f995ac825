"""How far each element of a result may move when floats are rounded otherwise, found by Monte Carlo arithmetic.

Floats must match exactly, unless an op has leeway: a structured reduction, whose terms have no set order; a function of
`math` that is not correctly rounded; an op with fast-math flags; or any op, under a pass that changes rounding.

One run spoils the results of just those ops. The elements that it changes *depend* on them. Further runs nudge the
result of every float op by a few random ulps, and the spread of a dependent element is its tolerance. So an element
that comes from cancellation gets a wide one, and its neighbour does not (Parker, "Monte Carlo arithmetic", 1997).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cached_property
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.checking.fastmath import LENIENT_FLAGS, flags_of, is_float
from pyopt.checking.subjects import Observation, Subject
from pyopt.dialects import linalg
from pyopt.interpreter import MemRef, batches, evaluates
from pyopt.interpreter.rules.complexes import from_parts
from pyopt.interpreter.values.poison import as_shaped, as_value, converted
from pyopt.ir import Op, Value
from pyopt.ir.registry import dialect_of
from pyopt.ir.traits import Approximate, CorrectlyRounded, Reassociable
from pyopt.runtime.numbers import Array, largest_float, rounded

NUDGE = 2
"""In units of the last place, at most."""
_MOST_SAMPLES = 16
_NAN_BITS = ~(0xFFF << 51)
"""The sign and the payload of a quiet NaN."""

_ROUNDED = {"addf", "subf", "mulf", "divf", "sqrt", "truncf", "fma", "fadd", "fsub", "fmul", "fdiv", "fptrunc"}
_APPROXIMATE = {
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp", "exp2",
    "expm1", "fmuladd", "fpowi", "log", "log10", "log1p", "log2", "pow", "powf", "powi", "rsqrt", "sin", "sinh", "tan",
    "tanh",
}  # fmt: skip
_COMPOSITE = {"abs", "angle", "div", "sign", "sqrt"}
"""On complex numbers, these take several steps that round."""
_SUMS = ("vector.contract", "vector.multi_reduction", "vector.reduction", "vector.outerproduct", "linalg.softmax")
_TRANSFORMS = ("stablehlo.fft", "tosa.fft2d", "tosa.rfft2d")
_REDUCING = ("scf.reduce", "affine.parallel")


def _stem(op: Op) -> str:
    return op.name.rpartition(".")[2] if dialect_of(op.name) in ("arith", "math", "llvm", "vector") else ""


def _may_be_regrouped(op: Op) -> bool:
    if Reassociable in op.traits:
        return any(map(_is_inexact, op.results))
    if op.name in _SUMS:
        return getattr(op, "kind", "add") in ("add", "mul") and isinstance(
            ir.element_of(op.operands[0].type), ir.FloatType
        )
    holder = op.parent_op
    reduces = isinstance(holder, linalg.Structured) and "reduction" in holder.iterator_types
    is_combiner = _stem(op) in _ROUNDED and (reduces or (holder is not None and holder.name in _REDUCING))
    return is_combiner or not flags_of(op).isdisjoint(LENIENT_FLAGS)


def _has_leeway(op: Op) -> bool:
    if dialect_of(op.name) == "complex":
        return op.name.removeprefix("complex.") in _APPROXIMATE | _COMPOSITE
    if CorrectlyRounded in op.traits:
        return any(isinstance(ir.element_of(type), ir.ComplexType) for type in op.operand_types)
    return _may_be_regrouped(op) or _stem(op) in _APPROXIMATE or Approximate in op.traits


def _rounds(op: Op) -> bool:
    return _stem(op) in _ROUNDED or CorrectlyRounded in op.traits or _has_leeway(op)


def _gives_either_zero(op: Op) -> bool:
    names = ("maxnumf", "minnumf", "maxnum", "minnum", "fmax", "fmin")
    return _stem(op) in names or getattr(op, "kind", "") in names


def _makes_nans(op: Op) -> bool:
    return (
        _rounds(op) or _stem(op).startswith(("max", "min", "extf", "fpext", "remf", "frem")) or _gives_either_zero(op)
    )


class _Perturb(Op):
    """Changes floats, in a copy of the program that only this file makes. A buffer is changed in place."""

    source = ir.Operand()
    result = ir.Result(like="source")
    exponential = ir.Flag()
    """The floats are powers, whose relative error is the absolute one of their exponents."""
    either_zero = ir.Flag()
    needs_finite = ir.Flag()


_change: ContextVar[Callable[[Array, ir.FloatType, _Perturb], Array]] = ContextVar("change")


@batches(_Perturb)
def _perturb_arrays(op: _Perturb, source: Any) -> list[Any]:
    type = ir.element_of(op.source.type)
    part = type.element if isinstance(type, ir.ComplexType) else type
    assert isinstance(part, ir.FloatType)

    def change(array: Array) -> Array:
        if op.needs_finite and not np.isfinite(array).all():
            raise ir.Error("which results an infinity reaches, and as what, depends on the algorithm")
        if part is not type:  # the error of either part is relative to the modulus
            modulus = np.abs(array)
            errors = (np.nan_to_num(change_floats(modulus) - modulus) for _ in range(2))
            return from_parts(array.real + next(errors), array.imag + next(errors))
        return change_floats(array)

    def change_floats(array: Array) -> Array:
        numbers = _change.get()(array.astype(float).ravel(), part, op)
        return rounded(numbers, part).reshape(array.shape)

    return [converted(change, as_shaped(source, type))]


@evaluates(_Perturb)
def _perturb(op: _Perturb, source: Any) -> Any:
    if isinstance(source, MemRef):
        source.write(_perturb_arrays(op, source.read(op))[0], op)
        return source
    return as_value(_perturb_arrays(op, source)[0], op.source.type)


def _perturbed(subject: Subject, is_chosen: Callable[[Op], bool]) -> Subject:
    copy = subject.variant()
    for op in filter(is_chosen, list(copy.running.walk())):
        outer = op.parent_op if op.parent_op and op.parent_op.name == "vector.mask" else op
        is_softmax = isinstance(op, linalg.Softmax)
        if Reassociable in op.traits or (op.name in _SUMS and not is_softmax):  # its result hides how terms cancel
            op.set_operands(
                [_through(each, ir.Builder.before(outer), op) if _is_inexact(each) else each for each in op.operands]
            )
        if is_softmax and not op.results:
            _through(op.operands[1], ir.Builder.after(op), op)
        for result in filter(_is_inexact, outer.results):
            uses, new = list(result.uses), _through(result, ir.Builder.after(outer), op)
            for user, index in uses:
                user.set_operand(index, new)
    return copy


def _is_inexact(value: Value) -> bool:
    is_complex = isinstance(ir.element_of(value.type), ir.ComplexType) and not isinstance(value.type, ir.MEMREF_TYPES)
    return is_complex or is_float(value)


def _through(value: Value, builder: ir.Builder, op: Op) -> Value:
    return builder.emit(
        _Perturb(
            value,
            exponential=isinstance(op, linalg.Softmax),
            either_zero=_gives_either_zero(op),
            needs_finite=op.name in _TRANSFORMS,
        )
    )


class Rounding:
    """Makes the perturbed runs of one program."""

    def __init__(
        self, subject: Subject, run: Callable[[Subject, Observation], Observation | None], anywhere: bool
    ) -> None:
        """`run` repeats a run in another program, and gives None if that faults. `anywhere` gives all ops leeway."""
        self._subject, self._run, self._has_leeway = subject, run, _rounds if anywhere else _has_leeway
        ops = list(subject.running.walk())
        self.exists = any(map(self._has_leeway, ops))
        self.has_choices = any(_stem(op) in ("bitcast", "copysign") or _gives_either_zero(op) for op in ops)
        self._regroups = anywhere or any(map(_may_be_regrouped, ops))
        self._generator = np.random.default_rng(0)
        self._saw_huge = False

    def spoiled(self, original: Observation) -> Observation | None:
        _change.set(self._spoil)
        return self._run(self._spoiling, original)

    def with_other_choices(self, original: Observation) -> Iterator[Observation]:
        """Arithmetic may give any NaN, which shows in its bits or its sign; `maxnumf` may give either zero."""
        choosing = _perturbed(self._subject, _makes_nans)
        for _ in range(_MOST_SAMPLES):
            _change.set(self._choose_otherwise)
            yield from filter(None, [self._run(choosing, original)])

    def nudged(self, original: Observation) -> Iterator[Observation | None]:
        """Yields None for a run that says nothing: it faults, or sums could overflow in one order and not another."""
        self._saw_huge = False
        for array in (each for each in original.case.arguments if each.dtype.kind in "fV"):
            self._watch(
                array.astype(float), float(np.finfo(array.dtype if array.dtype.kind == "f" else np.float32).max)
            )
        for _ in range(_MOST_SAMPLES):
            _change.set(self._nudge)
            run = self._run(self._nudging, original)
            yield None if self._regroups and self._saw_huge else run

    @cached_property
    def _spoiling(self) -> Subject:
        return _perturbed(self._subject, self._has_leeway)

    @cached_property
    def _nudging(self) -> Subject:
        return _perturbed(self._subject, _rounds)

    def _choose_otherwise(self, numbers: Array, _: ir.FloatType, op: _Perturb) -> Array:
        others = np.where(np.isnan(numbers), (numbers.view(np.int64) ^ _NAN_BITS).view(float), numbers)
        others = np.where(op.either_zero & (numbers == 0), -numbers, others)
        return np.where(self._generator.random(numbers.shape) < 0.5, others, numbers)

    def _spoil(self, numbers: Array, type: ir.FloatType, _: _Perturb) -> Array:
        noise = self._generator.uniform(0.1, 0.2, numbers.shape)
        towards = np.where(np.abs(numbers - 1) < 0.25, 2, 1)  # a number that is already there would not move
        return np.where(np.abs(numbers) < largest_float(type) / 2, numbers * (1 - noise) + towards * noise, noise)

    def _nudge(self, numbers: Array, type: ir.FloatType, op: _Perturb) -> Array:
        self._watch(numbers, largest_float(type))
        magnitudes, normal = np.abs(numbers), 2.0 ** (1 - type.format.bias)
        noise = self._generator.uniform(-1, 1, numbers.shape)
        steps = NUDGE * 2.0**-type.format.fraction_bits * magnitudes
        if op.exponential:
            steps *= 1 - np.log(np.maximum(magnitudes, normal))
        moved = numbers + noise * np.where(
            magnitudes < normal, np.maximum(magnitudes, steps), steps
        )  # it may be flushed
        return np.where(numbers == 0, np.copysign(0, noise), np.where(np.isfinite(numbers), moved, numbers))

    def _watch(self, numbers: Array, largest: float) -> None:
        self._saw_huge |= bool(
            (np.isfinite(numbers) & (np.abs(numbers) > max(math.sqrt(largest), min(largest / 8, 1e4)))).any()
        )
