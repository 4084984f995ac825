"""Checks a plugin's classes and functions where they are defined, so that a mistake does not wait for its first use.

Built-in definitions skip these checks, and this module loads only for a plugin.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pyopt.ir.builtin.base import Type
from pyopt.ir.constraints import Constraint
from pyopt.ir.diagnostics import did_you_mean
from pyopt.ir.effects import Effect
from pyopt.ir.graph.operation import Op
from pyopt.ir.interfaces import Branch, DestinationStyle, RegionBranch
from pyopt.ir.kinds import Kind
from pyopt.ir.late import is_built_in
from pyopt.ir.schema.fields import Field, OperandRun, PropertyField, TypedRun
from pyopt.ir.traits import Trait


def check_op_class(op_class: type[Op]) -> None:
    check_overrides(op_class)
    for fault in (*_class_faults(op_class), *_interface_faults(op_class)):
        raise TypeError(f"{op_class.__name__}: {fault}")


def _class_faults(op_class: type[Op]) -> Iterator[str]:
    if not all(op_class.name.partition(".")):
        yield f"its name must be like 'dialect.op', not '{op_class.name}'"
    for trait in op_class.traits:
        if not isinstance(trait, Trait):
            yield f"its traits must come from pyopt.ir.traits, unlike {trait!r}"
    for name, member in vars(op_class).items():
        if isinstance(member, type) and issubclass(member, Field):
            yield f"'{name}' lacks its parentheses: write {member.__name__}(...)"
    for name, field in op_class.schema.fields.items():
        if isinstance(field, PropertyField) and not isinstance(field.kind, Kind):
            yield f"'{name}' needs a kind from pyopt.ir.kinds, such as kinds.Integer(), not {field.kind!r}"
        if isinstance(field, TypedRun):
            yield from _value_faults(op_class, field)


def _value_faults(op_class: type[Op], field: TypedRun) -> Iterator[str]:
    if not isinstance(field.constraint, Constraint | Type | None):
        yield f"'{field.name}' needs a type or a constraint from pyopt.ir.constraints, not {field.constraint!r}"
    others = [run.name for run in (*op_class.schema.operands, *op_class.schema.results) if run is not field]
    if callable(field.like):
        check_parameters(field.like, ["op"], f"{op_class.__name__}: the 'like' of '{field.name}'")
    elif field.like is not None and field.like not in others:
        advice = did_you_mean(str(field.like), others)
        yield f"'{field.name}' is like {field.like!r}, which is no other operand or result{advice}"
    for effect in field.effects:
        if not isinstance(effect, Effect):
            yield f"the effects of '{field.name}' must be such as Effect.READ, not {effect!r}"


def _interface_faults(op_class: type[Op]) -> Iterator[str]:
    if issubclass(op_class, DestinationStyle) and op_class.destination_indices is DestinationStyle.destination_indices:
        stated = getattr(op_class, "destination_field", None)
        yield from _operand_faults(op_class, "destination_field", None if stated is None else [stated], "it updates")
    if issubclass(op_class, Branch) and op_class.forwarded is Branch.forwarded:
        forwards = getattr(op_class, "forwards", None)
        if isinstance(forwards, str):
            yield f"'forwards' must be a tuple of names: write ({forwards!r},)"
        yield from _operand_faults(op_class, "forwards", forwards, "goes to each successor")
    if issubclass(op_class, RegionBranch) and op_class.edges is RegionBranch.edges:
        yield "a RegionBranch must define edges(self)"


def _operand_faults(op_class: type[Op], setting: str, names: Sequence[object] | None, role: str) -> Iterator[str]:
    choices = [field.name for field in op_class.schema.operands]
    listed = ", ".join(map(repr, choices)) or "it has none"
    if names is None:
        yield f"it must set '{setting}' to name the operand field that {role} ({listed})"
    for name in names or ():
        if name not in choices:
            shown = "the field itself" if isinstance(name, OperandRun) else repr(name)
            yield f"'{setting}' must hold the name of an operand field ({listed}), not {shown}"


def check_overrides(subclass: type) -> None:
    """A method must take the arguments that pyopt gives to the one that it replaces."""
    for name, method in vars(subclass).items():
        inherited = next((vars(base)[name] for base in subclass.__mro__[1:] if name in vars(base)), None)
        if inspect.isfunction(method) and inspect.isfunction(inherited) and is_built_in(inherited) and name[0] != "_":
            parameters = inspect.signature(inherited).parameters.values()
            if all(parameter.kind is parameter.POSITIONAL_OR_KEYWORD for parameter in parameters):
                check_parameters(method, [parameter.name for parameter in parameters], f"{subclass.__name__}.{name}")


def check_parameters(function: Callable[..., Any], given: Sequence[str], what: str = "") -> None:
    """`function` must take one argument for each name in `given`."""
    what = what or getattr(function, "__name__", repr(function))
    if not callable(function):
        raise TypeError(f"expected a function ({', '.join(given)}), not {function!r}")
    try:
        inspect.signature(function, follow_wrapped=False).bind(*given)
    except TypeError:
        raise TypeError(f"{what} must take ({', '.join(given)})") from None
    except ValueError:  # a function written in C may have no signature
        pass
