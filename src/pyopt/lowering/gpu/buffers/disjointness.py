"""Run-time assertions that buffers do not overlap, where each is about to get a copy of its own."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from pyopt import ir
from pyopt.analysis.self_overlap import is_one_to_one
from pyopt.dialects import cf, memref
from pyopt.ir import Value
from pyopt.lowering.loops.overlap_guards import address_range
from pyopt.rewrite.emit.arithmetic import (
    as_value,
    as_values,
    compare,
    emit,
    insert,
)
from pyopt.rewrite.emit.control import alloca_scope, loops
from pyopt.rewrite.emit.layout import Layout
from pyopt.rewrite.emit.nests import Range


def assert_disjoint(
    names: Mapping[Value, str], others: str, *, written: Collection[Value], copied: Collection[Value]
) -> None:
    """Assert that no two of the named buffers overlap, if either is `written` and either is `copied`.

    The ranges of addresses go in a table, and each written buffer gets one loop over it, so that the code grows with
    the number of buffers and not with that of their pairs. `others` is what the message calls the rest.
    """
    if len(names) < 2 or not written or not copied:
        return
    with alloca_scope():
        ranges = {it: address_range(it) for it in sorted(names, key=lambda buffer: buffer not in copied)}
        table = emit(memref.Alloca((), ir.MemRefType((len(ranges), 2), ir.INDEX)))
        for row, bounds in enumerate(ranges.values()):
            for column, bound in enumerate(bounds):
                insert(memref.Store(as_value(bound), table, as_values([row, column])))
        for row, (buffer, (start, end)) in enumerate(ranges.items()):
            if buffer not in written:
                continue
            with loops([Range(0, len(ranges if buffer in copied else copied))]) as (other,):
                other_start, other_end = (emit(memref.Load(table, as_values([other, column]))) for column in (0, 1))
                apart = compare("ule", end, other_start) | compare("ule", other_end, start)
                message = f"{names[buffer]} overlaps {others}, so a copy of one would miss a write to the other"
                insert(cf.Assert(apart | compare("eq", other, row), message))


def assert_one_to_one(buffer: Value, name: str) -> None:
    """Assert that a dense copy can stand for a buffer that is written."""
    if not is_one_to_one(buffer) and isinstance(buffer.type, ir.MemRefType) and buffer.type.strided:
        message = f"{name} has strides that overlap its own elements, so it cannot be written on the device"
        insert(cf.Assert(Layout.of(buffer).is_one_to_one(), message))
