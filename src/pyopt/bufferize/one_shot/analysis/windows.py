"""The windows of a read: the positions at which a write could come between its definition and itself.

Windows decide nothing. They spare the analysis from testing every read against every write: only a write that lies in a
window is put to the exact rule of `conflicts.py`. So a window may be too wide, but never too narrow.

In straight-line code, the window runs from the definition to the read:

    1  %t = linalg.fill ins(%zero) outs(%e)     ---+
    2  %u = tensor.insert %one into %t[%i]         |    This write is tested.
    3  %x = tensor.extract %t[%j]               ---+
    4  %v = tensor.insert %two into %u[%i]              This one is not.

A loop that holds the read but not the definition widens it, since a later write comes before the next iteration's read:

    1  %t = linalg.fill ins(%zero) outs(%e)     ---+
    2  scf.for ... {                               |
    4    %x = tensor.extract %t[%j]                |
    5    %u = tensor.insert %one into %t[%i]       |    This write is tested.
       }                                        ---+

A cycle of blocks does the same, up to the last block that can come back to the read without passing the definition.
The earlier branches of an `scf.if` that holds the read are left out, since they never run before it.

A window is the live range of the definition's contents as far as one read needs them, as in linear-scan register
allocation, and a write within it is an interference.

Among the blocks of a region, MLIR knows only dominance. It takes a write to come after every definition that the write
does not dominate, even one that is numbered later, as in the other arm of a branch. To find those writes without taking
in all earlier ones, such a write has a second position, on an axis that lies beyond all real positions. Under
`precise-analysis`, which follows the paths, that axis is not used.
"""

from __future__ import annotations

from typing import TypeAlias

from pyopt.analysis.cfg import CFG
from pyopt.analysis.flow import memrefs
from pyopt.analysis.graphs import closure
from pyopt.bufferize.one_shot.analysis.execution_order import ExecutionOrder
from pyopt.bufferize.one_shot.interface import tensors
from pyopt.ir import Block, Op, Value
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.ir.traits import ExclusiveRegions, Terminator

Window: TypeAlias = tuple[int, int]
"""The positions from the first to the second, both included."""


def read_windows(order: ExecutionOrder, definition: Value, read: Op) -> list[Window]:
    """Returns the windows of a read, by going through the blocks around it from the outermost in."""
    start, end = order.start, order.end
    windows: list[Window] = []
    first = defined = order.start_of(definition)
    for block in order.nests[read.block]:
        region = block.region
        owner, cfg = region.op, order.cfgs.get(region)
        if len(owner.regions) > 1 and ExclusiveRegions not in owner.traits:  # its regions run in any order
            windows += (start[owner], start[block]), (end[block] + 1, end[owner])
        elif owner.operands and start[owner] < defined:  # what a loop writes, it writes all along
            windows.append((start[owner], start[owner]))
        if cfg and not order.follows_paths:
            windows += _unordered_windows(order, definition, block, cfg)
        if defined < start[region.entry]:
            if owner in order.loops:
                return [*windows, (first, end[owner])]
            if ExclusiveRegions in owner.traits:
                windows.append((first, start[owner]))
                first = start[region.entry]
        latch = cfg and cfg.last_source(block, order.block_in(region, definition))
        if latch and defined < start[block]:
            return [*windows, (first, end[latch])]
    return [*windows, (first, end[read])]


def write_positions(order: ExecutionOrder, write: Op) -> list[int]:
    """Returns the position of a write, and on the second axis each position at which its dominance ends."""
    positions = [order.start[write]]
    if order.cfgs and not order.follows_paths:
        for block in order.nests[write.block]:
            cfg = order.cfgs.get(block.region)
            if cfg and (last := cfg.last_dominated[block]) is not cfg.blocks[-1]:
                positions.append(_on_second_axis(order, order.end[last]))
    return positions


def _unordered_windows(order: ExecutionOrder, definition: Value, reader: Block, cfg: CFG) -> list[Window]:
    """Returns windows for the writes that dominance puts neither before the definition nor after the read."""
    defined, entry = order.start_of(definition), order.start[cfg.blocks[0]]
    if definition.op is None and defined >= entry:  # for a block argument, `may_intervene` does follow the paths
        return []
    earlier = _on_second_axis(order, entry), _on_second_axis(order, defined)
    later = order.end[cfg.last_dominated[reader]] + 1, order.end[cfg.blocks[-1]]
    return [earlier, later]


def _on_second_axis(order: ExecutionOrder, position: int) -> int:
    return order.end[order.ops[0]] + 1 + position


def memref_window(order: ExecutionOrder, memref: Value, op: Op) -> Window:
    """Returns the live range of the memref that `op` exposes, and of whatever is made from it."""
    block = op.block
    views = closure([memref], lambda value: [view for user, _ in value.uses for view in memrefs(user.results)])
    last = order.start[op]
    for user in (user for view in views for user, _ in view.uses):
        peer = ancestor_in(block.region, user)
        if peer is None or peer.block is not block or user.successors:
            return order.start[op] + 1, order.end[block.region.op]
        hands_on = Terminator in user.traits or tensors(user.results)
        last = max(last, order.end[block if hands_on else peer])
    return order.start[op] + 1, last
