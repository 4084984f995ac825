"""Moves an op into a function of its own."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from pyopt import ir
from pyopt.analysis.equivalence import structure_of
from pyopt.dialects import func
from pyopt.ir import Op, Value
from pyopt.ir.traits import ConstantLike, Terminator
from pyopt.syntax import parse_attribute
from pyopt.transforms.base import TransformError

_INTERNAL = parse_attribute("#llvm.linkage<internal>")


class Outlinable:
    """An op, and the values that it uses from outside. Its function copies the constants, and takes the rest."""

    def __init__(self, op: Op) -> None:
        self.op, self._ops, self._captured = op, list(op.walk()), op.used_values()
        self._constants = {value: value.op for value in self._captured if value.op and ConstantLike in value.op.traits}
        self.arguments = [value for value in self._captured if value not in self._constants]

    def structure(self) -> Hashable:
        """Gives a key that ops share if one function can serve for them all."""
        constants = self._constants
        inputs = [structure_of(constants[value], {}) if value in constants else value.type for value in self._captured]
        return structure_of(self.op, {value: at for at, value in enumerate(self._captured)}), *inputs

    def declare(self, symbols: ir.SymbolTable, name: str, leading: Sequence[ir.Type] = ()) -> func.Func:
        """Adds a function with an empty body, which takes the arguments after the `leading` ones."""
        block = ir.Block([*leading, *(value.type for value in self.arguments)])
        type = ir.FunctionType(block.argument_types, self.op.result_types)
        function = func.Func(name, type, block, sym_visibility="private", no_inline=True, location=self.op.location)
        function.attributes["llvm.linkage"] = _INTERNAL
        symbols.insert(function)
        return function

    def move_into(self, function: func.Func) -> None:
        block = function.body.entry
        builder = ir.Builder(block, location=self.op.location)
        mapping = dict[Value, Value](zip(reversed(self.arguments), reversed(block.arguments), strict=False))
        for constant in self._constants.values():
            builder.insert(constant.clone(mapping))
        self.op.move_to(block)
        builder.insert(func.Return(self.op.results))
        for nested in self._ops:
            if not mapping.keys().isdisjoint(nested.operands):
                nested.set_operands([mapping.get(value, value) for value in nested.operands])

    def outline(self, symbols: ir.SymbolTable, name: str) -> tuple[func.Func, func.Call]:
        """Moves the op into a new function, and leaves a call in its place."""
        function = self.declare(symbols, name)
        call = ir.Builder.before(self.op).insert(func.Call(function.sym_name, self.arguments, self.op.result_types))
        for old, new in zip(self.op.results, call.results, strict=True):
            old.replace_uses(new)
        self.move_into(function)
        return function, call


def outline(op: Op, name: str) -> tuple[func.Func, func.Call]:
    """The function has that name, or one like it."""
    caller = op.enclosing(func.Func)
    if caller is None or caller.parent_op is None or Terminator in op.traits:
        raise TransformError(op, "which is a terminator, or in no function of a module")
    return Outlinable(op).outline(ir.SymbolTable(caller.parent_op), name)
