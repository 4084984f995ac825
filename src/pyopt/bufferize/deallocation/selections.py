"""Turns an `arith.select` that is the last user of a buffer into an `scf.if`, which can free the one that it drops.

Otherwise both would live as long as the result, and their addresses be compared wherever that is passed on. Choices
among the same buffers on one condition become one `scf.if`, which shows that a swap drops neither.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TypeAlias

from pyopt.analysis.alias import AliasAnalysis
from pyopt.analysis.buffer_liveness import BufferLiveness
from pyopt.analysis.flow import memrefs
from pyopt.dialects import arith, scf
from pyopt.ir import Block, Builder, Op, Value
from pyopt.ir.graph.dominance import ancestor_in

_Choice: TypeAlias = arith.Select | scf.If


def expand_selections(aliases: AliasAnalysis) -> bool:
    """Expand the selections of a function. Returns whether it may have changed."""
    choices = [value for value in aliases.merges if aliases.base(value) is value]
    if not any(isinstance(value.op, arith.Select) for value in choices):
        return False
    liveness, order, new = BufferLiveness(aliases), aliases.order, aliases.downstream(aliases.fresh)

    def is_final(op: _Choice) -> bool:
        """Whether a choice is the last user in its block of something that may be a new buffer."""
        sources = (source for result in memrefs(op.results) for source in aliases.merges[result])
        bases = (aliases.base(source) for source in sources if source in new)
        return any(not liveness.is_used_between(base, order.end[op], order.end[op.block]) for base in bases)

    groups: dict[tuple[Block, Value, Value], dict[_Choice, None]] = {}
    for value in sorted(choices, key=order.position):
        if isinstance(op := value.op, _Choice):
            groups.setdefault((op.block, op.condition, aliases.alias_class(value)), {})[op] = None
    final = [group for group in groups.values() if any(map(is_final, group))]
    for group in final:
        _gather(group)
    return bool(final)


def _gather(group: Collection[_Choice]) -> None:
    """Each selection joins the first conditional if it can, and otherwise the last one made, or a new one."""
    hosts = [op for op in group if isinstance(op, scf.If)][:1]
    for op in (op for op in group if isinstance(op, arith.Select)):
        if not (host := next((each for each in hosts[:1] + hosts[-1:] if _can_join(op, each)), None)):
            empty = scf.If(op.condition, (), Block(ops=[scf.Yield()]), Block(ops=[scf.Yield()]))
            hosts.append(host := Builder.before(op).insert(empty))
        for region, value in zip(host.regions, (op.true_value, op.false_value), strict=True):
            region.entry.terminator.set_operands([*region.entry.terminator.operands, value])
        op.replace_with([host.add_result(op.result.type)])


def _can_join(op: arith.Select, host: Op) -> bool:
    """Whether the operands of a selection come before the host, and its users after."""
    block = op.block
    users = (ancestor_in(block.region, user) for user in op.result.users)
    if any(value.op and value.block is block and not value.op.is_before(host) for value in op.operands):
        return False
    return all(user is not None and (user.block is not block or host.is_before(user)) for user in users)
