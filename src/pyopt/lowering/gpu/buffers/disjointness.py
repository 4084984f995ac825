"""Run-time assertions that buffers do not overlap, where each is about to get a copy of its own."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from pyopt import ir
from pyopt.analysis.self_overlap import is_one_to_one
from pyopt.dialects import arith, cf, memref
from pyopt.ir import Value
from pyopt.lowering.loops.overlap_guards import address_range
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.layout import Layout
from pyopt.rewrite.emit.nests import Range, enter_loops, enter_scope


def assert_disjoint(
    emitter: Emitter, names: Mapping[Value, str], others: str, *, written: Collection[Value], copied: Collection[Value]
) -> None:
    """Asserts that no two of the named buffers overlap, if either is `written` and either is `copied`.

    The ranges of addresses go in a table, and each written buffer gets one loop over it, so that the code grows with
    the number of buffers and not with that of their pairs. `others` is what the message calls the rest.
    """
    if len(names) < 2 or not written or not copied:
        return
    emitter = enter_scope(emitter)
    with emitter:
        ranges = {it: address_range(it) for it in sorted(names, key=lambda buffer: buffer not in copied)}
    table = emitter.emit(memref.Alloca((), ir.MemRefType((len(ranges), 2), ir.INDEX)))
    for row, bounds in enumerate(ranges.values()):
        for column, bound in enumerate(bounds):
            emitter.insert(memref.Store(emitter.value(bound), table, emitter.values([row, column])))
    for row, (buffer, (start, end)) in enumerate(ranges.items()):
        if buffer not in written:
            continue
        loop, (other,) = enter_loops(emitter, [Range(0, len(ranges if buffer in copied else copied))])
        other_start, other_end = (loop.emit(memref.Load(table, loop.values([other, column]))) for column in (0, 1))
        apart = loop.emit(arith.OrI(loop.compare("ule", end, other_start), loop.compare("ule", other_end, start)))
        message = f"{names[buffer]} overlaps {others}, so a copy of one would miss a write to the other"
        loop.insert(cf.Assert(loop.emit(arith.OrI(apart, loop.compare("eq", other, row))), message))


def assert_one_to_one(emitter: Emitter, buffer: Value, name: str) -> None:
    """Asserts that a dense copy can stand for a buffer that is written."""
    if not is_one_to_one(buffer) and isinstance(buffer.type, ir.MemRefType) and buffer.type.strided:
        message = f"{name} has strides that overlap its own elements, so it cannot be written on the device"
        with emitter:
            emitter.insert(cf.Assert(Layout.of(buffer).is_one_to_one(), message))
