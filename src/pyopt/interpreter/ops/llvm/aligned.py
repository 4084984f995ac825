"""Finds the memref within the block that a lowered `memref.alloc` takes from the heap.

To align a buffer, lowered code asks for more bytes than it needs. An access to that slack has left the memref, though
it is harmless on most runs. These are the three ways in which MLIR and pyopt write such an allocation:

    block = malloc(size + alignment)    bumped = block + (alignment - 1); aligned = bumped - bumped % alignment
    block = malloc(size + alignment)    aligned = block + (-block & (alignment - 1))
    bumped = size + (alignment - 1)     aligned = aligned_alloc(alignment, bumped - bumped % alignment)

Any other block may be used from end to end.
"""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import llvm

_MALLOCS = ("malloc", "_mlir_memref_to_llvm_alloc")
_ALIGNED_ALLOCS = ("aligned_alloc", "_mlir_memref_to_llvm_aligned_alloc")


def size_and_alignment(call: llvm.Call, callee: str) -> tuple[ir.Value, ir.Value] | None:
    """Returns the size and the alignment of the memref that the call allocates with slack, if it does."""
    if not call.results or not call.operands:
        return None
    request = call.operands[-1].op
    if callee in _MALLOCS and isinstance(request, llvm.Add) and _is_rounded_up(call.results[0], request.rhs):
        return request.lhs, request.rhs
    if callee in _ALIGNED_ALLOCS and isinstance(request, llvm.Sub):
        alignment, bump = call.operands[0], request.lhs.op
        if isinstance(bump, llvm.Add) and _rounds_up(bump, alignment):
            return bump.lhs, alignment
    return None


def _is_rounded_up(block: ir.Value, alignment: ir.Value) -> bool:
    """Whether the program computes the first address in the block that is a multiple of the alignment."""
    pointers = [block, *(user.result for user in block.users if isinstance(user, llvm.AddrSpaceCast))]
    addresses = [user.result for pointer in pointers for user in pointer.users if isinstance(user, llvm.PtrToInt)]
    return any(
        _rounds_up(user, alignment) or _finds_padding(user, alignment) for each in addresses for user in each.users
    )


def _rounds_up(op: ir.Op, alignment: ir.Value) -> bool:
    """Whether the op is the sum in `(x + (alignment - 1)) % alignment`."""
    if not isinstance(op, llvm.Add) or not _is_one_less(op.rhs, alignment):
        return False
    return any(isinstance(user, llvm.URem) and user.rhs is alignment for user in op.result.users)


def _finds_padding(op: ir.Op, alignment: ir.Value) -> bool:
    """Whether the op is the negation in `-x & (alignment - 1)`."""
    if not isinstance(op, llvm.Sub) or _constant(op.lhs) != 0:
        return False
    return any(isinstance(user, llvm.And) and _is_one_less(user.rhs, alignment) for user in op.result.users)


def _is_one_less(value: ir.Value, other: ir.Value) -> bool:
    if isinstance(value.op, llvm.Sub):
        return value.op.lhs is other and _constant(value.op.rhs) == 1
    return (number := _constant(value)) is not None and number + 1 == _constant(other)


def _constant(value: ir.Value) -> int | None:
    op = value.op
    return op.value.value if isinstance(op, llvm.Constant) and isinstance(op.value, ir.IntegerAttr) else None
