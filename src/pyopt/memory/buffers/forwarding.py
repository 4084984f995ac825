"""Uses a buffer that is about to be freed in place of a copy of it.

Bufferization copies a tensor that may share its buffer with another. A free shows that by then it does not.
"""

from __future__ import annotations

from pyopt.dialects import memref
from pyopt.ir import Block, Effect, Op, Value, all_effects
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.memory.buffers.size_classes import SizeClasses

_HARMLESS = (Effect.READ, Effect.ALLOCATE, Effect.FREE)


def forward_copies(block: Block, classes: SizeClasses) -> None:
    copies: dict[Value, memref.Copy] = {}
    """The copies since which nothing else has been written, by source."""
    for op in list(block):
        if isinstance(op, memref.Copy) and _starts_its_target(op, op):
            copies[op.source] = op
        elif isinstance(op, memref.Dealloc) and (copy := copies.pop(op.memref, None)):
            source, target = copy.source, copy.target
            is_alike = source.type is target.type and classes.state(source) == classes.state(target)
            if is_alike and classes.state(source) and target.op and _starts_its_target(copy, op):
                op.erase()
                copy.erase()
                target.op.replace_with([source])
        elif copies and any(effect not in _HARMLESS for effect, _ in all_effects(op)):
            copies.clear()


def _starts_its_target(copy: memref.Copy, until: Op) -> bool:
    """Whether the target is new, and nothing else uses it up to an op."""
    target, block = copy.target, copy.block
    if not isinstance(target.op, memref.Alloc) or target.block is not block or copy.source is target:
        return False
    peers = (ancestor_in(block.region, user) for user, _ in target.uses if user is not copy)
    return all(peer is not None and (peer.block is not block or until.is_before(peer)) for peer in peers)
