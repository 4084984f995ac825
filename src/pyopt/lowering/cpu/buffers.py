"""The uses of a temporary buffer, which fusion may make needless."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import memref
from pyopt.ir import Op, Value


def views_and_users(buffer: Value) -> list[Op]:
    """The users of a buffer and of its views, each after the view that it uses."""
    ops = buffer.users
    for op in ops:
        if isinstance(op, ir.ViewLike):
            ops += [user for result in op.results for user in result.users]
    return list(dict.fromkeys(ops))


def is_bookkeeping(op: Op) -> bool:
    return isinstance(op, ir.ViewLike | memref.Dealloc) and not isinstance(op, memref.ExtractStridedMetadata)


def erase_buffer(buffer: Value) -> None:
    """With its views and its deallocation, which must be all that uses it."""
    for dead in filter(None, reversed([buffer.op, *views_and_users(buffer)])):
        dead.erase()
