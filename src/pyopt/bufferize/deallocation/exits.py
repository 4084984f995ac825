"""The places where control leaves a block or enters a loop, which are the only ones where ownership changes."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.alias import AliasAnalysis
from pyopt.analysis.flow import FlowEdge
from pyopt.ir import Op, Unregistered, Value
from pyopt.ir.traits import Terminator


class Exit:
    """An edge, and what happens on it. A *slot* is the index of one of the values that it passes."""

    def __init__(self, edge: FlowEdge, is_entry: bool = False) -> None:
        self.edge = edge
        self.values = edge.values
        self.destination = None if edge.successor is None else edge.source.successors[edge.successor]
        self.is_entry = is_entry
        """Whether it leads into the regions of its source, rather than out of a block."""
        self.ending: dict[int, list[Value]] = {}
        """By slot, the values that end here and might own its allocation."""
        self.heirs: dict[Value, list[int]] = {}
        """The inverse of `ending`."""
        self.certain: dict[Value, int] = {}
        """For a value that ends here, the first slot that surely has its allocation."""
        self.borrowing: set[int] = set()
        """The slots whose allocation might stay with an owner that goes on."""
        self.owners: list[Value] = []
        """All the possible owners that end here, whether they have heirs or not."""


def find_exits(aliases: AliasAnalysis) -> Sequence[Exit]:
    """The edges, and one with no targets from each other block that leaves its region, in the order of the ops."""
    exits = [Exit(edge, is_entry=Terminator not in edge.source.traits) for edge in aliases.edges]
    understood = {exit.edge.source for exit in exits if not exit.is_entry}
    for block in (block for op in aliases.order.ops for region in op.regions for block in region):
        last = block.last
        if last and last not in understood and not last.successors and _may_terminate(last):
            exits.append(Exit(FlowEdge(last, range(len(last.operands)), ())))
    return sorted(exits, key=lambda exit: aliases.order.start[exit.edge.source])


def _may_terminate(op: Op) -> bool:
    return Terminator in op.traits or isinstance(op, Unregistered)
