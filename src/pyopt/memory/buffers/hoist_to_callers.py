"""Has a private function take the buffers that it would allocate from its callers."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.call_graph import CallGraph
from pyopt.dialects import func, memref
from pyopt.ir import Builder, CallLike, FunctionLike, Value
from pyopt.memory.buffers.free_lists import Pools, hand_on
from pyopt.memory.buffers.size_classes import Kinds, SizeClass, cast
from pyopt.rewrite.signatures import (
    append_arguments,
    append_result_types,
    drop_results,
    replace_call,
)

_MOST_LENT = 32
"""Each caller passes them on, so a chain of calls would otherwise grow with the square of its length."""


class Lending:
    def __init__(self, calls: CallGraph) -> None:
        self.returned: dict[Value, SizeClass] = {}
        """The kinds of the results of calls, as the callees know them."""
        self._calls = calls

    def note_results(self, function: func.Func, kinds: Kinds) -> None:
        for slot, values in enumerate(zip(*(op.operands for op in function.returns()), strict=True)):
            kind, *others = dict.fromkeys(map(kinds.of, values))
            if kind and not others and _is_known_outside(kind, function):
                self.returned |= {call.results[slot]: kind for call in self._calls.calls_to(function)}

    def lend_to(self, function: func.Func, pools: Pools) -> None:
        """Only if it then allocates nothing, and has no more buffers at once than before."""
        if not self._can_change(function):
            return
        block = function.body.entry
        needs = {kind: balance.need for kind, balance in pools.balances([block]).items()}
        if not 0 < sum(needs.values()) <= _MOST_LENT or not all(_is_known_outside(kind, function) for kind in needs):
            return
        is_served = all(pools.can_serve(alloc, block) for alloc in function.walk(memref.Alloc))
        if is_served and pools.most_at_once(block) == sum(needs.values()):
            self._change(function, needs, pools)

    def _can_change(self, function: func.Func) -> bool:
        has_one_exit = function.body.has_one_block and isinstance(function.body.entry.terminator, func.Return)
        is_recursive = any(call.enclosing(FunctionLike) is function for call in self._calls.calls_to(function))
        is_private = function.visibility == "private" and self._calls.can_change_signature(function)
        return is_private and has_one_exit and not is_recursive

    def _change(self, function: func.Func, needs: dict[SizeClass, int], pools: Pools) -> None:
        """It returns the buffers that it leaves unused, but for those that the caller knows."""
        block, taken = function.body.entry, [kind for kind, need in needs.items() for _ in range(need)]
        arguments = append_arguments(function, [kind.type for kind in taken], [{} for _ in taken])
        unused, left = iter(arguments), list[SizeClass]()
        for kind, need in needs.items():
            pool = pools.serve(block, kind, [next(unused) for _ in range(need)])
            hand_on(block, kind, pool)
            left += [kind] * len(pool)
        append_result_types(function, [kind.type for kind in left])
        lent = {argument: index for index, argument in enumerate(arguments)}
        known = {slot: lent[value] for slot, value in enumerate(block.terminator.operands) if value in lent}
        drop_results(function, known)
        function.attributes.pop(func.SIGNATURE, None)  # it no longer says how the function is called
        for call in self._calls.calls_to(function):
            self._change_call(call, taken, left, known)

    def _change_call(
        self, call: CallLike, taken: Sequence[SizeClass], left: Sequence[SizeClass], known: dict[int, int]
    ) -> None:
        """`known` says which of the buffers that are taken each dropped result is."""
        builder = Builder.before(call)
        buffers = [cast(builder, kind.at(call).allocate(builder), kind.type) for kind in taken]
        for kind in left:
            result = call.add_result(kind.type)
            Builder.after(call).insert(memref.Dealloc(result))
            self.returned[result] = kind
        kept = [self.returned.get(result) for result in call.results if result.index not in known]
        new = replace_call(call, {slot: buffers[index] for slot, index in known.items()}, buffers)
        self.returned |= {result: kind for result, kind in zip(new.results, kept, strict=True) if kind}


def _is_known_outside(kind: SizeClass, function: func.Func) -> bool:
    return all(size.op is None and size.block is function.body.entry for size in kind.dependencies)
