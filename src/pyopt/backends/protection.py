"""Finds, before lowering, the arguments for which the caller's own arrays can stand.

LLVM proves the same of most others, but loses sight of a pointer that is compared, or is handed to another thread.
"""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import bufferization
from pyopt.ir.graph.symbols import symbol_scope
from pyopt.runtime.mutation import only_read


def protect_arguments(function: ir.FunctionLike) -> list[int]:
    """The positions of those that are never written. Bufferization is told to keep it so for tensors."""
    if function.is_external:
        return []
    arguments = function.regions[0].entry.arguments
    tensors = [argument.index for argument in arguments if isinstance(argument.type, ir.TENSOR_TYPES)]
    if tensors and _may_insist_on_buffers(symbol_scope(function)):
        tensors = []
    if tensors:
        attributes = function.argument_attributes()
        for position in tensors:
            attributes[position]["bufferization.writable"] = ir.FALSE
        function.set_argument_attributes(attributes)
    return tensors + only_read(function)


def _may_insist_on_buffers(module: ir.Op) -> bool:
    """Whether an op has to write to, or free, the very buffer of a tensor, which a read-only one would forbid."""
    return any(
        isinstance(op, bufferization.DeallocTensor)
        or (isinstance(op, bufferization.MaterializeInDestination) and op.result is not None)
        for op in module.walk()
    )
