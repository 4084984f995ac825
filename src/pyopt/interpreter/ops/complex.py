"""The `complex` dialect."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import complex as dialect
from pyopt.interpreter.engine.evaluators import batches, evaluates
from pyopt.interpreter.rules.complexes import COMPLEX_RULES
from pyopt.interpreter.values.poison import UNINITIALIZED, Partial, Shaped, as_shaped, as_value, data_of, settled
from pyopt.runtime.numbers import Array, dtype_of


def _apply(rule: Callable[..., Array], op: ir.Op, *operands: Any) -> list[Shaped]:
    shaped = list(map(as_shaped, operands, op.operand_types))
    data = np.asarray(rule(*map(data_of, shaped))).astype(dtype_of(op.results[0].type))
    if not (undefined := [each for each in shaped if isinstance(each, Partial)]):
        return [data]
    for each in undefined:
        if each.states.max() == UNINITIALIZED:
            raise each.fault()
    states = reduce(np.maximum, [each.states for each in undefined])
    return [settled(data, np.broadcast_to(states, data.shape), undefined[0].cause)]


def _follows(key: str, rule_for: Callable[[Any], Callable[..., Array]]) -> None:
    def batched(op: ir.Op, *operands: Any) -> list[Shaped]:
        return _apply(rule_for(op), op, *operands)

    batches(key)(batched)
    evaluates(key)(lambda op, operands: as_value(batched(op, *operands)[0], op.results[0].type))


def _bitcast(op: dialect.Bitcast, source: Array) -> Array:
    return source.view(dtype_of(op.result.type))


for _name in COMPLEX_RULES:
    _follows(f"complex.{_name}", lambda op: COMPLEX_RULES[op.name.removeprefix("complex.")])
_follows("complex.bitcast", lambda op: partial(_bitcast, op))
_follows("complex.constant", lambda op: lambda: np.array(complex(*(part.value for part in op.value))))
