"""The ops that own memory: on the heap, on the stack, and in globals."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pyopt import ir
from pyopt.dialects.common.control import Choice
from pyopt.dialects.common.returns import Returning
from pyopt.dialects.common.shaped import (
    ALIGNMENT,
    DynamicallySized,
    verify_layout_symbols,
    verify_same_element,
)
from pyopt.dialects.memref._common import DenseRow, verify_same_space
from pyopt.ir import (
    Body,
    Effect,
    Flag,
    Op,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProperty,
    Property,
    Result,
    Results,
    kinds,
)
from pyopt.ir.constraints import AnyMemRef, Index, RankedMemRef
from pyopt.ir.traits import (
    AllocationScope,
    Pure,
    StackAllocation,
    has_parent,
)
from pyopt.syntax import Directive, Draft, Printer
from pyopt.syntax.parsing.lalr.automaton import ACTIONS, automaton_for, terminal
from pyopt.syntax.parsing.reader import Reader


class AllocLike(DynamicallySized):
    """A new buffer with undefined contents. `symbol_operands` are the dynamic parts of its layout."""

    dynamic_sizes = Operands(Index)
    result = Result(RankedMemRef)
    symbol_operands = Operands(Index)
    alignment = OptionalProperty(ALIGNMENT)
    format = "`(` $dynamic_sizes `)` (`` `[` $symbol_operands^ `]`)? attr-dict `:` type($result)"

    def verify(self) -> None:
        super().verify()
        verify_layout_symbols(self, self.symbol_operands, self.result.type)


class Alloc(AllocLike, name="memref.alloc"):
    result = Result(RankedMemRef, effects=[Effect.ALLOCATE], hint="alloc")


class Alloca(AllocLike, name="memref.alloca", traits=[StackAllocation]):
    """A buffer that lasts until the nearest allocation scope ends."""

    result = Result(RankedMemRef, effects=[Effect.ALLOCATE], hint="alloca")

    def verify(self) -> None:
        if not any(AllocationScope in op.traits for op in self.ancestors()):
            raise self.error("must be within a function, or another op that frees stack buffers")
        super().verify()


class Realloc(DynamicallySized, name="memref.realloc"):
    """Frees `source`, and gives a buffer of another size that starts with its elements."""

    source = Operand(DenseRow, effects=[Effect.READ, Effect.FREE])
    result = Result(DenseRow, effects=[Effect.ALLOCATE, Effect.WRITE])
    dynamic_result_size = OptionalOperand(Index)
    alignment = OptionalProperty(ALIGNMENT)
    sizes_field = "dynamic_result_size"
    format = "$source (`(` $dynamic_result_size^ `)`)? attr-dict `:` type($source) `to` type($result)"

    def verify(self) -> None:
        verify_same_space(self, self.source.type, self.result.type)
        verify_same_element(self, self.source.type, self.result.type)
        super().verify()


class Dealloc(Op, name="memref.dealloc"):
    memref = Operand(AnyMemRef, effects=[Effect.FREE])
    format = "$memref attr-dict `:` type($memref)"


class _ScopeResults(Directive):
    """` -> (f32)`, in parentheses even for one type."""

    rule = "arrow_types"

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.types["results"] = children[0]

    def print(self, printer: Printer, op: Op) -> str:
        return f" -> ({printer.types(op.result_types)})" if op.results else ""


class AllocaScope(Choice, name="memref.alloca_scope", traits=[AllocationScope]):
    """Runs `body` once, and then frees the stack buffers made in it."""

    outputs = Results()
    body = Body("memref.alloca_scope.return", implicit=True)
    _types = _ScopeResults()
    format = "$_types $body attr-dict"


class AllocaScopeReturn(Returning, name="memref.alloca_scope.return", traits=[has_parent("memref.alloca_scope")]): ...


@terminal("UNTYPED_ELEMENTS", "a shaped constant", "dense", "sparse", "dense_resource")
def _read_untyped_elements(reader: Reader) -> Callable[[ir.Type], ir.Attribute]:
    """A constant whose type is written elsewhere, as a function of that type."""
    keyword = reader.take()
    if keyword == "dense_resource":
        return partial(ACTIONS[keyword], reader, reader.run(automaton_for('"<" resource_key ">"')))
    return partial(ACTIONS[f"{keyword}_elements"], reader, reader.run(automaton_for("ELEMENTS")))


class _Contents(Directive):
    """`memref<2xf32> = dense<1.0>`: the type, and then `uninitialized` or a constant with no type of its own."""

    rule = """
        TYPE ["=" initializer]
        initializer: "uninitialized" -> unit
                   | UNTYPED_ELEMENTS
                   | DIALECT_ATTRIBUTE
    """
    covers = ("type", "initial_value")

    def parse(self, draft: Draft, *children: Any) -> None:
        type, value = children
        if not isinstance(type, ir.MemRefType) or type.dynamic_dims:
            raise draft.error(f"needs a memref type with a static shape, not {type}")
        if callable(value):
            value = value(ir.TensorType(type.shape, type.element))
        draft.fields.update(type=type, initial_value=value)

    def print(self, printer: Printer, op: Global) -> str:
        type, value = printer.spell(op.type), op.initial_value
        if isinstance(value, ir.ElementsAttr):
            return f"{type} = {printer.spell(value).removesuffix(f' : {printer.spell(value.type)}')}"
        return type if value is None else f"{type} = uninitialized"


class Global(ir.Symbol, name="memref.global"):
    """A buffer that lasts as long as the program.

    `initial_value` is a constant, a unit attribute for undefined contents, or None if it is defined elsewhere.
    """

    sym_name = Property(kinds.SymbolName())
    type = Property(kinds.Attr("a ranked memref type", ir.MemRefType))
    initial_value: OptionalProperty[ir.ElementsAttr | ir.UnitAttr] = OptionalProperty(
        kinds.Attr("a shaped constant or a unit attribute", ir.ElementsAttr, ir.UnitAttr)
    )
    constant = Flag()
    sym_visibility = OptionalProperty(kinds.String())
    alignment = OptionalProperty(ALIGNMENT)
    _contents = _Contents()
    format = "($sym_visibility^)? (`constant` $constant^)? $sym_name `:` $_contents attr-dict"

    def verify(self) -> None:
        type, value = self.type, self.initial_value
        if type.dynamic_dims:
            raise self.error(f"needs a static shape, unlike that of {type}")
        if isinstance(value, ir.ElementsAttr) and (value.type.shape, value.type.element) != (type.shape, type.element):
            raise self.error(f"cannot initialize {type} with a constant of type {value.type}")


class GetGlobal(Op, name="memref.get_global", traits=[Pure]):
    global_name = Property(kinds.SymbolUse(), key="name")
    result = Result(RankedMemRef.where("with a static shape", lambda type: not type.dynamic_dims))
    format = "$global_name `:` type($result) attr-dict"

    def verify_symbols(self, symbols: ir.SymbolTables) -> None:
        found = symbols.require(self, self.global_name, Global)
        if found.type is not self.result.type:
            raise self.error(f"has the type {self.result.type}, but @{self.global_name} has the type {found.type}")
