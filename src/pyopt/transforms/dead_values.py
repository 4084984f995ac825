"""Removes the values that nothing needs, through loops, branches and the calls of private functions."""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis import CallGraph
from pyopt.dialects import func, ub
from pyopt.ir import Builder, Op
from pyopt.manager import Pass
from pyopt.rewrite import Pattern, Patterns, apply_greedily
from pyopt.rewrite.signatures import drop_arguments, drop_results, replace_call
from pyopt.transforms.canonical.common.carried import drop_unused_values

_PATTERNS = Patterns([Pattern("drop_unused_values", (ir.RegionBranch,), drop_unused_values)])


class RemoveDeadValues(Pass, name="remove-dead-values"):
    """Erase dead ops, and the loop-carried values, arguments and results that only dead ops use."""

    def run(self, op: Op) -> None:
        """What a caller ignores flows down the call graph, and what a callee ignores flows up."""
        while True:
            apply_greedily(op, _PATTERNS, fold=False)
            order = [each for each in CallGraph(op).bottom_up() if isinstance(each, func.Func)]
            changes = sum(_sweep(op, functions) for functions in (order[::-1], order))
            if not changes:
                return


def _sweep(root: Op, functions: list[func.Func]) -> bool:
    graph, changed = CallGraph(root), False
    for function in functions:
        apply_greedily(function, _PATTERNS, fold=False)
        calls = [call for each in graph.calls_to(function) if (call := ir.follow(each)) is not None]
        if function.visibility == "private" and graph.can_change_signature(function):
            changed |= _drop_arguments(function, calls) | _drop_results(function, calls)
    return changed


def _drop_arguments(function: func.Func, calls: list[Op]) -> bool:
    unused = {argument.index for argument in function.body.entry.arguments if not argument.uses}
    if unused:
        drop_arguments(function, unused)
        for call in calls:
            call.set_operands(value for at, value in enumerate(call.operands) if at not in unused)
            call.properties.pop("arg_attrs", None)
    return bool(unused)


def _drop_results(function: func.Func, calls: list[Op]) -> bool:
    unused = [at for at in range(len(function.signature.results)) if not any(call.results[at].uses for call in calls)]
    if not unused:
        return False
    drop_results(function, unused)
    for call in calls:
        assert isinstance(call, ir.CallLike)
        stand_ins = {at: Builder.before(call).emit(ub.Poison(result=call.results[at].type)) for at in unused}
        replace_call(call, stand_ins)
    return True
