"""Models for the `ub` dialect."""

from __future__ import annotations

from pyopt.bufferize.one_shot.interface import MODELS, Model
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.dialects import ub
from pyopt.ir import MemRefType, Value


@MODELS.register(ub.Poison)
class _Poison(Model):
    """Any contents will do, and any size."""

    def is_defined(self, op: ub.Poison, result: Value) -> bool:
        return False

    def rewrite(self, op: ub.Poison, rewriter: BufferRewriter) -> None:
        type = rewriter.types[op.result]
        if not isinstance(type, MemRefType):
            raise op.error("is an unranked tensor, for which no buffer can be made")
        rewriter.replace(rewriter.allocate_result([rewriter.index(0) for _ in type.dynamic_dims]))
