"""Keeps `affine.apply` valid when one of its symbols turns out to follow an affine loop.

The op may take `%i + 0` as a symbol, but not `%i`. So any pass that puts an equal value in the place of another,
however far from the op, can break it.
"""

from __future__ import annotations

from pyopt.dialects.affine.indices import Apply, Min
from pyopt.dialects.affine.maps import AppliedMap
from pyopt.dialects.affine.validity import follows_loop
from pyopt.ir import AffineDim, AffineExpr, AffineMap, AffineSymbol, Op, Value
from pyopt.ir.registry import REPAIRS
from pyopt.ir.verifier import sharing_memo


def with_counters_as_dims(applied: AppliedMap, user: Op) -> AppliedMap | None:
    """With each symbol that follows a loop as a dimension; None if that is not affine, as a product of two is not."""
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


def _demote_symbols(root: Op) -> None:
    with sharing_memo():
        for op in root.walk(Apply):
            if not op.map.num_symbols:
                continue
            if applied := with_counters_as_dims(op.applied, op):
                op.map, op.map_operands = applied
            else:  # the least of one result is that result, and `affine.min` takes any index
                least = Min(*op.applied, location=op.location, attributes=op.attributes)
                op.block.insert(least, op)
                op.replace_with(least.results)


REPAIRS.append(_demote_symbols)
