"""The canonical forms of `gpu`: no waiting for nothing, and no transfer that nothing reads."""

from __future__ import annotations

from pyopt.dialects import gpu, memref
from pyopt.rewrite import Rewriter
from pyopt.transforms.canonical import CANONICAL_PATTERNS


@CANONICAL_PATTERNS.on(gpu.Wait)
def _wait_for_nothing(op: gpu.Wait, rewriter: Rewriter) -> bool:
    if op.async_token is not None:
        return rewriter.fail("its token is used") if op.async_token.uses else rewriter.erase(op)
    if all(isinstance(token.op, gpu.Wait) and not token.op.operands for token in op.async_dependencies):
        return rewriter.erase(op)
    return rewriter.fail("it waits for work")


@CANONICAL_PATTERNS.on(gpu.Memcpy)
def _erase_unread_transfer(op: gpu.Memcpy, rewriter: Rewriter) -> bool:
    if op.async_token is not None or op.async_dependencies:
        return rewriter.fail("it orders other work")
    is_fresh = isinstance(op.dst.op, gpu.Alloc | memref.Alloc)
    if not is_fresh or not all(user is op or isinstance(user, gpu.Dealloc | memref.Dealloc) for user in op.dst.users):
        return rewriter.fail("its destination may be read")
    return rewriter.erase(op)
