"""Which buffers of a host function its kernels use."""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis.alias import AliasAnalysis, offset_base, precedes_function
from pyopt.analysis.graphs import closure
from pyopt.dialects import gpu, memref
from pyopt.ir import Value


def is_buffer(value: Value) -> bool:
    return isinstance(value.type, ir.MEMREF_TYPES)


def is_aligned(buffer: Value) -> bool:
    """Whether its base pointer is sure to be that of an allocation. A `memref.view` may start at any byte."""
    base = offset_base(buffer)
    return isinstance(base.op, gpu.Alloc | memref.AllocLike) or precedes_function(base)


def device_buffers(aliases: AliasAnalysis) -> dict[Value, None]:
    """The memrefs that kernels use, and all that can stand for the same buffers."""
    launches = (op for op in aliases.order.ops if isinstance(op, gpu.Launch))
    used = (value for launch in launches for value in launch.body.captured_values() if is_buffer(value))
    return closure(used, lambda value: [*aliases.merged_into(value), *aliases.merges.get(value, ())])
