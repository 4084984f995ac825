"""The `func` dialect: functions and calls."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.common.functions import (
    ATTRIBUTE_LISTS,
    FUNCTION_TYPE,
    OptionalBody,
    Signature,
    Visibility,
    verify_call,
    verify_function,
    verify_return,
)
from pyopt.dialects.common.returns import Returning
from pyopt.ir import Body, Flag, Op, Operand, Operands, OptionalProperty, Property, Result, Results, kinds
from pyopt.ir.constraints import AnyFunction
from pyopt.ir.traits import AffineScope, ConstantLike, Pure, has_parent

__all__ = ["SIGNATURE", "Call", "CallIndirect", "Constant", "Func", "Return"]

SIGNATURE = "pyopt.signature"
"""The attribute in which a pipeline leaves the type that a function had."""


class Func(ir.FunctionLike, name="func.func", traits=[AffineScope]):
    """A function. With no body, it is defined elsewhere."""

    sym_name = Property(kinds.SymbolName())
    function_type = Property(FUNCTION_TYPE)
    body = Body(may_be_empty=True, many_blocks=True)
    sym_visibility = OptionalProperty(kinds.String())
    arg_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    res_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    no_inline = Flag()
    _visibility = Visibility()
    _signature = Signature()
    _body = OptionalBody()
    format = "($_visibility^)? $sym_name `` $_signature attr-dict-with-keyword `` $_body"
    default_dialect = "func"

    def returns(self) -> list[Return]:
        return [block.last for block in self.body if isinstance(block.last, Return)]

    def verify(self) -> None:
        verify_function(self)
        if self.is_external and self.visibility == "public":
            raise self.error(f"has no body, so it must be private: write 'func.func private @{self.sym_name}'")


class Return(Returning, name="func.return", traits=[has_parent("func.func")]):
    def verify(self) -> None:
        verify_return(self)


class Call(ir.CallLike, name="func.call"):
    callee = Property(kinds.SymbolUse())
    arguments = Operands()
    outputs = Results()
    arg_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    res_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    no_inline = Flag()
    format = "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, $outputs)"

    def verify_symbols(self, symbols: ir.SymbolTables) -> None:
        verify_call(self, self.operand_types, symbols.require(self, self.callee, Func).function_type, f"@{self.callee}")


class CallIndirect(ir.CallLike, name="func.call_indirect"):
    callee = Operand(AnyFunction)
    arguments = Operands(like=lambda op: op.callee.type.inputs)
    outputs = Results(like=lambda op: op.callee.type.results)
    arg_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    res_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    format = "$callee `(` $arguments `)` attr-dict `:` type($callee)"


class Constant(Op, name="func.constant", traits=[ConstantLike, Pure]):
    """A function as a value."""

    value = Property(kinds.SymbolUse())
    result = Result(hint="f")
    format = "attr-dict $value `:` type($result)"

    def verify_symbols(self, symbols: ir.SymbolTables) -> None:
        if self.result.type is not (actual := symbols.require(self, self.value, Func).function_type):
            raise self.error(f"has the type {self.result.type}, but @{self.value} has the type {actual}")
