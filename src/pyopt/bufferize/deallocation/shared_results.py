"""Finds the memref results that a copy cannot stand for, because a caller relies on what they alias.

That takes a write after the call, and a second name for the buffer that is still in use:

    %row = call @first_row(%m)
    memref.store %x, %row[%i]
    memref.load %m[%c0, %i]

A result that only carries an argument on, as most that were tensors do, has no second name. Memrefs are compared by
alias class, so the answer errs towards reporting a result.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pyopt.analysis.alias import AliasAnalysis, is_argument
from pyopt.analysis.flow import memrefs
from pyopt.analysis.module_aliases import ModuleAliases
from pyopt.dialects import memref
from pyopt.ir import CallLike, Effect, FunctionLike, Op, SymbolTables, Value
from pyopt.ir.traits import Loop


def shared_results(program: ModuleAliases) -> dict[FunctionLike, set[int]]:
    """Find the positions of the shared results of each function that has any."""
    callees: dict[Op | None, list[FunctionLike]] = defaultdict(list)
    for function in program.functions:
        for call in program.calls.possible_calls_to(function):
            callees[call].append(function)
    found: dict[FunctionLike, set[int]] = defaultdict(set)
    observed = [value for aliases in program.functions.values() for value in _observed(aliases, program)]
    for value in program.in_callees(observed):
        for function in callees.get(value.op, ()):
            if value.index not in program.summary_of(function).fresh:
                found[function].add(value.index)
    return found


def _observed(aliases: AliasAnalysis, program: ModuleAliases) -> Iterator[Value]:
    """Yields the results of calls that the function could tell from copies."""
    returned = dict.fromkeys(v for v in aliases.leaves if isinstance(v.op, CallLike) and v not in aliases.fresh)
    if not returned:
        return
    end, symbols = aliases.order.end, SymbolTables()
    last_write: dict[Value, int] = defaultdict(int)
    for value in aliases.inputs:
        writes = (end[user] for user, index in value.uses if Effect.WRITE in program.effects(user, index))
        last_write[aliases.alias_class(value)] = max([last_write[aliases.alias_class(value)], *writes])
    last_use: dict[Value, int] = defaultdict(int)  # of the memrefs that are defined so far
    for value in aliases.inputs:
        alias_class = aliases.alias_class(value)
        if value.op and value in returned:
            after = _first_position_after(value.op, aliases)
            is_global = any(_is_variable(origin, symbols) for origin in program.in_callees([value]))
            if is_global or min(last_write[alias_class], last_use[alias_class]) >= after:
                yield from memrefs(value.op.results)
        users = [aliases.function] if is_argument(value) or _is_variable(value, symbols) else value.users
        last_use[alias_class] = max(
            [last_use[alias_class], *(end[op] for op in users if not isinstance(op, memref.Dealloc))]
        )


def _first_position_after(call: Op, aliases: AliasAnalysis) -> int:
    """Returns the position of the first op that may run after the call, perhaps in a later iteration of a loop."""
    first, op = aliases.order.end[call] + 1, call
    while op is not aliases.function:
        region = op.block.region
        op = region.op
        if Loop in op.traits or not region.has_one_block:
            first = aliases.order.start[op]
    return first


def _is_variable(value: Value, symbols: SymbolTables) -> bool:
    """Whether the value is a global that may be written."""
    symbol = symbols.lookup(value.op, value.op.global_name) if isinstance(value.op, memref.GetGlobal) else None
    return isinstance(symbol, memref.Global) and not symbol.constant
