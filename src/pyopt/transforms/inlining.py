"""Replaces calls by the bodies of the functions that they call."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.dialects import cf, func, scf
from pyopt.ir import Op, SymbolTables, clone_region
from pyopt.ir.registry import dialect_of
from pyopt.ir.traits import AffineScope, Loop, StackAllocation
from pyopt.rewrite import Rewriter


def inline_calls(root: Op) -> list[func.Func]:
    """Inline all that can be, callees first, but no function that calls itself. Returns the callee of each call."""
    symbols = SymbolTables()
    calls = {function: _calls_in(function, symbols) for function in root.walk(func.Func)}
    order, recursive = _callees_first(calls)
    inlined: list[func.Func] = []
    for function in order:
        for call, callee in reversed(calls[function]):  # so that splitting a block moves each op only once
            if callee in calls and callee not in recursive and _can_inline(call, callee):
                _inline(call, callee)
                inlined.append(callee)
    return inlined


def _calls_in(function: func.Func, symbols: SymbolTables) -> list[tuple[func.Call, func.Func]]:
    calls = (call for call in function.walk(func.Call) if call.enclosing(func.Func) is function)
    return [(call, callee) for call in calls if isinstance(callee := symbols.lookup(call, call.callee), func.Func)]


def _callees_first(calls: dict[func.Func, list[tuple[func.Call, func.Func]]]) -> tuple[list[func.Func], set[func.Func]]:
    """A depth-first order, and at least one function of each cycle."""
    finished: dict[func.Func, None] = {}
    recursive: set[func.Func] = set()
    for start in calls:
        path: dict[func.Func, Iterator[tuple[func.Call, func.Func]]] = {start: iter(calls[start])}
        while path:
            function = next(reversed(path))
            _, callee = next(path[function], (None, None))
            if callee is None:
                finished[path.popitem()[0]] = None
            elif callee in path:
                recursive.add(callee)
            elif callee in calls and callee not in finished:
                path[callee] = iter(calls[callee])
    return list(finished), recursive


def _can_inline(call: func.Call, callee: func.Func) -> bool:
    if callee.is_external or callee.no_inline or call.no_inline:
        return False
    holder = call.block.region.op
    if not _is_straight(callee) and not isinstance(holder, func.Func | scf.ExecuteRegion):
        return False
    # The callee's return frees its stack. Inlined, each trip of a loop would take more.
    if _may_repeat(call) and any(StackAllocation in op.traits for op in callee.body.walk()):
        return False
    # What is a symbol at the top of the callee need not be one within a loop of the caller.
    return AffineScope in holder.traits or not any(dialect_of(op.name) == "affine" for op in callee.body.walk())


def _may_repeat(op: Op) -> bool:
    """Whether one run of its function may come to the op twice. No branch leads back to an entry block."""
    holder = op.block.region.op
    if op.block.previous is not None or Loop in holder.traits:
        return True
    return not isinstance(holder, func.Func) and _may_repeat(holder)


def _is_straight(callee: func.Func) -> bool:
    return callee.body.has_one_block and isinstance(callee.body.entry.last, func.Return)


def _inline(call: func.Call, callee: func.Func) -> None:
    body, rewriter = clone_region(callee.body), Rewriter(call.block, call, call.location)
    if _is_straight(callee):
        rewriter.replace(call, rewriter.inline_body(body.entry, call.operands))
        return
    head, entry, arguments = call.block, body.entry, call.operands
    tail = head.split_before(call.next)
    call.replace_with([tail.add_argument(type, call.location) for type in call.result_types])
    for block in body:
        if isinstance(exit := block.terminator, func.Return):
            Rewriter(block, exit, exit.location).replace(exit, cf.Br(tail, exit.operands))
    head.region.take_blocks(body, tail)
    rewriter.at(head).inline_block(entry, arguments)
    entry.erase()
