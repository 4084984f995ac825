"""The scalar functions from which the payloads of named ops are made."""

from __future__ import annotations

from typing import Any, NamedTuple

from pyopt import ir
from pyopt.ir import Op, Type, Value

NO_FAST_MATH = ir.EnumAttr("#arith.fastmath", "<none>")


class _Variants(NamedTuple):
    """The op that computes a function for each kind of operand, if any does."""

    floats: str = ""
    integers: str = ""
    booleans: str = ""
    complexes: str = ""


UNARY = {
    "exp": "math.exp", "log": "math.log", "abs": "math.absf", "ceil": "math.ceil", "floor": "math.floor",
    "negf": "arith.negf", "reciprocal": "arith.divf", "round": "math.round", "sqrt": "math.sqrt",
    "rsqrt": "math.rsqrt", "square": "arith.mulf", "tanh": "math.tanh", "erf": "math.erf",
}  # fmt: skip

BINARY = {
    "add": _Variants("arith.addf", "arith.addi", "arith.ori", "complex.add"),
    "sub": _Variants("arith.subf", "arith.subi", complexes="complex.sub"),
    "mul": _Variants("arith.mulf", "arith.muli", "arith.andi", "complex.mul"),
    "div": _Variants("arith.divf", "arith.divsi", complexes="complex.div"),
    "div_unsigned": _Variants(integers="arith.divui"),
    "max_signed": _Variants("arith.maximumf", "arith.maxsi", "arith.maxsi"),
    "min_signed": _Variants("arith.minimumf", "arith.minsi", "arith.minsi"),
    "max_unsigned": _Variants(integers="arith.maxui"),
    "min_unsigned": _Variants(integers="arith.minui"),
    "powf": _Variants("math.powf"),
}

ARITY = dict.fromkeys(UNARY, 1) | dict.fromkeys(BINARY, 2) | {"select": 3}


class Scalars:
    """Appends to the payload of `owner`. Types that a function is not defined for are an error at `owner`."""

    def __init__(self, owner: Op) -> None:
        self._owner = owner
        self._builder = ir.Builder(owner.regions[0].entry, location=owner.location)

    def apply(self, function: str, *operands: Value) -> Value:
        """Emit a function that `ARITY` lists."""
        if function in UNARY:
            return self._unary(function, *operands)
        return self._binary(function, *operands) if function in BINARY else self._emit("arith.select", *operands)

    def cast(self, value: Value, target: Type, unsigned: bool = False) -> Value:
        """`value` as it is if no op converts it; whatever uses it then reports the mismatch."""
        if isinstance(target, ir.ComplexType) and isinstance(target.element, ir.FloatType) and value.type is not target:
            return self._to_complex(value, target, target.element, unsigned)
        name = None if value.type is target else _conversion(value.type, target, unsigned)
        return value if name is None else self._emit(name, value, result=target)

    def _to_complex(self, value: Value, target: Type, part: ir.FloatType, unsigned: bool) -> Value:
        if isinstance(value.type, ir.ComplexType):
            parts = [self._emit(name, value) for name in ("complex.re", "complex.im")]
            parts = [self.cast(number, part, unsigned) for number in parts]
        else:
            parts = [self.cast(value, part, unsigned), self._emit("arith.constant", ir.FloatAttr(0, part))]
        if parts[0].type is not part:
            raise self._owner.error(f"cannot convert {value.type} to {target}")
        return self._emit("complex.create", *parts)

    def _unary(self, function: str, operand: Value) -> Value:
        if not isinstance(operand.type, ir.FloatType):
            raise self._owner.error(f"computes '{function}', which needs floats, not {operand.type}")
        if function == "reciprocal":
            one = self._emit("arith.constant", ir.FloatAttr.of(1.0, operand.type))
            return self._emit(UNARY[function], one, operand)
        return self._emit(UNARY[function], *[operand] * (2 if function == "square" else 1))

    def _binary(self, function: str, lhs: Value, rhs: Value) -> Value:
        variants = BINARY[function]
        match lhs.type, rhs.type:
            case ir.FloatType(), ir.FloatType():
                name = variants.floats
            case ir.IntegerType(1), ir.IntegerType(1):
                name = variants.booleans
            case ir.IntegerType(), ir.IntegerType():
                name = variants.integers
            case ir.ComplexType(), ir.ComplexType():
                name = variants.complexes
            case _:
                name = ""
        if not name or lhs.type is not rhs.type:
            raise self._owner.error(f"computes '{function}', which is not defined for {lhs.type} and {rhs.type}")
        return self._emit(name, lhs, rhs)

    def _emit(self, name: str, *fields: Any, **named: Any) -> Value:
        op_class = ir.find_op_class(name)  # by name, so that a dialect is loaded only if it is needed
        assert op_class is not None
        return self._builder.emit(op_class(*fields, **named))


def _conversion(source: Type, target: Type, unsigned: bool) -> str | None:
    match source, target:
        case ir.FloatType(), ir.IntegerType():
            return "arith.fptoui" if unsigned else "arith.fptosi"
        case ir.IntegerType(), ir.FloatType():
            return "arith.uitofp" if unsigned else "arith.sitofp"
        case ir.IndexType(), ir.IntegerType():
            return "arith.index_cast"
        case ir.IntegerType(old), ir.IntegerType(new) if old != new:
            return "arith.trunci" if new < old else "arith.extui" if unsigned else "arith.extsi"
        case ir.FloatType(width=old), ir.FloatType(width=new) if old != new:
            return "arith.truncf" if new < old else "arith.extf"
    return None
