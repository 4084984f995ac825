"""What the fast-math flags of an op allow. The interpreter computes as if there were none."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import arith, math, ub, vector
from pyopt.ir import Op, Value

LENIENT_FLAGS = frozenset({"reassoc", "contract", "arcp", "afn", "nsz"})
"""These let a result change. The others exclude some numbers."""
_ALL = LENIENT_FLAGS | {"nnan", "ninf"}
_EXCLUDING = {"nnan": math.IsNaN, "ninf": math.IsInf}


def flags_of(op: Op) -> frozenset[str]:
    flags = frozenset(getattr(op, "fastmath", None) or ()) if op.properties else frozenset[str]()
    return _ALL if "fast" in flags else flags


def is_float(value: Value) -> bool:
    return isinstance(ir.element_of(value.type), ir.FloatType) and not isinstance(value.type, ir.MEMREF_TYPES)


def poison_excluded_numbers(module: Op, copy: bool) -> Op:
    """Returns a module in which an op under `nnan` or `ninf` gives poison if it takes or gives such a number.

    It is the same module if no op has those flags, unless `copy`.
    """
    if not copy and not any(flags_of(op) & _EXCLUDING.keys() for op in module.walk()):
        return module
    module = module.clone()
    for op in module.walk():
        tests = [test for flag, test in _EXCLUDING.items() if flag in flags_of(op)]
        if (
            not tests
            or len(op.results) != 1
            or getattr(op.results[0].type, "dynamic_dims", False)
            or op.enclosing(vector.Mask)
        ):
            continue
        result, builder = op.results[0], ir.Builder.after(op)
        uses, flags = list(result.uses), ir.with_element(result.type, ir.I1)
        checked = [
            each for each in (*op.operands, result) if is_float(each) and ir.with_element(each.type, ir.I1) is flags
        ]
        for value in checked:
            for test in tests:
                excluded, poison = builder.emit(test.create([value], [flags])), builder.emit(ub.Poison(result.type))
                result = builder.emit(arith.Select(excluded, poison, result))
        for user, index in uses:
            user.set_operand(index, result)
    return module
