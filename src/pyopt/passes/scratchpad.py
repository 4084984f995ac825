"""The pass for chips that compute in a scratchpad."""

from __future__ import annotations

from pyopt.ir import Error, Op
from pyopt.manager import Pass, option

__all__ = ["StageInScratchpad"]


class StageInScratchpad(Pass, name="stage-in-scratchpad"):
    """Run linalg ops on memrefs tile by tile in a fast memory space, which DMA fills and drains."""

    capacity: int = option(default=65536, help="The size of the scratchpad in bytes")
    space: int = option(default=2, help="The scratchpad's memory space. Those with lower numbers are far")
    double_buffer: bool = option(default=True, help="Load the next tile of each input while this one is computed")
    assume_disjoint: bool = option(default=False, help="Do not test at run time that outputs overlap no other operand")

    def run(self, op: Op) -> None:
        from pyopt.lowering.scratchpad.staging import stage_in_scratchpad
        from pyopt.lowering.scratchpad.tiles import Scratchpad

        if min(self.capacity, self.space) < 1:
            raise Error(f"'{self.name}' needs a positive capacity and space, not {self.capacity} and {self.space}")
        scratchpad = Scratchpad(self.space, self.capacity, self.double_buffer)
        stage_in_scratchpad(op, scratchpad, assume_disjoint=self.assume_disjoint)
