"""Who calls whom, for the passes that look across calls or change what a function returns."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.flow import functions_in
from pyopt.dialects import func
from pyopt.ir import CallLike, FunctionLike, Op, SymbolTables, Type
from pyopt.ir.graph.symbols import symbol_references
from pyopt.ir.traits import SymbolScope


class Calls:
    """The calls within `root`, as they are now."""

    def __init__(self, root: Op) -> None:
        self.callees: dict[CallLike, FunctionLike] = {}
        self._callers: dict[Op, list[CallLike]] = {}
        self._root = root
        self._symbols = SymbolTables()
        self._otherwise_used: dict[Op, Op] | None = None
        self._indirect: dict[tuple[Type, ...], list[CallLike]] = {}
        for call in root.walk(CallLike):
            if not call.target:
                self._indirect.setdefault(tuple(value.type for value in call.call_arguments), []).append(call)
            elif isinstance(callee := self._symbols.lookup(call, call.target), FunctionLike):
                self.callees[call] = callee
                self._callers.setdefault(callee, []).append(call)

    def to(self, function: Op) -> Sequence[CallLike]:
        return self._callers.get(function, ())

    def possibly_to(self, function: FunctionLike) -> Sequence[CallLike]:
        """The direct calls, and the indirect ones of the right type if the function's address is taken."""
        indirect = self._indirect.get(function.signature.inputs, ())
        is_taken = indirect and not self.can_change_signature(function)
        return [*self.to(function), *indirect] if is_taken else self.to(function)

    def callees_first(self) -> list[FunctionLike]:
        """The functions that have a body, each after those that it calls, as far as recursion allows."""
        called: dict[FunctionLike | None, list[FunctionLike]] = {function: [] for function in functions_in(self._root)}
        roots = [function for function in called if function]
        for call, callee in self.callees.items():
            if callee in called:
                called.get(call.enclosing(FunctionLike), []).append(callee)
        order: list[FunctionLike] = []
        pending = [(function, False) for function in reversed(roots)]
        while pending:
            function, is_ready = pending.pop()
            if is_ready:
                order.append(function)
            elif function in called:
                pending += [(function, True), *((callee, False) for callee in called.pop(function))]
        return order

    def can_change_signature(self, function: FunctionLike) -> bool:
        """Whether the calls to `function` are all that has to change with it, callers outside the module apart."""
        if self._otherwise_used is None:
            self._otherwise_used = {
                symbol: op
                for op in self._root.walk()
                if (op.properties or op.attributes) and not isinstance(op, func.Call)
                for reference in symbol_references(op)
                if (symbol := self._symbols.lookup(op, reference))
            }
        sees_all = SymbolScope in self._root.traits
        return sees_all and isinstance(function, func.Func) and function not in self._otherwise_used
