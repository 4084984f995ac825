"""Alias sets: the values that *may* share a buffer, each set with the reads of that buffer and the writes to it.

Every tensor starts in a set of its own. Putting an operand in place joins its set with those of its aliases, the
results that would then use its buffer. Leaving it out of place joins nothing:

    %s = tensor.extract_slice %t[0] [2] [1]     in place: {%t, %s}
    %u = linalg.fill ins(%x) outs(%s)           in place: {%t, %s, %u}, which now has a write
    %v = tensor.insert %y into %t[%i]           out of place: {%v}, and the write goes to the copy

So a conflict can be between two ops that name no tensor in common. A set does not tell parts apart, and it is
transitive: `arith.select %c, %a, %b` puts %a and %b in one set, though they never overlap. That is Steensgaard's
trade, of some precision for a partition that union-find can keep.

The reads of a set are all the reads of its members. Its writes are only those that have been put in place so far.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pyopt.bufferize.one_shot.analysis.indexes import IntervalIndex, PointIndex
from pyopt.bufferize.one_shot.analysis.windows import Window
from pyopt.ir import Use, Value

_SCAN_LIMIT = 8  # below this, a scan is cheaper than an index


class Read(NamedTuple):
    """An operand that needs its buffer undisturbed within `windows`.

    With no `definitions` it is an exclusive access, which any other write in the windows disturbs.
    """

    use: Use
    definitions: tuple[Value, ...]
    windows: list[Window]


class Write(NamedTuple):
    use: Use
    position: int


class AliasSet:
    """No read within a set conflicts with a write within it. So joining two needs only the pairs that cross."""

    def __init__(self, origin: int, values: list[Value], reads: list[Read], writes: list[Write]) -> None:
        self.origin = origin
        """The earliest position from which the buffer may come."""
        self.values, self.reads, self.writes = values, reads, writes
        self.size = len(values) + len(reads) + len(writes)
        self.read_only: Value | None = None
        """A member that may not be written."""
        self.any_read: Use | None = None
        """A read, be it of undefined contents."""
        self.parallel_write: Write | None = None
        """A write within a parallel loop, with the position of that loop. Of several, the latest loop's."""
        self._read_index: IntervalIndex[Read] | None = None
        self._write_index: PointIndex[Write] | None = None
        self._indexed_reads = self._indexed_writes = 0

    def absorb(self, other: AliasSet) -> None:
        self.size += other.size
        self.values += other.values
        self.reads += other.reads
        self.writes += other.writes
        self.read_only = self.read_only or other.read_only
        self.any_read = self.any_read or other.any_read
        self.origin = min(self.origin, other.origin)
        if other.parallel_write and (
            not self.parallel_write or self.parallel_write.position < other.parallel_write.position
        ):
            self.parallel_write = other.parallel_write

    def crossing_pairs(self, other: AliasSet) -> Iterator[tuple[Read, Write]]:
        """Yields each read of one set with each write of the other that lies in its windows. The smaller set asks."""
        small, large = (self, other) if self.size <= other.size else (other, self)
        if large.writes:
            for read in small.reads:
                for first, last in read.windows:
                    for write in large._writes_within(first, last):
                        yield read, write
        if large.reads:
            for write in small.writes:
                for read in large._reads_around(write.position):
                    yield read, write

    def _writes_within(self, first: int, last: int) -> Iterable[Write]:
        if len(self.writes) < _SCAN_LIMIT:
            return [write for write in self.writes if first <= write.position <= last]
        index = self._write_index = self._write_index or PointIndex()
        for write in self.writes[self._indexed_writes :]:
            index.add(write.position, write)
        self._indexed_writes = len(self.writes)
        return index.within(first, last)

    def _reads_around(self, position: int) -> Iterable[Read]:
        if len(self.reads) < _SCAN_LIMIT:
            return [read for read in self.reads for first, last in read.windows if first <= position <= last]
        index = self._read_index = self._read_index or IntervalIndex()
        for read in self.reads[self._indexed_reads :]:
            for first, last in read.windows:
                index.add(first, last, read)
        self._indexed_reads = len(self.reads)
        return index.around(position)
