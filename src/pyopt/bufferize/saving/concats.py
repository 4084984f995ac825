"""Has a concat build on an earlier one with the same pieces. A piece can be computed in only one place."""

from __future__ import annotations

from typing import NamedTuple

from pyopt.bufferize.saving.uses import Uses, analyse_functions
from pyopt.dialects import tensor
from pyopt.ir import Block, Op, Value


class _Joined(NamedTuple):
    pieces: tuple[Value, ...]
    result: Value


def nest_concats(root: Op) -> int:
    """Returns how many concats now take an earlier one."""
    return sum(map(_nest, analyse_functions(root)))


def _nest(uses: Uses) -> int:
    count = 0
    latest: dict[tuple[Block, int, Value], _Joined] = {}  # by block, dimension and first piece
    for op in uses.ops():
        if not isinstance(op, tensor.Concat) or not _keeps_type(op):
            continue
        pieces, inputs, at = tuple(op.inputs), [], 0
        while at < len(pieces):
            run = latest.get((op.block, op.dim, pieces[at]))
            if run is None or pieces[at : at + len(run.pieces)] != run.pieces or run.pieces == pieces:
                run = _Joined(pieces[at : at + 1], pieces[at])
            inputs.append(run.result)
            at += len(run.pieces)
        count += len(inputs) < len(pieces)
        op.inputs = inputs
        if _may_live_longer(op, pieces, uses):
            latest[op.block, op.dim, pieces[0]] = _Joined(pieces, op.result)
    return count


def _keeps_type(op: tensor.Concat) -> bool:
    """Whether the result is as static as each piece, so that it fits wherever they do."""
    return all(piece.type.dynamic_dims == op.result.type.dynamic_dims for piece in op.inputs)


def _may_live_longer(op: tensor.Concat, pieces: tuple[Value, ...], uses: Uses) -> bool:
    """Whether the result is only read, and would stay alive in place of its pieces."""
    contents = uses.contents(op.result)
    return not contents.writes and not contents.escapes and any(uses.contents(piece).is_temporary for piece in pieces)
