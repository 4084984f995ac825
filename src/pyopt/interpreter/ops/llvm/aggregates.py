"""Taking structs, arrays and vectors apart, and putting them together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.interpreter import Code, emits, evaluates
from pyopt.interpreter.ops.common.llvm_values import held
from pyopt.interpreter.values.poison import Shaped
from pyopt.interpreter.values.vectors import extracted, inserted, shuffled


@emits(llvm.ExtractValue)
def _extract_value(code: Code, op: llvm.ExtractValue) -> None:
    code.assign(op.result, code.name(op.container) + "".join(f"[{index:d}]" for index in op.position))


@evaluates(llvm.InsertValue)
def _insert_value(container: tuple[Any, ...], position: Sequence[int], value: Any) -> Any:
    if not position:
        return value
    members = list(container)
    members[position[0]] = _insert_value(members[position[0]], position[1:], value)
    return tuple(members)


@evaluates(llvm.ExtractElement)
def _extract_element(op: llvm.ExtractElement, vector: Shaped, position: int) -> Any:
    return extracted(vector, [_unsigned(position, op.position.type)], held(op.result.type), op)


@evaluates(llvm.InsertElement)
def _insert_element(op: llvm.InsertElement, vector: Shaped, value: Any, position: int) -> Shaped:
    return inserted(vector, [_unsigned(position, op.position.type)], value, held(op.result.type), op)


def _unsigned(position: Any, type: ir.Type) -> Any:
    return position % (1 << llvm.bit_width(type)) if isinstance(position, int) else position


@evaluates(llvm.ShuffleVector)
def _shuffle_vector(op: ir.Op, lhs: Shaped, rhs: Shaped, mask: Sequence[int]) -> Shaped:
    return shuffled(lhs, rhs, mask, op)
