"""The ops of `affine` that compute indices."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects.affine.maps import (
    APPLICATION_RULE,
    AppliedMap,
    application_operands,
    demote_symbols,
    print_application,
    verify_arity,
)
from pyopt.dialects.affine.validity import follows_loop
from pyopt.dialects.common.control import Parenthesized
from pyopt.ir import INDEX, MixedIndices, Op, Operand, Operands, Property, Result, Results, Speculatability, kinds
from pyopt.ir.constraints import Index
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import NonLocalVerifier, Pure
from pyopt.syntax import Directive, Draft, Printer


class MapOp(Op, traits=[NonLocalVerifier]):
    """An op that applies one affine map to some of its operands."""

    map = Property(kinds.AFFINE_MAP)
    map_operands = Operands(INDEX)

    @property
    def applied(self) -> AppliedMap:
        return AppliedMap(self.map, self.map_operands)

    def verify(self) -> None:
        verify_arity(self, self.map, self.map_operands)

    def speculatability(self) -> Speculatability:
        parts = (part for result in self.map.results for part in result.walk())
        limit = Speculatability.IF_REACHED if any(map(_may_divide_by_zero, parts)) else Speculatability.ALWAYS
        return min(super().speculatability(), limit)


def _may_divide_by_zero(expr: ir.AffineExpr) -> bool:
    if not isinstance(expr, ir.AffineBinary) or expr.operator in ("+", "*"):
        return False
    return not isinstance(expr.rhs, ir.AffineConstant) or expr.rhs.value <= 0


class _Application(Directive):
    """`#map(%dims)[%symbols]`. Unless `strict`, an operand may stand in the wrong pair of brackets."""

    rule = f"application\n{APPLICATION_RULE}"
    covers = ("map",)

    def __init__(self, strict: bool) -> None:
        self._strict = strict

    def parse(self, draft: Draft, *children: Any) -> None:
        map, dims, symbols = children[0]
        operands = application_operands(draft, children[0]) if self._strict else dims + (symbols or [])
        draft.fields.update(map=map, map_operands=operands)

    def print(self, printer: Printer, op: MapOp) -> str:
        return print_application(printer, *op.applied)


class Apply(MapOp, ir.Repairable, name="affine.apply", traits=[Pure]):
    result = Result(INDEX)
    _application = _Application(strict=True)
    format = "$_application attr-dict"

    def verify(self) -> None:
        super().verify()
        if len(self.map.results) != 1:
            raise self.error(f"needs a map with one result, not {self.map}")
        # Values that are neither dimensions nor symbols are allowed, so that the op can serve within any loop.
        for symbol in self.map_operands[self.map.num_dims :]:
            if follows_loop(symbol, self):
                raise self.error(f"uses {symbol.name or 'a value'} as a symbol, but it varies with an affine loop")

    def repair(self) -> None:
        """`%i + 0` may be a symbol, but not the induction variable `%i` that it folds to."""
        if not any(follows_loop(symbol, self) for symbol in self.map_operands[self.map.num_dims :]):
            return
        if applied := demote_symbols(self.applied, self):
            self.map, self.map_operands = applied
        else:  # the least of one result is that result, and `affine.min` takes any index
            least = Min(*self.applied, location=self.location, attributes=self.attributes)
            self.replace_with(ir.Builder.before(self).insert(least).results)


class _Extremum(MapOp, traits=[Pure]):
    result = Result(INDEX)
    _application = _Application(strict=False)
    format = "$_application attr-dict"

    def verify(self) -> None:
        super().verify()
        if not self.map.results:
            raise self.error(f"needs a map with at least one result, not {self.map}")


class Min(_Extremum, name="affine.min"):
    """The least result of the map, compared as signed."""


class Max(_Extremum, name="affine.max"):
    """The greatest result of the map, compared as signed."""


def _verify_basis(op: Op, indices: int, basis: int) -> None:
    if indices - basis not in (0, 1):
        sizes = counted(basis, "size")
        raise op.error(f"has a basis of {sizes}, so it needs {basis} or {basis + 1} indices, not {indices}")


class DelinearizeIndex(Op, name="affine.delinearize_index", traits=[Pure]):
    """Splits an index into row-major coordinates. `basis` holds their sizes, with or without the outermost."""

    linear_index = Operand(INDEX)
    basis = MixedIndices("static_basis")
    indices = Results(Index)
    _basis = Parenthesized("basis")
    format = "$linear_index `into` $_basis attr-dict `:` type($indices)"

    def verify(self) -> None:
        _verify_basis(self, len(self.indices), len(self.basis))
        for size in self.basis:
            if isinstance(size, int) and size <= 0:
                raise self.error(f"needs positive sizes in its basis, not {size}")

    def speculatability(self) -> Speculatability:
        return Speculatability.IF_REACHED if None in ir.static_part(self.basis) else Speculatability.ALWAYS


class _Switch(kinds.Unit):
    """A flag that generic form shows even when it is off, as `false`."""

    description = "a unit attribute, true or false"

    def accepts(self, attribute: ir.Attribute) -> bool:
        return attribute in (ir.UNIT, ir.TRUE, ir.FALSE)

    def encode(self, value: bool = True) -> ir.Attribute:
        return ir.UNIT if value else ir.FALSE

    def decode(self, attribute: ir.Attribute) -> bool:
        return attribute is not ir.FALSE


class LinearizeIndex(Op, name="affine.linearize_index", traits=[Pure]):
    """The inverse of `DelinearizeIndex`. If `disjoint`, each index is known to lie within its size."""

    indices = Operands(INDEX)
    basis = MixedIndices("static_basis")
    disjoint = Property(_Switch(), default=False)
    result = Result(INDEX)
    _basis = Parenthesized("basis")
    format = "(`disjoint` $disjoint^)? ` ` `[` $indices `]` `by` $_basis attr-dict `:` type($result)"

    def verify(self) -> None:
        _verify_basis(self, len(self.indices), len(self.basis))
