"""Refuses a buffer that leaves its block in lowered form, since it would be freed while still in use.

No memref shows that this one is returned:

    %descriptor = builtin.unrealized_conversion_cast %alloc : memref<4xf32> to !llvm.struct<...>
    llvm.return %descriptor
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pyopt import ir
from pyopt.analysis.graphs import closure
from pyopt.bufferize.explain.explanations import name_of
from pyopt.dialects.builtin import UnrealizedConversionCast
from pyopt.ir.traits import Terminator

_NUMBERS = (ir.IntegerType, ir.IndexType, ir.FloatType, ir.VectorType)


def refuse_lowered_exits(buffers: Iterable[ir.Value]) -> None:
    for buffer in buffers:
        casts = (user for user in buffer.users if isinstance(user, UnrealizedConversionCast))
        for value in closure(_addresses(casts), lambda value: _addresses(value.users)):
            for user in value.users:
                if Terminator in user.traits:
                    raise user.error(
                        f"passes on the buffer {name_of(buffer)} behind a cast, so there is no telling when to free "
                        "it; run --buffer-deallocation-pipeline before lowering to the LLVM dialect"
                    )


def _addresses(ops: Iterable[ir.Op]) -> Iterator[ir.Value]:
    """The results that may hold an address."""
    return (result for op in ops for result in op.results if not isinstance(result.type, _NUMBERS))
