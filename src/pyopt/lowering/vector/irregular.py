"""Gathers, scatters and their kin become a masked access of one element for each lane. That needs no branch."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt import ir
from pyopt.dialects import arith, vector
from pyopt.ir import Value
from pyopt.rewrite import Patterns, Rewriter
from pyopt.rewrite.emit import emit, insert
from pyopt.rewrite.emit.arithmetic import as_index
from pyopt.rewrite.emit.vectors import assembled, part, positions, spread

IRREGULAR_PATTERNS = Patterns()


def lanes_of(op: vector.Irregular) -> Iterator[tuple[tuple[int, ...], Value, list[Value]]]:
    """Emits, for each position, whether its lane is set and the indices of its element."""
    *outer, start = list[Value](op.offsets)
    for position in positions(op.mask.type.static_shape):
        is_set = part(op.mask, position)
        if isinstance(op, vector.Gather | vector.Scatter):
            yield position, is_set, [*outer, emit(arith.AddI(start, _as_index(part(op.indices, position))))]
        else:
            yield position, is_set, [*outer, start]
            start = emit(arith.AddI(start, emit(arith.IndexCastUI(is_set, ir.INDEX))))


def _as_index(number: Value) -> Value:
    if isinstance(number.type, ir.IntegerType) and number.type.sign:
        raise ir.Error(f"the indices of a gather or a scatter must be signless, not {number.type}", number.location)
    return as_index(number)


def _alone(scalar: Value) -> Value:
    return spread(scalar, ir.VectorType((1,), scalar.type))


@IRREGULAR_PATTERNS.on(vector.Gather, vector.ExpandLoad)
def _load(op: vector.Gather | vector.ExpandLoad, rewriter: Rewriter) -> bool:
    parts = [
        (at, part(emit(vector.MaskedLoad(op.base, place, _alone(is_set), _alone(part(op.pass_thru, at)))), [0]))
        for at, is_set, place in lanes_of(op)
    ]
    return rewriter.replace(op, assembled(op.result.type, parts))


@IRREGULAR_PATTERNS.on(vector.Scatter, vector.CompressStore)
def _store(op: vector.Scatter | vector.CompressStore, rewriter: Rewriter) -> bool:
    for at, is_set, place in lanes_of(op):
        insert(vector.MaskedStore(op.base, place, _alone(is_set), _alone(part(op.value_to_store, at))))
    return rewriter.erase(op)
