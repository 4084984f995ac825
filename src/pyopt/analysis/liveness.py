"""How long the allocations of a function are needed."""

from __future__ import annotations

from bisect import bisect_right
from functools import cached_property

from pyopt import ir
from pyopt.analysis.alias import AliasAnalysis, stored_memref
from pyopt.analysis.graphs import closure, first_to_reach
from pyopt.dialects import arith, memref
from pyopt.ir import Block, Op, Value
from pyopt.ir.graph.dominance import ancestor_in

_CONTENTS = (ir.IntegerType, ir.IndexType, ir.FloatType, ir.ComplexType, ir.VectorType, *ir.MEMREF_TYPES)
_KEEPS_ADDRESS = frozenset({"affine.dma_start", "memref.dma_start", "gpu.host_register"})


class Liveness:
    """The uses of a base are those of all the values that have this base. To free a buffer is not to use it."""

    def __init__(self, aliases: AliasAnalysis) -> None:
        self._aliases = aliases
        self._start = aliases.order.start
        self._users: dict[Value, list[Op]] = {}
        self._live_in: dict[Value, dict[Block, None]] = {}
        self.exposed: dict[Value, None] = {}
        """The bases whose address is kept where no memref shows it: their uses do not say how long they are needed."""
        for op in aliases.order.ops:
            for operand in op.operands:
                if operand in aliases.inputs and not isinstance(op, memref.Dealloc):
                    self._users.setdefault(base := aliases.base(operand), []).append(op)
                    if _exposes(op, operand):
                        self.exposed[base] = None

    def is_used_between(self, base: Value, after: int, until: int) -> bool:
        """Whether there is a use past the first position, and not past the second."""
        users = self._users.get(base, ())
        index = bisect_right(users, after, key=self._start.__getitem__)
        return index < len(users) and self._start[users[index]] <= until

    def is_live_in(self, base: Value, block: Block) -> bool:
        """Whether a use may follow the start of a block of the region that defines `base`."""
        if base not in self._live_in:
            home = base.block
            users = (ancestor_in(home.region, user) for user in self._users.get(base, ()))
            using = (user.block for user in users if user and user.block is not home)
            self._live_in[base] = closure(using, lambda live: (b for b in live.predecessors if b is not home))
        return block in self._live_in[base]

    def last_user(self, value: Value) -> Op | None:
        """The last op, in the order of the function, to use anything that may share the allocation of `value`."""
        base = self._last_used.get(value)
        return None if base is None else self._users[base][-1]

    def escapes(self, value: Value) -> bool:
        """Whether anything that may share the allocation of `value` is exposed."""
        return value in self._escaping

    def earliest_derived(self, value: Value) -> Value:
        """Of all that may be derived from `value`. It is `value` itself unless a loop carries that to another trip."""
        return self._earliest[value]

    def latest_derived(self, value: Value) -> Value:
        return self._latest[value]

    @cached_property
    def _escaping(self) -> dict[Value, None]:
        return self._aliases.downstream(self._aliases.upstream(self.exposed))

    @cached_property
    def _last_used(self) -> dict[Value, Value]:
        """Two values may share an allocation if both may be derived from a third: so go upstream, and down again."""
        latest_first = sorted(self._users, key=lambda base: -self._start[self._users[base][-1]])
        derived = first_to_reach(latest_first, self._aliases.inputs.__getitem__)
        return {
            value: derived[source]
            for value, source in first_to_reach(derived, self._aliases.outputs.__getitem__).items()
        }

    @cached_property
    def _earliest(self) -> dict[Value, Value]:
        return first_to_reach(self._aliases.inputs, self._aliases.inputs.__getitem__)

    @cached_property
    def _latest(self) -> dict[Value, Value]:
        return first_to_reach(reversed(self._aliases.inputs), self._aliases.inputs.__getitem__)


def _exposes(op: Op, operand: Value) -> bool:
    if isinstance(op, memref.ExtractAlignedPointerAsIndex):
        return not all(isinstance(user, arith.CmpI) for user, _ in op.result.uses)
    if isinstance(op, ir.RegionBranch):
        return False
    if isinstance(op, ir.Unregistered) or op.name in _KEEPS_ADDRESS or stored_memref(op) is operand:
        return True
    return any(not isinstance(result.type, _CONTENTS) for result in op.results)  # a tensor, a pointer or a token
