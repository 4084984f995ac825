"""The liveness of allocations, which their views and other aliases keep live."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from pyopt import ir
from pyopt.analysis.alias import AliasAnalysis, stored_memref
from pyopt.analysis.graphs import first_to_reach
from pyopt.analysis.liveness import Liveness
from pyopt.dialects import arith, memref
from pyopt.ir import Op, Value

_CONTENTS = (ir.IntegerType, ir.IndexType, ir.FloatType, ir.ComplexType, ir.VectorType, *ir.MEMREF_TYPES)
_KEEPS_ADDRESS = frozenset({"affine.dma_start", "memref.dma_start", "gpu.host_register"})


class BufferLiveness(Liveness):
    """The uses of a base are those of all the values that have this base. To free a buffer is not to use it."""

    def __init__(self, aliases: AliasAnalysis) -> None:
        super().__init__(aliases.function, aliases.order)
        self._aliases = aliases
        self.exposed: dict[Value, None] = {}
        """The bases whose address is kept where no memref shows it: their uses do not say how long they are needed."""
        for op in aliases.order.ops:
            for operand in op.operands:
                if operand in aliases.inputs and not isinstance(op, memref.Dealloc):
                    self._users.setdefault(base := aliases.base(operand), []).append(op)
                    if _exposes(op, operand):
                        self.exposed[base] = None

    def users(self, value: Value) -> Sequence[Op]:
        return self._users.get(value, ())

    def last_user(self, value: Value) -> Op | None:
        """Returns the last op of the function to use anything that may share the allocation of `value`."""
        base = self._last_used.get(value)
        return None if base is None else self._users[base][-1]

    def escapes(self, value: Value) -> bool:
        """Whether anything that may share the allocation of `value` is exposed."""
        return value in self._escaping

    def earliest_derived(self, value: Value) -> Value:
        """Returns the first value that may be derived from `value`, which is itself unless it is loop-carried."""
        return self._earliest[value]

    def latest_derived(self, value: Value) -> Value:
        return self._latest[value]

    @cached_property
    def _escaping(self) -> dict[Value, None]:
        return self._aliases.downstream(self._aliases.upstream(self.exposed))

    @cached_property
    def _last_used(self) -> dict[Value, Value]:
        """Two values may share an allocation if both may be derived from a third: so go upstream, and down again."""
        latest_first = sorted(self._users, key=lambda base: -self.numbering.start[self._users[base][-1]])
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


def own_free(alloc: memref.AllocLike) -> Op | None:
    """The free in the block of the allocation. It always runs, so there can be no other."""
    return next((op for op in alloc.result.users if isinstance(op, memref.Dealloc) and op.parent is alloc.parent), None)


def _exposes(op: Op, operand: Value) -> bool:
    if isinstance(op, memref.ExtractAlignedPointerAsIndex):
        return not all(isinstance(user, arith.CmpI) for user, _ in op.result.uses)
    if isinstance(op, ir.RegionBranch):
        return False
    if isinstance(op, ir.Unregistered) or op.name in _KEEPS_ADDRESS or stored_memref(op) is operand:
        return True
    return any(not isinstance(result.type, _CONTENTS) for result in op.results)  # a tensor, a pointer or a token
