"""Asks for the size of an op's result in terms of its operands, so that the op is no longer needed for that."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import memref, tensor
from pyopt.manager import Pass
from pyopt.rewrite import Patterns, Rewriter, apply_greedily
from pyopt.rewrite.emit import as_value
from pyopt.rewrite.emit.indices import expand_form

SIZE_PATTERNS = Patterns()


class ResolveShapedTypeResultDims(Pass, name="resolve-shaped-type-result-dims"):
    """Compute each `dim` of an op's result from the operands of that op."""

    def run(self, op: ir.Op) -> None:
        apply_greedily(op, SIZE_PATTERNS)


@SIZE_PATTERNS.on(tensor.Dim, memref.Dim)
def _dim_of_result(op: tensor.Dim | memref.Dim, rewriter: Rewriter) -> bool:
    source, size = op.source, op.queried
    form = source.op.size_of_result(source, size.dim) if size and source.op else None
    if form is None:
        return rewriter.fail("no op states the size")
    return rewriter.replace(op, as_value(expand_form(form)))
