"""Global variables, and the addresses of globals and functions."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects.llvm.attributes import ALIGNMENT, ANY_TYPE, LINKAGE, UNNAMED_ADDRESS, VISIBILITY
from pyopt.dialects.llvm.constants import verify_constant
from pyopt.dialects.llvm.functions import Func
from pyopt.dialects.llvm.types import PTR, AnyValue, ArrayType, Pointer, PointerType, by_default
from pyopt.ir import Body, Flag, Op, OptionalProperty, Property, Result, kinds
from pyopt.ir.effects import has_no_effects
from pyopt.ir.traits import Isolated, Pure
from pyopt.syntax import Directive, Draft, Printer


class _Contents(Directive):
    """`(value) {attributes} : type`. A string goes without its type."""

    rule = '"(" [ATTRIBUTE] ")" [DICTIONARY] [":" TYPE]'

    def parse(self, draft: Draft, *children: Any) -> None:
        value, attributes, type = children
        if type is None and not isinstance(value, ir.StringAttr):
            raise draft.error("needs a type, unless its value is a string")
        type = type or ArrayType(len(value.value.encode(errors="surrogateescape")), ir.I8)
        draft.fields.update(value=value, global_type=type)
        draft.fields.setdefault("unnamed_addr", "")  # as mlir-opt does when it reads custom syntax
        draft.attributes.update(attributes.items if attributes else ())

    def print(self, printer: Printer, op: Global) -> str:
        value = "" if op.value is None else printer.spell(op.value)
        shown = {key: op.properties[key] for key in op.properties.keys() & _IN_DICTIONARY}
        type = "" if isinstance(op.value, ir.StringAttr) else f" : {printer.spell(op.global_type)}"
        return f"({value}){printer.dictionary(shown | op.attributes)}{type}"


_IN_DICTIONARY = {"addr_space", "alignment", "dso_local", "externally_initialized", "section"}


class Global(ir.Symbol, name="llvm.mlir.global", traits=[Isolated]):
    """A variable that starts as `value`, or as what `initializer` returns."""

    sym_name = Property(kinds.SymbolName())
    global_type = Property(ANY_TYPE)
    value = OptionalProperty(kinds.Kind[ir.Attribute]())
    linkage = Property(LINKAGE, default="external")
    constant = Flag()
    initializer = Body("llvm.return", may_be_empty=True)
    alignment = OptionalProperty(ALIGNMENT)
    address_space = Property(kinds.Integer(ir.I32, "from 0", lambda n: n >= 0), key="addr_space", default=0)
    linker_visibility = Property(VISIBILITY, key="visibility_", default="")
    unnamed_addr = Property(UNNAMED_ADDRESS, default="", stored=False)
    thread_local = Flag(key="thread_local_")
    dso_local = Flag()
    externally_initialized = Flag()
    section = OptionalProperty(kinds.String())
    _contents = _Contents()
    format = """$linkage ($linker_visibility^)? (`thread_local` $thread_local^)? ($unnamed_addr^)?
        (`constant` $constant^)? $sym_name `` $_contents ($initializer^)?"""

    @property
    def is_external(self) -> bool:
        """Whether it is defined elsewhere. Any other global with no contents starts undefined."""
        return self.value is None and self.initializer.empty and self.linkage in ("external", "extern_weak")

    def verify(self) -> None:
        if not AnyValue.accepts(self.global_type):
            raise self.error(f"has the type {self.global_type}, which is not {AnyValue.description}")
        if self.value is not None:
            if not self.initializer.empty:
                raise self.error("cannot have both a value and an initializer")
            verify_constant(self, self.value, self.global_type)

    def verify_regions(self) -> None:
        for block in self.initializer:
            if block.arguments:
                raise self.error("cannot have block arguments")
            for op in block:
                if not has_no_effects(op):
                    raise op.error(f"has effects, so it cannot be in the initializer of @{self.sym_name}")
                if op is block.last and op.operand_types != (self.global_type,):
                    raise op.error(f"must give @{self.sym_name} a value of type {self.global_type}")


class AddressOf(Op, name="llvm.mlir.addressof", traits=[Pure]):
    global_name = Property(kinds.SymbolUse())
    result = Result(Pointer, like=by_default(lambda op: PTR))
    format = "$global_name attr-dict `:` type($result)"

    def verify_symbols(self, symbols: ir.SymbolTables) -> None:
        name = self.global_name
        target = symbols.require(self, name, Global, Func)
        if isinstance(target, Global) and self.result.type is not PointerType(target.address_space):
            raise self.error(f"gives {self.result.type}, but @{name} is in address space {target.address_space}")
