"""Finds the values of a function that are the same in every call, because they depend only on its weights."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import cf
from pyopt.ir import Op, Value

CONSTANT = "pyopt.constant"
"""The attribute of an argument that is bound once."""


def _only_computes(op: Op) -> bool:
    """An assertion on constants holds in every call or in none."""
    return all(isinstance(each, cf.Assert) or not each.effects() for each in op.walk())


def constant_values(function: ir.FunctionLike) -> set[Value]:
    """Of those in the entry block. A memref is never constant, since what it holds may change."""
    entry = function.regions[0].entry
    marked = (
        argument
        for argument, stated in zip(entry.arguments, function.argument_attributes(), strict=True)
        if CONSTANT in stated
    )
    found: set[Value] = {argument for argument in marked if not isinstance(argument.type, ir.MEMREF_TYPES)}
    for op in entry:
        is_fixed = found.issuperset(op.operands) and found.issuperset(op.used_values())
        if is_fixed and _only_computes(op) and not any(isinstance(type, ir.MEMREF_TYPES) for type in op.result_types):
            found.update(op.results)
    return found
