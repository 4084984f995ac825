"""Copies that run beside the program. The bytes move at the start, and are out of reach until the wait."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.interpreter.memory.allocations import Allocation
from pyopt.interpreter.memory.in_flight import Claim
from pyopt.interpreter.memory.memrefs import MemRef
from pyopt.ir.diagnostics import counted


class Transfer:
    """A copy in flight, which has read `sources` and written `targets`."""

    def __init__(self, op: ir.Op, sources: Sequence[MemRef], targets: Sequence[MemRef]) -> None:
        self.op = op
        self._claims: list[tuple[Allocation, Claim]] = [
            (view.allocation, Claim(view.span, write, op))
            for views, write in ((sources, False), (targets, True))
            for view in views
            if view.byte_size
        ]
        for allocation, claim in self._claims:
            allocation.claim(claim)

    def complete(self) -> None:
        """Ends the transfer. Its accesses go on record again, since they may have happened as late as this."""
        for allocation, claim in self._claims:
            allocation.unclaim(claim)
        for allocation, claim in self._claims:
            if (races := allocation.memory.races).active:
                races.access(allocation, claim.span, claim.write, self.op)

    def abandoned(self) -> ir.Error:
        return ir.Error("dma: this transfer is never waited for", self.op.location)


class Dma:
    """The transfers of one run, by the address of their tag.

    Transfers that share a tag may finish in any order, so none is complete until all of them have been waited for.
    """

    def __init__(self) -> None:
        self._pending: dict[int, tuple[int, list[Transfer]]] = {}

    def start(
        self,
        op: ir.Op,
        buffers: Sequence[MemRef],
        indices: Sequence[Sequence[int]],
        counts: Sequence[int],
        strided_side: int,
    ) -> None:
        """Starts a transfer.

        The buffers are the source, the target and the tag. After the count may come a stride and a run's length.
        """
        count, stride, run = counts if len(counts) == 3 else (counts[0], 0, max(counts[0], 1))
        if count < 0 or run <= 0:
            raise ir.Error(f"dma: cannot move {counted(count, 'element')} in runs of {run}")
        tag = buffers[2].element(indices[2]).address
        if not count:
            return
        if buffers[0].storage.size != buffers[1].storage.size:
            raise ir.Error(f"dma: cannot move elements of {buffers[0].storage.type} to {buffers[1].storage.type}")
        sources, targets = (
            _runs(buffers[side], indices[side], count, stride if side == strided_side else run, run) for side in (0, 1)
        )
        for source, target in zip(sources, targets, strict=True):
            target.retyped(source.storage).copy_from(source, op)
        awaited, transfers = self._pending.get(tag, (0, []))
        transfers.append(Transfer(op, sources, targets))
        self._pending[tag] = awaited + count, transfers

    def wait(self, buffer: MemRef, indices: Sequence[int], count: int) -> None:
        tag = buffer.element(indices).address
        awaited, transfers = self._pending.pop(tag, (0, []))
        if not 0 <= count <= awaited:
            started = f"only {awaited} were" if awaited else "no transfer was"
            raise ir.Error(f"dma: this waits for {counted(count, 'element')}, but {started} started with its tag")
        if count < awaited:
            self._pending[tag] = awaited - count, transfers
            return
        for transfer in transfers:
            transfer.complete()

    def check_idle(self) -> None:
        for _, transfers in self._pending.values():
            raise transfers[0].abandoned()


def _runs(buffer: MemRef, indices: Sequence[int], count: int, stride: int, run: int) -> list[MemRef]:
    """Returns the whole runs from an element on, then what is left over.

    They follow addresses, whatever the layout is.
    """
    first, (whole, rest) = buffer.element(indices).offset, divmod(count, run)
    views = [buffer.view((whole, run), (stride, 1), first), buffer.view((rest,), None, first + whole * stride)]
    views = [view for view in views if view.byte_size]
    if not all(map(buffer.encloses, views)):
        place = f"{counted(count, 'element')} from {list(indices)}"
        raise buffer.allocation.fault(f"out of bounds: a dma of {place} leaves the shape {list(buffer.shape)}")
    return views
