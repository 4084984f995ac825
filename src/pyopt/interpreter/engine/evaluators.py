"""How behaviour attaches to ops. The entries for a dialect live in `ops/`, and load on first need."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from pyopt import ir
from pyopt.ir.diagnostics import did_you_mean
from pyopt.ir.late import check_function, is_built_in

if TYPE_CHECKING:
    from pyopt.interpreter.engine.codegen import Code

_F = TypeVar("_F", bound=Callable[..., Any])

Key: TypeAlias = type[ir.Op] | str

EVALUATORS: ir.Registry[Callable[[Code, Any], None]] = ir.Registry(
    "pyopt.interpreter.ops", lambda key, emit: check_function(emit, "code", "op")
)
"""For each op, a function that writes its Python code."""

BATCHED: ir.Registry[Callable[[Any], Callable[..., Sequence[Any]]]] = ir.Registry("pyopt.interpreter.ops")
"""For each op that can run at all points of a payload at once, a function that gives its `batches` function."""


def emits(*keys: Key) -> Callable[[_F], _F]:
    """Decorates a function `(code, op)` that writes the op's code inline. This is the fast way."""
    return EVALUATORS.register(*keys)


def evaluates(*keys: Key) -> Callable[[_F], _F]:
    """Decorates a plain function that computes the op's results.

        @evaluates(tensor.Rank)
        def rank(source): return source.ndim

    Each parameter names a field of the op, and gets its run-time value: a tuple for a variadic field, a `Closure` for
    a region. The names `op`, `machine` and `operands` give those. It returns its one result as it is, and a sequence if
    the op has several or a variadic field of them. To report a fault it raises `pyopt.Error`, which needs no location.
    """
    register = emits(*keys)

    def enter(function: _F) -> _F:
        check_field_names(function, keys, "op", "machine")
        register(calling(function))
        return function

    return enter


def does_nothing(*keys: Key) -> None:
    """Registers ops that have no effect on a run, such as hints."""
    emits(*keys)(lambda code, op: None)


def check_field_names(function: Callable[..., Any], keys: Sequence[Key], *others: str) -> None:
    """Checks that each parameter of a plugin's function is one of `others`, or something that the ops have."""
    if is_built_in(function):
        return
    for op_class in filter(None, [ir.find_op_class(key) if isinstance(key, str) else key for key in keys]):
        known = [*op_class.schema.fields, *others]
        for name in inspect.signature(function).parameters:
            if op_class.name and name not in known and not hasattr(op_class, name):
                advice = did_you_mean(name, known) or f"; it may take {', '.join(known)}"
                raise TypeError(f"{function.__name__} takes '{name}', which is no field of '{op_class.name}'{advice}")


def batches(*keys: Key) -> Callable[[_F], _F]:
    """Decorates a function `(op, *operands)` that runs a scalar op at many points at once, and returns its results.

    A scalar that varies among the points is an array. A payload that holds an op with no such function runs in loop
    order, which is right but slow.
    """

    def enter(function: _F) -> _F:
        BATCHED.register(*keys)(lambda op: partial(function, op))
        return function

    return enter


def calling(function: Callable[..., Any]) -> Callable[[Code, ir.Op], None]:
    """Makes the evaluator that `evaluates` registers, which writes a call to the function."""
    names = list(inspect.signature(function).parameters)

    def emit(code: Code, op: ir.Op) -> None:
        given = {"op": op, "machine": code.machine}
        call = code.call(function, *(given[name] if name in given else getattr(op, name) for name in names))
        if len(op.results) == 1 and not any(isinstance(field, ir.Results) for field in op.schema.results):
            code.assign(op.results[0], call)
        else:
            code.unpack(op.results, call)

    return emit
