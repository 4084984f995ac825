"""The canonical forms of `gpu`: no waiting for nothing."""

from __future__ import annotations

from pyopt.dialects import gpu
from pyopt.rewrite import Rewriter
from pyopt.transforms.canonical import CANONICAL_PATTERNS


@CANONICAL_PATTERNS.on(gpu.Wait)
def _wait_for_nothing(op: gpu.Wait, rewriter: Rewriter) -> bool:
    if op.async_token is not None:
        return rewriter.fail("its token is used") if op.async_token.uses else rewriter.erase(op)
    if all(isinstance(token.op, gpu.Wait) and not token.op.operands for token in op.async_dependencies):
        return rewriter.erase(op)
    return rewriter.fail("it waits for work")
