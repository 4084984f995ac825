"""Models for the `cf` dialect."""

from __future__ import annotations

from pyopt.bufferize.models._control import PATHS_MEET
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import MODELS, Access, Model
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.dialects import cf
from pyopt.ir import Branch


@MODELS.register(cf.Br, cf.CondBr, cf.Switch)
class _Branch(Model):
    """An operand is a view, whose alias is the successor's argument."""

    def access(self, op: Branch, index: int, context: Context) -> Access:
        spans = zip(op.forwarded(), op.successors, strict=True)
        return Access(overlaps=tuple(block.arguments[index - span.start] for span, block in spans if index in span))

    def rewrite(self, op: Branch, rewriter: BufferRewriter) -> None:
        for span, block in zip(op.forwarded(), op.successors, strict=True):
            rewriter.coerce_operands(op, span, block.argument_types, PATHS_MEET)
