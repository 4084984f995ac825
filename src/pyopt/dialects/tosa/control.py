"""Control flow and variables."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects.common.control import bind_inits
from pyopt.dialects.common.inference import ELEMENTS, Branching, Looping, Truth, integers_of
from pyopt.dialects.common.returns import Returning
from pyopt.dialects.tosa.base import TYPE, Number
from pyopt.ir import Body, Effect, Op, Operand, Operands, OptionalProperty, Property, Result, kinds
from pyopt.syntax import Directive, Draft, Printer


class Yield(Returning, name="tosa.yield"):
    format = "$values attr-dict (`:` type($values)^)?"


class _IfHeader(Directive):
    """`(%x = %a) : tensor<i1> (T) -> U`. Regions that take arguments state them again."""

    rule = '[bindings] ":" TYPE ["(" items{TYPE} ")"] arrow_types'

    def parse(self, draft: Draft, *children: Any) -> None:
        bindings, draft.types["condition"], draft.types["inputs"], draft.types["results"] = children
        draft.fields["inputs"] = [input for _, input in bindings or ()]

    def print(self, printer: Printer, op: CondIf) -> str:
        condition, results = printer.spell(op.condition.type), printer.arrow(op.result_types)
        if not op.inputs:
            return f": {condition}{results}"
        bindings = printer.bindings(op.then_graph.entry.arguments, op.inputs)
        return f"{bindings} : {condition} ({printer.types(op.operand_types[1:])}){results}"


class CondIf(Branching, name="tosa.cond_if"):
    condition = Operand(Truth)
    inputs = Operands(Number)
    then_graph = Body("tosa.yield")
    else_graph = Body("tosa.yield")
    _header = _IfHeader()
    format = "$condition $_header $then_graph `else` $else_graph attr-dict"


class _WhileHeader(Directive):
    """`(%x = %init) : (T) -> T`."""

    rule = '[bindings] ":" function_type'

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.types["results"] = children[1].results
        draft.arguments = bind_inits(draft, children[0] or (), children[1].inputs)

    def print(self, printer: Printer, op: WhileLoop) -> str:
        bindings = printer.bindings(op.cond_graph.entry.arguments, op.inits)
        return f"{bindings} : {printer.spell(ir.FunctionType(op.operand_types, op.result_types))}"


class WhileLoop(Looping, name="tosa.while_loop"):
    cond_graph = Body("tosa.yield")
    body_graph = Body("tosa.yield")
    _header = _WhileHeader()
    format = "$_header bare($cond_graph) `do` $body_graph attr-dict-with-keyword"


class _Declaration(Directive):
    """`= dense<0> : tensor<4xi32>`, or `: tensor<4xi32>`."""

    rule = '"=" ATTRIBUTE | ":" TYPE'
    covers = ("initial_value", "type", "var_shape")

    def parse(self, draft: Draft, *children: Any) -> None:
        type = getattr(children[0], "type", children[0])
        if not isinstance(type, ir.TensorType) or type.dynamic_dims:
            raise draft.error(f"needs a tensor with a static shape, not {type}")
        sizes = [ir.IntegerAttr(size, ir.INDEX) for size in type.static_shape]
        draft.fields.update(element=type.element, value=None if type is children[0] else children[0])
        draft.fields["var_shape"] = ir.DenseElementsAttr.of(ir.TensorType((type.rank,), ir.INDEX), sizes)

    def print(self, printer: Printer, op: Variable) -> str:
        return f"= {printer.spell(op.value)}" if op.value else f": {printer.spell(op.type)}"


class Variable(ir.Symbol, name="tosa.variable"):
    sym_name = Property(kinds.SymbolName())
    var_shape = Property(kinds.Attr("a dense constant", ir.DenseElementsAttr))
    element = Property(TYPE, key="type")
    value = OptionalProperty(ELEMENTS, key="initial_value")
    _declaration = _Declaration()
    format = "$sym_name attr-dict $_declaration"

    @property
    def type(self) -> ir.TensorType:
        return ir.TensorType(integers_of(self.var_shape), self.element)

    def verify(self) -> None:
        if self.value and self.value.type is not self.type:
            raise self.error(f"needs an initial value of type {self.type}")


class VariableAccess(Op):
    global_name = Property(kinds.SymbolName(), key="name")

    def verify_symbols(self, symbols: ir.SymbolTables) -> None:
        (type,), found = self.operand_types + self.result_types, symbols.require(self, self.global_name, Variable)
        if found.type is not type:
            raise self.error(f"has the type {type}, but @{self.global_name} has the type {found.type}")


class VariableRead(VariableAccess, name="tosa.variable_read"):
    result = Result(Number)
    format = "$global_name attr-dict `:` type($result)"

    def effects(self) -> list[tuple[Effect, ir.Value | None]]:
        return [(Effect.READ, None)]


class VariableWrite(VariableAccess, name="tosa.variable_write"):
    value = Operand(Number)
    format = "$global_name attr-dict `,` $value `:` type($value)"

    def effects(self) -> list[tuple[Effect, ir.Value | None]]:
        return [(Effect.WRITE, None)]
