"""Follows a tensor back to where it starts, through destinations and into the branches that give it."""

from __future__ import annotations

from typing import NamedTuple

from pyopt.bufferize.one_shot.interface import is_tensor, value_at
from pyopt.dialects import tensor
from pyopt.ir import Block, Use, Value
from pyopt.memory.tensors.uses import destination_of, yields_of


class ComputationPath(NamedTuple):
    """One way in which a tensor is computed, within the block of the terminator that hands it on at `end`."""

    end: Use
    first: Value
    """The first destination."""

    @property
    def start(self) -> Use | None:
        """If the tensor is new on this path, the one use of the empty tensor that it starts as."""
        first = self.first
        is_own = isinstance(first.op, tensor.Empty) and first.block is self.end[0].block and len(first.uses) == 1
        return next(iter(first.uses)) if is_own and first is not value_at(self.end) else None


def chain(value: Value, block: Block) -> list[Value]:
    """Returns the value, its destination, and so on for as long as they are computed in the block."""
    values = [value]
    while is_tensor(value) and value.block is block and (earlier := destination_of(value)) is not None:
        values.append(value := earlier)
    return values


def paths(ends: list[Use], claimed: dict[Value, None]) -> list[ComputationPath]:
    """Returns the paths to operands of terminators, or none if one is `claimed`: a tensor lies in one buffer."""
    found, pending = [], list(ends)
    for end in pending:
        block = end[0].block
        first = chain(value_at(end), block)[-1]
        is_local = first.op is not None and first.block is block
        if is_local:
            if first in claimed:
                return []
            claimed[first] = None
        if is_local and (branches := yields_of(first)):
            pending += branches
        else:
            found.append(ComputationPath(end, first))
    return found
