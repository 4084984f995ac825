"""The aliases of all functions, and what follows from the calls between them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from pyopt.bufferize.placement.aliases import Aliases, stored_memref
from pyopt.bufferize.placement.calls import Calls
from pyopt.bufferize.placement.flow import closure, memrefs
from pyopt.dialects import memref
from pyopt.ir import CallLike, Effect, FunctionLike, Op, Value
from pyopt.ir.registry import per_class


class Program:
    """A call is taken to return new buffers if the body of its callee shows that, or if `calls_return_fresh`."""

    def __init__(self, root: Op, *, calls_return_fresh: bool = False) -> None:
        self.calls = Calls(root)
        self.functions: dict[FunctionLike, Aliases] = {}
        """Those that have a body, callees first."""
        self._fresh: dict[FunctionLike, bool] = {}
        for function in self.calls.callees_first():
            self.functions[function] = Aliases(function, lambda call: calls_return_fresh or self._returns_fresh(call))
        self._inputs = {value: inputs for each in self.functions.values() for value, inputs in each.inputs.items()}

        freed, stored = [], []
        for op in (op for aliases in self.functions.values() for op in aliases.order.ops):
            if (value := stored_memref(op)) is not None:
                stored.append(value)
            elif _can_free(type(op)) and not isinstance(op, memref.Realloc):
                freed += memrefs(value for effect, value in op.effects() if effect is Effect.FREE and value)
        self.freed = closure(freed, self._sources)
        """The memrefs that the program may free, be it after resizing them or in a function that it passes them to."""
        self.stored = closure(stored, self._sources)
        """Likewise, those that it may put into memory, where their uses cannot be followed."""

    @cached_property
    def resized(self) -> dict[Value, None]:
        """Those that may reach a `memref.realloc`."""
        ops = (value.op for aliases in self.functions.values() for value in aliases.fresh)
        return closure((op.source for op in ops if isinstance(op, memref.Realloc)), self._sources)

    def _sources(self, value: Value) -> Iterator[Value]:
        yield from self._inputs.get(value, ())
        if isinstance(value.op, memref.Realloc):
            yield value.op.source
        elif value.op is None and value.block.previous is None:
            yield from (call.call_arguments[value.index] for call in self.calls.to(value.block.region.op))

    def _returns_fresh(self, call: CallLike) -> bool:
        callee = self.calls.callees.get(call)
        if callee is None or callee not in self.functions:
            return False
        if callee not in self._fresh:
            aliases = self.functions[callee]
            self._fresh[callee] = all(_are_fresh(aliases, memrefs(op.operands)) for op in aliases.returns)
        return self._fresh[callee]


def _are_fresh(aliases: Aliases, values: list[Value]) -> bool:
    """Whether each has an allocation that the function made, and no two can have the same."""
    seen: dict[Value, None] = {}
    for value in values:
        sources = aliases.upstream([value])
        if any(source in seen or not (source in aliases.merges or source in aliases.fresh) for source in sources):
            return False
        seen |= sources
    return True


@per_class
def _can_free(kind: type[Op]) -> bool:
    """Spares most ops the listing of their effects."""
    return kind.effects is not Op.effects or any(Effect.FREE in field.effects for field in kind.schema.with_effects)
