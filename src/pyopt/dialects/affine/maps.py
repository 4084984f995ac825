"""An affine map together with its operands, and how the two are written and checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects.affine.validity import follows_loop
from pyopt.ir import AffineDim, AffineExpr, AffineMap, AffineSet, AffineSymbol, Op, Value
from pyopt.ir.diagnostics import counted
from pyopt.syntax import Draft, Name, Printer

APPLICATION_RULE = 'application: ATTRIBUTE "(" items{VALUE} ")" ["[" items{VALUE} "]"]'
"""`#map(%dims)[%symbols]`."""

Application = tuple[ir.Attribute, list[Name], list[Name] | None]


class AppliedMap(NamedTuple):
    """A map, and the values of its dimensions and then of its symbols."""

    map: AffineMap
    operands: tuple[Value, ...]

    @staticmethod
    def of(index: ir.MixedIndex) -> AppliedMap:
        """A constant, or a value that is a valid symbol."""
        if not isinstance(index, int):
            return AppliedMap(SYMBOL_IDENTITY, (index,))
        if not -(1 << 63) <= index < 1 << 63:
            raise ir.Error(f"{index} does not fit in an index")
        return AppliedMap(AffineMap(0, 0, (ir.AffineConstant(index),)), ())

    @property
    def forms(self) -> list[ir.LinearForm]:
        """The results, in terms of the operands."""
        return ir.LinearForm.apply(self.map, self.operands)

    @property
    def constant(self) -> int | None:
        """The only result, if it is a constant."""
        match self.map.results:
            case [ir.AffineConstant(value)]:
                return value
        return None


SYMBOL_IDENTITY = AffineMap(0, 1, (ir.AffineSymbol(0),))


def demote_symbols(applied: AppliedMap, user: Op) -> AppliedMap | None:
    """Make a dimension of each symbol that follows a loop. None if that is not affine, as a product of two is not."""
    map, operands = applied
    dims, symbols = list(operands[: map.num_dims]), list[Value]()
    leaves: list[AffineExpr] = []
    for value in operands[map.num_dims :]:
        values, kind = (dims, AffineDim) if follows_loop(value, user) else (symbols, AffineSymbol)
        leaves.append(kind(len(values)))
        values.append(value)
    if len(dims) == map.num_dims:
        return applied
    results = tuple(result.substitute((), leaves) for result in map.results)
    if not all(result.is_affine for result in results):
        return None
    return AppliedMap(AffineMap(len(dims), len(symbols), results), (*dims, *symbols))


def application_operands(draft: Draft, application: Application) -> list[Name]:
    """The operands as one list, once they are seen to be split as the map or set wants."""
    function, dims, symbols = application
    symbols = symbols or []
    if isinstance(function, AffineMap | AffineSet):
        for names, wanted, noun in (dims, function.num_dims, "dimension"), (symbols, function.num_symbols, "symbol"):
            if len(names) != wanted:
                raise draft.error(f"gives {counted(len(names), noun)} to {function}, which takes {wanted}")
    return dims + symbols


def print_application(printer: Printer, function: AffineMap | AffineSet, operands: Sequence[Value]) -> str:
    dims, symbols = operands[: function.num_dims], operands[function.num_dims :]
    return f"{printer.spell(function)}({printer.values(dims)})" + (f"[{printer.values(symbols)}]" if symbols else "")


def verify_arity(op: Op, function: AffineMap | AffineSet, operands: Sequence[Value]) -> None:
    if len(operands) != (wanted := function.num_dims + function.num_symbols):
        raise op.error(f"gives {counted(len(operands), 'operand')} to {function}, which takes {wanted}")
