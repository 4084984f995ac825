"""Turns an `arith.select` that is the last user of a buffer into an `scf.if`, which can free the one that it drops.

Otherwise both would live as long as the result, and their addresses be compared wherever that is passed on.
"""

from __future__ import annotations

from pyopt.bufferize.placement.aliases import Aliases
from pyopt.bufferize.placement.liveness import Liveness
from pyopt.dialects import arith, scf
from pyopt.ir import Builder


def final_selections(aliases: Aliases) -> list[arith.Select]:
    """Those that are the last user in their block of something that may be a new buffer."""
    choices = (value for value in aliases.merges if aliases.base(value) is value)
    selections = [value.op for value in choices if isinstance(value.op, arith.Select)]
    if not selections:
        return []
    liveness, order, new = Liveness(aliases), aliases.order, aliases.downstream(aliases.fresh)

    def is_final(op: arith.Select) -> bool:
        bases = (aliases.base(value) for value in (op.true_value, op.false_value) if value in new)
        return any(not liveness.is_used_between(base, order.start[op], order.end[op.block]) for base in bases)

    return list(filter(is_final, selections))


def expand_selection(op: arith.Select) -> None:
    builder = Builder.before(op)
    choice = builder.insert(scf.If.build(op.condition, op.result_types))
    for region, value in zip(choice.regions, (op.true_value, op.false_value), strict=True):
        builder.at(region.entry).insert(scf.Yield([value]))
    op.replace_with(choice.results)
