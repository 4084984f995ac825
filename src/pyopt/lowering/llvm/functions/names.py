"""The C library's names for `math` ops, which a program may have given to functions of its own."""

from __future__ import annotations

from pyopt import ir
from pyopt.ir.graph.symbols import symbol_scope
from pyopt.lowering.leftovers import ops_of

_RENAMED = {"absf": "fabs", "powf": "pow", "fpowi": "pow"}
_SUFFIXES: dict[ir.Type, str] = {ir.F64: "", ir.FloatType("f80"): "l", ir.FloatType("f128"): "f128"}


def library_type(type: ir.Type) -> ir.Type:
    """The scalar type that the library computes `type` in. It has no functions for 16-bit floats."""
    return element if (element := ir.element_of(type)) in _SUFFIXES else ir.F32


def library_name(op: ir.Op) -> str:
    """The function that a `math` op may end up calling, even if it first becomes an intrinsic."""
    stem = op.name.removeprefix("math.")
    return _RENAMED.get(stem, stem) + _SUFFIXES.get(library_type(op.operands[0].type), "f")


def make_way_for_library(root: ir.Op) -> None:
    """Rename the private functions that would be called in place of the library's, as an `@exp` with `math.exp` is."""
    symbols = ir.SymbolTables()
    taken = dict.fromkeys(symbols.lookup(op, library_name(op)) for op in ops_of("math", root))
    for function in taken:
        if isinstance(function, ir.FunctionLike) and function.visibility == "private" and not function.is_external:
            _rename(function, symbols.nearest(function).fresh_name(function.sym_name))


def _rename(function: ir.FunctionLike, name: str) -> None:
    scope, old = symbol_scope(function), ir.SymbolRefAttr(function.sym_name)
    for user in scope.walk():
        if old in user.properties.values() and symbol_scope(user) is scope:
            user.properties |= {key: ir.SymbolRefAttr(name) for key, value in user.properties.items() if value is old}
    function.properties["sym_name"] = ir.StringAttr(name)
