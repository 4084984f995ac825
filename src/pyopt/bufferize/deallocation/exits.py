"""The places where control leaves a block or enters a loop, which are the only ones where ownership changes."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.alias import AliasAnalysis
from pyopt.analysis.flow import Passage
from pyopt.ir import Op, Unregistered, Value
from pyopt.ir.traits import Terminator


class Exit:
    """A passage, and what happens on it. A *slot* is the index of one of the values that it passes."""

    def __init__(self, passage: Passage, is_entry: bool = False) -> None:
        self.passage = passage
        self.values = passage.values
        self.destination = None if passage.successor is None else passage.source.successors[passage.successor]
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
    """The passages, and one with no targets from each other block that leaves its region, in the order of the ops."""
    exits = [Exit(passage, is_entry=Terminator not in passage.source.traits) for passage in aliases.passages]
    understood = {exit.passage.source for exit in exits if not exit.is_entry}
    for block in (block for op in aliases.order.ops for region in op.regions for block in region):
        last = block.last
        if last and last not in understood and not last.successors and _may_terminate(last):
            exits.append(Exit(Passage(last, range(len(last.operands)), ())))
    return sorted(exits, key=lambda exit: aliases.order.start[exit.passage.source])


def _may_terminate(op: Op) -> bool:
    return Terminator in op.traits or isinstance(op, Unregistered)
