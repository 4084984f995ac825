"""The table of built-in functions, and the check that a program declares one as it is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.interpreter import Machine
from pyopt.runtime.numbers import Integer, wrap

_F = TypeVar("_F", bound=Callable[..., Any])


class Routine(NamedTuple):
    """One form of a function. A kind is `word` for an integer or a pointer, a float type, or `buffer<element>`."""

    takes: tuple[str, ...]
    """The kinds of the arguments. A last `...` stands for any more."""
    gives: str | None
    function: Callable[..., Any]
    """It takes the machine, the call and the arguments."""

    def fits(self, inputs: Sequence[ir.Type], results: Sequence[ir.Type]) -> bool:
        """Whether a call has this form. It may ignore the result."""
        kinds = tuple(map(_kind, inputs))
        if self.takes[-1:] == ("...",):
            kinds = (*kinds[: len(self.takes) - 1], "...")
        return kinds == self.takes and list(map(_kind, results)) in ([], [self.gives])

    def __str__(self) -> str:
        return f"({', '.join(self.takes)}) -> {self.gives or '()'}"


ROUTINES: dict[str, list[Routine]] = {}


def provides(names: str, takes: str = "", gives: str | None = None) -> Callable[[_F], _F]:
    """Decorates one form of a built-in function, which may have several names."""

    def enter(function: _F) -> _F:
        for name in names.split():
            ROUTINES.setdefault(name, []).append(Routine(tuple(takes.split()), gives, function))
        return function

    return enter


def buffer_kind(element: ir.Type) -> str:
    """Names a kind of buffer. Integers of one width are alike, as they are once lowered."""
    return f"buffer<{ir.IntegerType(element.width) if isinstance(element, Integer) else element}>"


def _kind(type: ir.Type) -> str:
    if isinstance(type, Integer | llvm.PointerType):
        return "word"
    return buffer_kind(type.element) if isinstance(type, (*ir.TENSOR_TYPES, *ir.MEMREF_TYPES)) else str(type)


@cache
def _form(name: str, inputs: tuple[ir.Type, ...], results: tuple[ir.Type, ...]) -> Routine:
    for routine in ROUTINES[name]:
        if routine.fits(inputs, results):
            return routine
    stated, forms = ir.FunctionType(inputs, results), " or ".join(map(str, ROUTINES[name]))
    raise ir.Error(f"@{name} is called as {stated}, but the built-in function of that name is {forms}")


def call_routine(machine: Machine, name: str, arguments: Sequence[Any], call: ir.Op) -> Sequence[Any]:
    assert isinstance(call, ir.CallLike)
    routine = _form(name, tuple([value.type for value in call.call_arguments]), call.result_types)
    result = routine.function(machine, call, *arguments)
    if call.results and isinstance(type := call.results[0].type, Integer):
        result = wrap(result, type)
    return (result,) if call.results else ()
