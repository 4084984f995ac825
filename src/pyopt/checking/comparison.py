"""When two runs agree, and how to say where they do not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import zip_longest

import numpy as np

from pyopt import ir
from pyopt.checking.rounding import NUDGE, Rounding
from pyopt.checking.subjects import OUTPUT, Observation
from pyopt.interpreter.values.poison import Partial, Shaped, data_of, states_of
from pyopt.runtime.numbers import Array

_SPREADS = 4
"""An element may move so many times as far as any nudged run has moved it."""
_PRINTED_PRECISION = 1e-5


class UnstableError(Exception):
    """Rounding alone could take the program another way on this case, so the difference says nothing."""


def difference(
    before: Observation, after: Observation, rounding: Callable[[], Rounding], rtol: float | None
) -> ir.Error | None:
    """Returns an error for the first thing that differs, with a note for each other."""
    wrong = _differing(before, after)
    if rtol is not None:
        wrong = _remaining({name: mask & ~_within(before, after, name, rtol) for name, mask in wrong.items()})
    if wrong and rounding().has_choices:
        for other in rounding().with_other_choices(before):
            unspecified = _differing(before, other)
            if not (
                wrong := _remaining({name: mask & ~unspecified.get(name, np.False_) for name, mask in wrong.items()})
            ):
                break
    if (wrong or any(_structural(before, after))) and rtol != 0 and rounding().exists:
        wrong = _unexplained(wrong, before, after, rounding(), rtol)
    errors = [*map(ir.Error, _structural(before, after)), *(_error(name, before, after, wrong[name]) for name in wrong)]
    for further in errors[1:]:
        errors[0].note(further.message)
    return errors[0] if errors else None


def are_identical(before: Observation, after: Observation) -> bool:
    return not _differing(before, after) and not any(_structural(before, after))


def is_float(array: Array) -> bool:
    return array.dtype.kind in "fc" or array.dtype.isbuiltin == 2  # 2: from ml_dtypes


def _structural(before: Observation, after: Observation) -> Iterator[str]:
    """Yields a sentence for each difference that is not in the elements."""
    for number, (old, new) in enumerate(zip_longest(before.calls, after.calls), 1):
        if old != new:
            was, now = (f"to @{name}" if name else "missing" for name in (old, new))
            yield f"external call {number} was {was}, and is now {now}"
            return
    for name, value in before.seen.items():
        if name != OUTPUT and name in after.seen and value.shape != after.seen[name].shape:
            yield f"{name} had the shape {list(value.shape)}, and now has {list(after.seen[name].shape)}"
    if before.outcome.output != after.outcome.output and before.words != after.words:
        pairs = zip_longest(before.words, after.words)
        yield _changed_line(before, after, next(at for at, (old, new) in enumerate(pairs) if old != new))


def _changed_line(before: Observation, after: Observation, index: int) -> str:
    was, now = (repr(run.lines[index]) if index < len(run.lines) else "missing" for run in (before, after))
    return f"line {index + 1} of the output was {was}, and is now {now}"


def _differing(before: Observation, after: Observation) -> dict[str, Array]:
    """The elements that are not the same. Anything may take the place of one that is not defined."""
    pairs = {name: (old, after.seen[name]) for name, old in before.seen.items() if name in after.seen}
    return _remaining({name: _unlike(old, new) for name, (old, new) in pairs.items() if old.shape == new.shape})


def _remaining(masks: dict[str, Array]) -> dict[str, Array]:
    return {name: mask for name, mask in masks.items() if mask.any()}


def _unlike(old: Shaped, new: Shaped) -> Array:
    a, b = data_of(old), data_of(new)
    if is_float(a) and a.tobytes() != b.tobytes():
        a, b = _real(a), _real(b)
        unlike = ((a != b) | (np.signbit(a) != np.signbit(b))) & ~(np.isnan(a) & np.isnan(b))
        unlike = unlike.any(-1) if unlike.ndim > len(old.shape) else unlike
    else:
        unlike = np.zeros(a.shape, bool) if is_float(a) else a != b
    if isinstance(old, Partial) or isinstance(new, Partial):
        unlike = (unlike | (states_of(new) != 0)) & (states_of(old) == 0)
    return np.asarray(unlike)


def _real(array: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array.astype(float)


def _distance(old: Shaped, new: Shaped) -> Array:
    """It is infinite between integers that differ, and between a number and what is none."""
    a, b = data_of(old), data_of(new)
    with np.errstate(all="ignore"):
        wide = complex if a.dtype.kind == "c" else float
        distance = np.abs(a.astype(wide) - b.astype(wide)) if is_float(a) else np.inf
    distance = np.where(np.isfinite(distance) & (states_of(new) == 0), distance, np.inf)
    return np.where(_unlike(old, new), distance, 0)


def _within(before: Observation, after: Observation, name: str, rtol: float) -> Array:
    distance, old = _distance(before.seen[name], after.seen[name]), data_of(before.seen[name])
    if not is_float(old):
        return np.zeros(old.shape, bool)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.isfinite(distance) & (distance <= rtol * np.abs(old.astype(complex))))


def _unexplained(
    wrong: dict[str, Array], before: Observation, after: Observation, rounding: Rounding, rtol: float | None
) -> dict[str, Array]:
    """Takes nudged runs until they account for every difference, or there are no more."""
    spoiled = rounding.spoiled(before)
    if spoiled is None or any(_structural(before, spoiled)):
        certain = {}
    elif any(_structural(before, after)):
        return wrong
    else:
        dependent = _differing(before, spoiled)
        certain = _remaining({name: mask & ~dependent.get(name, np.False_) for name, mask in wrong.items()})
    if certain:
        return certain
    for sample in rounding.nudged(before):
        if sample is None or any(_structural(before, sample)):
            raise UnstableError
        wrong = _remaining({name: mask & ~_is_near(name, before, after, sample, rtol) for name, mask in wrong.items()})
        if not wrong and not any(_structural(before, after)):
            break
    return wrong


def _is_near(name: str, before: Observation, after: Observation, sample: Observation, rtol: float | None) -> Array:
    old, new = before.seen[name], after.seen[name]
    spread, factor = _distance(old, sample.seen[name]), float(_SPREADS)
    if name == OUTPUT:
        spread = spread + np.nan_to_num(_PRINTED_PRECISION / _SPREADS * np.abs(data_of(old)), posinf=0)
    if rtol is not None and is_float(data_of(old)):  # as a share of the terms that the element was summed from
        factor = rtol / NUDGE / _epsilon(data_of(old) if name != OUTPUT else np.zeros((), np.float32))
    with np.errstate(all="ignore"):
        return np.asarray((_distance(old, new) <= factor * spread) & (states_of(new) == 0))


def _epsilon(array: Array) -> float:
    from ml_dtypes import finfo

    return float(finfo(array.dtype).eps)  # type: ignore[no-untyped-call]


def _error(name: str, before: Observation, after: Observation, wrong: Array) -> ir.Error:
    if name == OUTPUT:
        return ir.Error(_changed_line(before, after, before.line_of(int(wrong.argmax()))))
    old, new, index = before.seen[name], after.seen[name], np.unravel_index(wrong.argmax(), wrong.shape)
    place = f" at {list(map(int, index))}" if index else ""
    if isinstance(new, Partial) and new.states[index]:
        return new.undefined(int(new.states[index])).fault(f"{name}{place} is")
    extent = f" ({wrong.sum()} of {wrong.size} elements differ)" if wrong.sum() > 1 else ""
    return ir.Error(f"{name}{place} was {data_of(old)[index]!s}, and is now {data_of(new)[index]!s}{extent}")
