"""Builds modules and functions from Python code.

with module() as program:

    @function(ir.F32, ir.F32)
    def hypotenuse_squared(a, b):
        return a * a + b * b
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from pyopt import ir
from pyopt.dialects import func
from pyopt.dialects.builtin import Module
from pyopt.ir import Block, Builder
from pyopt.ir.diagnostics import counted
from pyopt.rewrite.emit.arithmetic import insert, typed, unpacked, values_in
from pyopt.rewrite.emit.control import within


@contextmanager
def module() -> Iterator[Module]:
    """A new module, whose body is the insertion point. It is verified at the end."""
    made = Module()
    with Builder(made.contents):
        yield made
    ir.verify(made)


class Function(NamedTuple):
    """What `function` makes of a Python function. Calling it emits a `func.call`."""

    op: func.Func

    def __call__(self, *arguments: Any) -> Any:
        signature = self.op.signature
        if len(arguments) != len(signature.inputs):
            wanted = counted(len(signature.inputs), "argument")
            raise TypeError(f"@{self.op.sym_name} takes {wanted}, but is given {len(arguments)}")
        call = func.Call(self.op.sym_name, list(map(typed, arguments, signature.inputs)), signature.results)
        return unpacked(insert(call).results)


def function(*types: Any, name: str = "", private: bool = False) -> Callable[[Callable[..., Any]], Function]:
    """Decorates a Python function, which runs once, on values of these types, to build a `func.func`.

    A type may be given as its text or as a dtype. The types of the results follow from what is returned.
    """
    if types and callable(types[0]) and not isinstance(types[0], type):
        raise TypeError("write the types of the arguments after the decorator: @function(ir.F32), or @function()")
    inputs: Sequence[ir.Type] = tuple(map(ir.to_type, types))

    def define(build: Callable[..., Any]) -> Function:
        with within(body := Block(inputs)):
            results = list(map(typed, values_in(build(*body.arguments))))
            end = insert(func.Return(results))
        signature = ir.FunctionType(body.argument_types, end.operand_types)
        return Function(insert(func.Func(name or build.__name__, signature, body, "private" if private else None)))

    return define
