"""Folders, which say what an op gives without changing anything, and the ops that stand for their constants."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from pyopt.dialects import arith
from pyopt.ir import (
    Attribute,
    ComplexType,
    DenseElementsAttr,
    ElementsAttr,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    MisuseError,
    Op,
    Registry,
    Type,
    Value,
)
from pyopt.ir.late import check_function
from pyopt.ir.traits import ConstantLike

Scalar: TypeAlias = IntegerAttr | FloatAttr
Constants: TypeAlias = Sequence[Attribute | None]
"""For each operand of an op, its value if that is known."""
Folded: TypeAlias = Value | Attribute | Sequence[Value | Attribute] | None
"""An existing value or a constant for each result, or None if the op does not fold."""

FOLDERS: Registry[Callable[[Any, Constants], Folded]] = Registry(
    "pyopt.transforms.canonical", lambda key, folder: check_function(folder, "op", "constants")
)
"""`folder(op, constants)` edits nothing. It takes constants from its second argument, which may only be a guess."""

MATERIALIZERS: Registry[Callable[[Attribute, Type], Op | None]] = Registry(
    "pyopt.transforms.canonical", lambda key, materializer: check_function(materializer, "attribute", "type")
)
"""For ops that fold to something other than `arith.constant`: the constant op for an attribute and a type."""

_ARITH_CONSTANTS = (IntegerAttr, FloatAttr, ElementsAttr)


def constant_of(value: Value) -> Attribute | None:
    """The attribute of a value that a constant op defines, unless the attribute has some other type."""
    op = value.op
    if op is None or ConstantLike not in op.traits:
        return None
    attribute = op.properties.get("value")
    return attribute if getattr(attribute, "type", value.type) is value.type else None


def scalar_of(constant: Attribute | None) -> Scalar | None:
    """The number that a constant is, or that all of its elements are."""
    if isinstance(constant, Scalar):
        return constant
    if isinstance(constant, DenseElementsAttr) and constant.is_splat:
        return None if isinstance(constant.type.element, ComplexType) else constant.scalars()[0]
    return None


def fold(op: Op, constants: Constants | None = None) -> Sequence[Value | Attribute] | None:
    """What the op's folder makes of each result. `constants` defaults to what constant ops give the operands."""
    folder = FOLDERS.get(type(op))
    if folder is None:
        return None
    folded = folder(op, [constant_of(operand) for operand in op.operands] if constants is None else constants)
    if folded is None:
        return None
    outcomes = (folded,) if isinstance(folded, (Value, Attribute)) else folded
    if len(outcomes) != len(op.results):
        raise MisuseError(f"the folder of '{op.name}' gave {len(outcomes)} results, not {len(op.results)}", op.location)
    for outcome, result in zip(outcomes, op.results, strict=True):
        # An op can be its own operand in a graph region.
        if outcome is result or getattr(outcome, "type", result.type) is not result.type:
            return None
    return outcomes


def evaluate_constant_expressions(ops: Iterable[Op]) -> list[tuple[Op, Sequence[Attribute]]]:
    """The ops that fold to constants because all their operands do, in order, each with its constants."""
    known: dict[Value, Attribute | None] = {}
    evaluated: list[tuple[Op, Any]] = []
    for op in ops:
        if op.parent is None:
            continue
        if ConstantLike in op.traits:
            known[op.results[0]] = constant_of(op.results[0])
        elif op.operands and op.operands[0] in known and None not in (constants := list(map(known.get, op.operands))):
            outcomes = fold(op, constants) or ()
            for result, outcome in zip(op.results, outcomes, strict=False):
                if isinstance(outcome, Value):
                    break
                known[result] = outcome
            else:
                evaluated += [(op, outcomes)] if outcomes else []
    return evaluated


def materialize(op: Op, constant: Attribute, result_type: Type) -> Op | None:
    """A detached constant op for what a result of `op` folds to; None if there is no such op."""
    if materializer := MATERIALIZERS.get(type(op)):
        made = materializer(constant, result_type)
        if made is not None:
            made.location = op.location
        return made
    if not isinstance(constant, _ARITH_CONSTANTS) or (isinstance(result_type, IntegerType) and result_type.sign):
        return None
    return arith.Constant.create((), (result_type,), {"value": constant}, location=op.location)


def realize(op: Op, outcomes: Sequence[Value | Attribute], place: Callable[[Op], Value]) -> list[Value] | None:
    """Values for what `op` folds to. `place` puts each new constant op somewhere, and gives the value to use."""
    made: list[Value | Op] = []
    for outcome, result in zip(outcomes, op.results, strict=True):
        one = outcome if isinstance(outcome, Value) else materialize(op, outcome, result.type)
        if one is None:
            return None
        made.append(one)
    return [one if isinstance(one, Value) else place(one) for one in made]
