"""Has a private function take the buffers that it would allocate from its callers, whose loops can then rotate them.

The allocation moves to just before each call, and a buffer that the function would free is freed just after it:

    func.func private @f(%x) {                      func.func private @f(%x, %y) {
      %y = memref.alloc()                             ...
      ...                                             return
      return %y                                     }
    }                                               %y = memref.alloc()
    %y = call @f(%x)                                call @f(%x, %y)
"""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.call_graph import CallGraph
from pyopt.dialects import func, memref
from pyopt.ir import Builder, CallLike, Value
from pyopt.memory.buffers.free_lists import FreeLists, hand_on
from pyopt.memory.buffers.size_classes import SizeClass, SizeClasses, cast
from pyopt.rewrite.signatures import append_arguments, append_result_types, drop_results, replace_call

_MOST_HOISTED = 32
"""Each caller passes them on, so a chain of calls would otherwise grow with the square of its length."""


class CallerHoisting:
    """Changes the functions of a module, which it must be shown bottom-up."""

    def __init__(self, calls: CallGraph) -> None:
        self.returned: dict[Value, SizeClass] = {}
        """The size classes of the results of calls, in the terms of the callees."""
        self._calls = calls

    def note_results(self, function: func.Func, classes: SizeClasses) -> None:
        for slot, values in enumerate(zip(*(op.operands for op in function.returns()), strict=True)):
            size_class, *others = dict.fromkeys(map(classes.state, values))
            if size_class and not others and _is_known_outside(size_class, function):
                self.returned |= {call.results[slot]: size_class for call in self._calls.calls_to(function)}

    def hoist_from(self, function: func.Func, lists: FreeLists) -> None:
        """Change the function if it then allocates nothing, and has no more buffers at once than before."""
        if not self._can_change(function):
            return
        block = function.body.entry
        needs = {size_class: balance.need for size_class, balance in lists.balances([block]).items()}
        total = sum(needs.values())
        if not 0 < total <= _MOST_HOISTED or not all(_is_known_outside(each, function) for each in needs):
            return
        is_served = all(lists.can_serve(alloc, block) for alloc in function.walk(memref.Alloc))
        if is_served and lists.most_at_once(block) == total:
            self._change(function, needs, lists)

    def _can_change(self, function: func.Func) -> bool:
        has_one_exit = function.body.has_one_block and isinstance(function.body.entry.terminator, func.Return)
        is_recursive = function in self._calls.callers(function)
        is_private = function.visibility == "private" and self._calls.can_change_signature(function)
        return is_private and has_one_exit and not is_recursive

    def _change(self, function: func.Func, needs: dict[SizeClass, int], lists: FreeLists) -> None:
        """Take the buffers as arguments, and return those that end unused, unless the caller can name them."""
        block, taken = function.body.entry, [size_class for size_class, need in needs.items() for _ in range(need)]
        arguments = append_arguments(function, [size_class.type for size_class in taken], [{} for _ in taken])
        unused, left = iter(arguments), list[SizeClass]()
        for size_class, need in needs.items():
            free = lists.serve(block, size_class, [next(unused) for _ in range(need)])
            hand_on(block, size_class, free)
            left += (size_class for _ in free)
        append_result_types(function, [size_class.type for size_class in left])
        positions = {argument: index for index, argument in enumerate(arguments)}
        known = {slot: positions[value] for slot, value in enumerate(block.terminator.operands) if value in positions}
        drop_results(function, known)
        function.attributes.pop(func.SIGNATURE, None)  # it no longer says how the function is called
        for call in self._calls.calls_to(function):
            self._change_call(call, taken, left, known)

    def _change_call(
        self, call: CallLike, taken: Sequence[SizeClass], left: Sequence[SizeClass], known: dict[int, int]
    ) -> None:
        """Allocate before a call and free after it. `known` maps each dropped result to the taken buffer that it is."""
        with Builder.before(call):
            buffers = [cast(size_class.at(call).allocate(), size_class.type) for size_class in taken]
        for size_class in left:
            result = call.add_result(size_class.type)
            Builder.after(call).insert(memref.Dealloc(result))
            self.returned[result] = size_class
        kept = [self.returned.get(result) for result in call.results if result.index not in known]
        new = replace_call(call, {slot: buffers[index] for slot, index in known.items()}, buffers)
        self.returned |= {result: each for result, each in zip(new.results, kept, strict=True) if each}


def _is_known_outside(size_class: SizeClass, function: func.Func) -> bool:
    return all(size.op is None and size.block is function.body.entry for size in size_class.dependencies)
