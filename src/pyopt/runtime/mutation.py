"""What `mutate=True` asks of the caller's arrays, on any engine."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import memref
from pyopt.ir import Effect, Value
from pyopt.ir.registry import dialect_of
from pyopt.runtime.numbers import Array


def mutable_positions(function: ir.FunctionLike, signature: ir.FunctionType) -> list[int]:
    """Lists the positions of the memref arguments, but for any that the function plainly does not write."""
    spared = only_read(function)
    return [at for at, type in enumerate(signature.inputs) if isinstance(type, ir.MEMREF_TYPES) and at not in spared]


def check_mutable(
    function: ir.FunctionLike, given: Sequence[Any], arrays: Sequence[Array], at: Collection[int]
) -> None:
    """Refuse unless the arguments at these positions can be written in place. `arrays` are `given`, converted."""
    for position in at:
        array, original = arrays[position], given[position]
        is_callers = isinstance(original, np.ndarray) and (not array.size or np.may_share_memory(array, original))
        if not is_callers or not array.flags.writeable:
            wanted = f"a writable array of {array.dtype}"
            raise ir.Error(f"to be changed in place, argument {position} must be {wanted}", function.location)
    for a, b in combinations(range(len(arrays)), 2):
        if (a in at or b in at) and np.shares_memory(arrays[a], arrays[b]):
            raise ir.Error(f"arguments {a} and {b} overlap, so they cannot be changed in place", function.location)


def only_read(function: ir.FunctionLike) -> list[int]:
    """Returns the positions of the memref arguments through which nothing can be written."""
    arguments = function.regions[0].entry.arguments
    return [each.index for each in arguments if isinstance(each.type, ir.MemRefType) and is_only_read(each)]


def is_only_read(buffer: Value) -> bool:
    views = [buffer]
    for view in views:
        for user in view.users:
            if isinstance(user, ir.ViewLike):
                views += [result for result in user.results if isinstance(result.type, ir.MEMREF_TYPES)]
            elif not isinstance(user, memref.Dim) and not _only_reads(user, view):
                return False
    return True


def _only_reads(op: ir.Op, view: Value) -> bool:
    effects = {effect for effect, value in op.effects() if value is view or value is None}
    return effects == {Effect.READ} and dialect_of(op.name) != "bufferization"
