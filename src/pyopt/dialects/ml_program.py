"""The `ml_program` dialect: global values, such as the weights and the state of a model."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.common.functions import Visibility
from pyopt.ir import Effect, Flag, Op, Operand, OptionalProperty, Property, Result, kinds
from pyopt.ir.traits import Pure

_TYPE = kinds.Attr("a type", ir.Type, rule="TYPE")


class Global(ir.Symbol, name="ml_program.global"):
    """One with no `value` starts uninitialized."""

    sym_name = Property(kinds.SymbolName())
    type = Property(_TYPE)
    value = OptionalProperty(kinds.Kind[ir.Attribute]())
    is_mutable = Flag()
    sym_visibility = OptionalProperty(kinds.String())
    _visibility = Visibility()
    format = "$_visibility (`mutable` $is_mutable^)? $sym_name (`(` $value^ `)`)? `:` $type attr-dict"

    def verify(self) -> None:
        if self.value is None and not self.is_mutable:
            raise self.error("is not mutable, so it needs a value")


class Access(Op):
    global_name = Property(kinds.SymbolUse(), key="global")
    needs_mutable: bool | None = None

    def verify_symbols(self, symbols: ir.SymbolTables) -> None:
        found = symbols.require(self, self.global_name, Global)
        (type,) = self.operand_types + self.result_types
        if found.type is not type:
            raise self.error(f"has the type {type}, but @{self.global_name} has the type {found.type}")
        if self.needs_mutable not in (None, found.is_mutable):
            raise self.error(f"cannot take @{self.global_name}, which is{'' if found.is_mutable else ' not'} mutable")


class GlobalLoad(Access, name="ml_program.global_load"):
    result = Result()
    format = "$global_name `:` type($result) attr-dict"

    def effects(self) -> list[tuple[Effect, ir.Value | None]]:
        return [(Effect.READ, None)]

    def result_names(self) -> dict[int, str]:
        return {0: self.global_name}


class GlobalLoadConst(GlobalLoad, name="ml_program.global_load_const", traits=[Pure]):
    needs_mutable = False

    def effects(self) -> list[tuple[Effect, ir.Value | None]]:
        return []


class GlobalStore(Access, name="ml_program.global_store"):
    value = Operand()
    needs_mutable = True
    format = "$global_name `=` $value `:` type($value) attr-dict"

    def effects(self) -> list[tuple[Effect, ir.Value | None]]:
        return [(Effect.WRITE, None)]
