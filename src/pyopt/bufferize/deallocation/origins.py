"""Sorts the memrefs of a function by who is responsible for their allocations."""

from __future__ import annotations

from collections.abc import Collection

from pyopt.analysis.alias import AliasAnalysis
from pyopt.analysis.module_aliases import ModuleAliases
from pyopt.dialects import arith, memref
from pyopt.ir import CallLike, Value


class Origins:
    """For each kind of allocation, the memrefs of one function that may have one of that kind.

    `flagged` are the calls that say at run time whether the caller owns each result.
    """

    def __init__(self, aliases: AliasAnalysis, program: ModuleAliases, flagged: Collection[CallLike]) -> None:
        leaves = aliases.leaves
        unfreed = [value for value in leaves if value not in program.freed]
        self.allocations = dict.fromkeys(
            value for value in unfreed if value in aliases.fresh and value not in program.stored
        )
        """The values that own a new allocation as soon as they are defined."""
        self.reported = dict.fromkeys(value for value in leaves if value.op in flagged)
        """The results of the `flagged` calls."""
        self.managed = aliases.downstream([*self.allocations, *self.reported])
        """The memrefs whose allocation the function may have to free."""
        self.foreign = aliases.downstream(value for value in unfreed if value not in self.allocations)
        """The memrefs that may be an argument, a global, on the stack, or of unknown origin."""
        self.freed_by_hand = aliases.downstream(value for value in leaves if value in program.freed)
        returned = (value for value in leaves if isinstance(value.op, CallLike))
        shifted_in_calls = [value for value in returned if any(map(_shifts_address, program.in_callees([value])))]
        self.shifted = aliases.downstream([*filter(_shifts_address, aliases.merges), *shifted_in_calls])
        """The memrefs whose address may not be that of their allocation."""


def _shifts_address(value: Value) -> bool:
    return isinstance(value.op, memref.View) and arith.constant_integer(value.op.byte_shift) != 0
