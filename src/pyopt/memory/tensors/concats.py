"""Rewrites concats so that more of their pieces can be computed in place.

A piece can lie in only one place. Once the concats that share it are nested, that place is right for all of them:

    %ab = tensor.concat %a, %b                  becomes    %ab = tensor.concat %a, %b
    %abc = tensor.concat %a, %b, %c                        %abc = tensor.concat %ab, %c
"""

from __future__ import annotations

from typing import NamedTuple

from pyopt.dialects import linalg, tensor
from pyopt.ir import Block, Builder, Op, Value
from pyopt.manager import Pass
from pyopt.memory.tensors.uses import Uses, analyse_functions, is_static


class NestConcats(Pass, name="nest-concats"):
    """Have a concat take an earlier concat in place of the pieces that they share."""

    def run(self, op: Op) -> None:
        self.statistics["nested"] += sum(map(_nest, analyse_functions(op, tensor.Concat)))


class _Joined(NamedTuple):
    pieces: tuple[Value, ...]
    result: Value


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
        if len(inputs) < len(pieces):
            op.inputs = inputs
            count += 1
        if _may_live_longer(op, pieces, uses):
            latest[op.block, op.dim, pieces[0]] = _Joined(pieces, op.result)
    return count


def _keeps_type(op: tensor.Concat) -> bool:
    """Whether the result is as static as each piece, so that it fits wherever they do."""
    return all(piece.type.dynamic_dims == op.result.type.dynamic_dims for piece in op.inputs)


def _may_live_longer(op: tensor.Concat, pieces: tuple[Value, ...], uses: Uses) -> bool:
    """Whether the result is only read, and would stay live in place of its pieces."""
    contents = uses.contents(op.result)
    return not contents.writes and not contents.escapes and any(uses.contents(piece).is_temporary for piece in pieces)


def join_before_collapsing(op: tensor.Concat) -> None:
    """If all pieces are computed and then collapsed alike, as attention heads are, collapse the whole instead."""
    views = [view for piece in op.inputs if isinstance(view := piece.op, tensor.CollapseShape) and len(piece.uses) == 1]
    if len(views) < len(op.inputs) or not all(map(is_static, [op.result, *(view.source for view in views)])):
        return
    groups, sources = views[0].reassociation, [view.source for view in views]
    if not all(view.reassociation == groups and isinstance(view.source.op, linalg.Structured) for view in views):
        return
    shapes = [source.type.static_shape for source in sources]
    dim = next((dim for dim in groups[op.dim] if any(shape[dim] != 1 for shape in shapes)), groups[op.dim][0])
    size = sum(shape[dim] for shape in shapes)
    joined = {(*shape[:dim], size, *shape[dim + 1 :]) for shape in shapes}
    if len(joined) == 1:
        builder = Builder.before(op)
        whole = builder.emit(tensor.Concat(dim, sources, sources[0].type.replace(shape=joined.pop())))
        op.replace_with([builder.emit(tensor.CollapseShape(whole, groups, op.result.type))])
        for view in views:
            view.erase()
