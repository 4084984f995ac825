"""Spells out `tensor.gather` and `tensor.scatter` element by element, for bufferization and for run-time checks."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import tensor
from pyopt.ir import Op, Value
from pyopt.rewrite import Patterns, Rewriter
from pyopt.rewrite.emit import Range, constant, emit, insert, loops_carrying, lower, size_of, within
from pyopt.rewrite.emit.arithmetic import as_index
from pyopt.rewrite.emit.indices import dynamic_result_sizes

_PATTERNS = Patterns()


def decompose_indexed(root: Op) -> None:
    lower(root, _PATTERNS, root.walk(tensor.Indexed))


def _addressed(op: tensor.Indexed, point: Sequence[Value]) -> list[Value]:
    """The indices into the whole tensor, given those into the slices."""
    batch = op.indices.type.rank - 1
    found = dict(zip(op.slice_dims, point[batch:], strict=True))
    for at, dim in enumerate(op.dims):
        found[dim] = as_index(emit(tensor.Extract(op.indices, [*point[:batch], constant(at)])))
    return [found[dim] for dim in sorted(found)]


@_PATTERNS.on(tensor.Gather)
def _gather(op: tensor.Gather, rewriter: Rewriter) -> bool:
    body = ir.Block([ir.INDEX] * op.result.type.rank)
    generate = insert(tensor.Generate(dynamic_result_sizes(op.result), op.result.type, body))
    with within(body):
        insert(tensor.Yield(emit(tensor.Extract(op.source, _addressed(op, body.arguments)))))
    return rewriter.replace(op, generate)


@_PATTERNS.on(tensor.Scatter)
def _scatter(op: tensor.Scatter, rewriter: Rewriter) -> bool:
    def move(point: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
        return [emit(tensor.Insert(emit(tensor.Extract(op.source, point)), *carried, _addressed(op, point)))]

    ranges = [Range(0, size_of(op.source, dim)) for dim in range(op.source.type.rank)]
    return rewriter.replace(op, loops_carrying(ranges, [op.dest], move))
