"""The call graph: which functions call which, and the order in which an interprocedural pass visits them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from pyopt.analysis.graphs import depth_first, strongly_connected_components
from pyopt.analysis.symbol_uses import referenced_symbols
from pyopt.dialects import func
from pyopt.ir import CallLike, FunctionLike, Op, SymbolTables, Type
from pyopt.ir.traits import SymbolScope


class CallGraph:
    """The direct calls within `root`. An indirect call has no edge: see `possible_calls_to`."""

    def __init__(self, root: Op) -> None:
        self._root = root
        self._symbols = SymbolTables()
        self._callee: dict[Op | None, FunctionLike] = {}
        self._calls_in: dict[FunctionLike, list[CallLike]] = {}
        self._calls_to: dict[Op, list[CallLike]] = {}
        self._indirect: dict[tuple[Type, ...], list[CallLike]] = {}
        for op in root.walk():
            if isinstance(op, FunctionLike):
                self._calls_in[op] = []
            elif isinstance(op, CallLike):
                self._add(op)

    def _add(self, call: CallLike) -> None:
        if not call.target:
            self._indirect.setdefault(tuple(value.type for value in call.call_arguments), []).append(call)
        elif isinstance(callee := self._symbols.lookup(call, call.target), FunctionLike):
            self._callee[call] = callee
            self._calls_to.setdefault(callee, []).append(call)
            if (caller := call.enclosing(FunctionLike)) in self._calls_in:
                self._calls_in[caller].append(call)

    def callee(self, op: Op | None) -> FunctionLike | None:
        """The function that `op` calls, if it is a direct call."""
        return self._callee.get(op)

    def calls_in(self, function: FunctionLike) -> dict[CallLike, FunctionLike]:
        """The direct calls that a function makes, each with its callee."""
        return {call: self._callee[call] for call in self._calls_in.get(function, ())}

    def calls_to(self, function: Op) -> Sequence[CallLike]:
        """The direct calls of a function."""
        return self._calls_to.get(function, ())

    def possible_calls_to(self, function: FunctionLike) -> Sequence[CallLike]:
        """The direct calls, and the indirect calls of the right type unless those are known to go elsewhere."""
        indirect = self._indirect.get(function.signature.inputs)
        if indirect and not self.can_change_signature(function):
            return [*self.calls_to(function), *indirect]
        return self.calls_to(function)

    def callees(self, function: FunctionLike) -> list[FunctionLike]:
        return list(dict.fromkeys(self.calls_in(function).values()))

    def callers(self, function: FunctionLike) -> list[FunctionLike]:
        found = (call.enclosing(FunctionLike) for call in self.calls_to(function))
        return list(dict.fromkeys(filter(None, found)))

    def bottom_up(self) -> list[FunctionLike]:
        """The functions that have a body, each after its callees as far as recursion allows."""
        return depth_first(self._edges).post_order

    def sccs(self) -> list[list[FunctionLike]]:
        """The strongly connected components, bottom-up. The functions of one are mutually recursive."""
        return strongly_connected_components(self._edges)

    def cycle_heads(self) -> set[FunctionLike]:
        """Some functions, among which is one of every recursion."""
        return depth_first(self._edges).cycle_heads

    def is_address_taken(self, function: Op) -> bool:
        """Whether anything but a direct call refers to the function."""
        return function in self._address_taken

    def can_change_signature(self, function: FunctionLike) -> bool:
        """Whether the `func.call`s of a `func.func` are all that must change with it, other modules apart."""
        sees_all_uses = SymbolScope in self._root.traits
        is_plain = isinstance(function, func.Func) and all(isinstance(op, func.Call) for op in self.calls_to(function))
        return sees_all_uses and is_plain and not self.is_address_taken(function)

    @cached_property
    def _edges(self) -> dict[FunctionLike, list[FunctionLike]]:
        return {function: self.callees(function) for function in self._calls_in if not function.is_external}

    @cached_property
    def _address_taken(self) -> set[Op]:
        taken: set[Op] = set()
        for op in self._root.walk():
            if op.properties or op.attributes:
                named = list(referenced_symbols(op, self._symbols))
                if isinstance(op, CallLike) and op.target and (callee := self._symbols.lookup(op, op.target)):
                    named.remove(callee)
                taken.update(named)
        return taken
