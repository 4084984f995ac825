"""Replaces calls by the bodies of the functions that they call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyopt.analysis import CallGraph, get_analysis
from pyopt.dialects import cf, func, scf
from pyopt.ir import Op, Region, clone_region
from pyopt.ir.registry import dialect_of
from pyopt.ir.traits import AffineScope, Loop, StackAllocation
from pyopt.manager import Pass, PassManager, option
from pyopt.rewrite import Rewriter
from pyopt.transforms.canonicalize import Canonicalize
from pyopt.transforms.symbol_dce import erase_dead_symbols


class Inline(Pass, name="inline"):
    """Replace calls by the bodies of their callees, and erase the private functions that this leaves unused."""

    default_pipeline: str = option(default="canonicalize", help="What to run around inlining")
    op_pipelines: tuple[str, ...] = option(default=(), help="In its place: for functions, as in func.func(cse)")
    max_iterations: int = option(default=4, help="The most rounds, each of which may make more calls direct")
    inlining_threshold: int = option(
        default=-1, help="The most ops of a callee, in percent of its caller's; -1 for any"
    )

    def run(self, op: Op) -> None:
        self._simplify(op)  # which makes indirect calls direct
        for _ in range(self.max_iterations):
            had_indirect_calls = any(op.walk(func.CallIndirect))
            if not (inlined := inline_calls(op, self._is_small)):
                return
            self.statistics["inlined"] += len(inlined)
            erase_dead_symbols(op, set(inlined))
            self._simplify(op)
            if not had_indirect_calls:
                return

    def _simplify(self, op: Op) -> None:
        if self.op_pipelines or self.default_pipeline not in ("", "canonicalize"):
            PassManager.parse(",".join(self.op_pipelines) or f"func.func({self.default_pipeline})").run(op)
        elif self.default_pipeline:
            Canonicalize().run(op)

    def _is_small(self, callee: Op, caller: Op) -> bool:
        if self.inlining_threshold < 0:
            return True
        own, theirs = (sum(1 for _ in each.walk()) for each in (callee, caller))
        return 100 * own <= self.inlining_threshold * theirs


def inline_calls(root: Op, is_worthwhile: Callable[[Op, Op], bool] = lambda callee, caller: True) -> list[Op]:
    """Inline all that can be, callees first, but no function that calls itself. Returns the callee of each call.

    The calls in a private function with one use are deferred until its body is in its caller. Otherwise each function
    of a chain would get a copy of all those below it.
    """
    graph = get_analysis(CallGraph, root)
    functions = [function for function in graph.bottom_up() if isinstance(function, func.Func)]
    inlinable = set(functions) - graph.cycle_heads()
    deferred = {function for function in inlinable if _has_one_use(function, graph)}
    inlined: list[Op] = []
    for function in (function for function in functions if function not in deferred):
        pending = list(graph.calls_in(function).items())
        while pending:
            call, callee = pending.pop()  # the last first, so that splitting a block moves each op only once
            copies: dict[Op, Any] = {}
            if (
                callee in inlinable
                and isinstance(callee, func.Func)
                and _can_inline(call, callee)
                and is_worthwhile(callee, function)
            ):
                body = clone_region(callee.body)
                copies.update(zip(callee.body.walk(), body.walk(), strict=True))
                _inline(call, callee, body)
                inlined.append(callee)
            if callee in deferred:
                pending += ((copies.get(inner, inner), target) for inner, target in graph.calls_in(callee).items())
    return inlined


def _has_one_use(function: func.Func, graph: CallGraph) -> bool:
    is_called_once = len(graph.calls_to(function)) == 1 and bool(graph.callers(function))
    return function.visibility == "private" and is_called_once and not graph.is_address_taken(function)


def _can_inline(call: Op, callee: func.Func) -> bool:
    if not isinstance(call, func.Call) or call.no_inline or callee.no_inline:
        return False
    holder = call.block.region.op
    if not _is_straight(callee) and not isinstance(holder, func.Func | scf.ExecuteRegion):
        return False
    # The callee's return frees its stack. Inlined, each iteration of a loop would take more.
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


def _inline(call: Op, callee: func.Func, body: Region) -> None:
    rewriter = Rewriter(call.block, call, call.location)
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
