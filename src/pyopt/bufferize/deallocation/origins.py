"""Sorts the memrefs of a program by who is responsible for their allocations."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from pyopt.bufferize.placement.aliases import Aliases, stored_memref
from pyopt.bufferize.placement.calls import Calls
from pyopt.bufferize.placement.flow import closure, memrefs
from pyopt.dialects import arith, memref
from pyopt.ir import CallLike, Effect, FunctionLike, Op, Value

MANUAL = "bufferization.manual_deallocation"


class HandManaged:
    """The memrefs that the program takes care of itself, even if it does so in a function that it passes them to."""

    def __init__(self, functions: Mapping[FunctionLike, Aliases], calls: Calls) -> None:
        inputs = {value: sources for aliases in functions.values() for value, sources in aliases.inputs.items()}

        def sources(value: Value) -> Iterator[Value]:
            yield from inputs.get(value, ())
            if isinstance(value.op, memref.Realloc):
                yield value.op.source
            elif value.op is None and value.block.previous is None:
                yield from (call.call_arguments[value.index] for call in calls.to(value.block.region.op))

        freed, stored = [], []
        for op in (op for aliases in functions.values() for op in aliases.order.ops):
            if (value := stored_memref(op)) is not None:
                stored.append(value)
            elif _can_free(op) and not isinstance(op, memref.Realloc):
                freed += memrefs(value for effect, value in op.effects() if effect is Effect.FREE and value)
        self.freed = closure(freed, sources)
        """It may free these."""
        self.stored = closure(stored, sources)
        """It may keep these in memory, where their uses cannot be followed."""


def _can_free(op: Op) -> bool:
    """A quick test that spares most ops the listing of their effects."""
    return type(op).effects is not Op.effects or any(Effect.FREE in field.effects for field in op.schema.with_effects)


class Origins:
    """For each kind of allocation, the memrefs of one function that may have one of that kind.

    `flagged` are the calls that say at run time whether the caller owns each result.
    """

    def __init__(self, aliases: Aliases, by_hand: HandManaged, flagged: Collection[CallLike]) -> None:
        leaves = [value for value in aliases.inputs if value not in aliases.merges]
        unfreed = [value for value in leaves if value not in by_hand.freed]
        self.allocations = dict.fromkeys(
            value
            for value in unfreed
            if value in aliases.fresh and value not in by_hand.stored and not _is_manual(value)
        )
        """The values that own a new allocation as soon as they are defined."""
        self.reported = dict.fromkeys(value for value in leaves if value.op in flagged)
        """The results of the `flagged` calls."""
        self.managed = aliases.downstream([*self.allocations, *self.reported])
        """Ours to free."""
        self.foreign = aliases.downstream(value for value in unfreed if value not in self.allocations)
        """Someone else's: an argument, a global, on the stack, or of unknown origin."""
        self.freed_by_hand = aliases.downstream(value for value in leaves if value in by_hand.freed)
        self.shifted = aliases.downstream(filter(_shifts_address, aliases.merges))
        """Those whose address may not be that of their allocation."""


def _is_manual(value: Value) -> bool:
    return value.op is not None and MANUAL in value.op.attributes


def _shifts_address(value: Value) -> bool:
    return isinstance(value.op, memref.View) and arith.constant_integer(value.op.byte_shift) != 0
