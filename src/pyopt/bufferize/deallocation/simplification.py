"""Splits each `bufferization.dealloc` into parts that cannot alias, and settles what is known without running."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis import get_analysis
from pyopt.analysis.alias import AliasAnalysis, AliasResult
from pyopt.analysis.module_aliases import ModuleAliases
from pyopt.bufferize.deallocation.conditions import Condition, as_flag, condition_of, either
from pyopt.dialects import bufferization
from pyopt.ir import Builder, Op, Value
from pyopt.manager import Pass
from pyopt.rewrite.emit.arithmetic import insert


class BufferDeallocationSimplification(Pass, name="buffer-deallocation-simplification"):
    """Split each bufferization.dealloc into parts that cannot alias, so that fewer addresses are compared."""

    def run(self, op: Op) -> None:
        for aliases in get_analysis(ModuleAliases, op).functions.values():
            for dealloc in aliases.function.walk(bufferization.Dealloc):
                with Builder.before(dealloc):
                    _simplify(dealloc, aliases)


def _simplify(op: bufferization.Dealloc, aliases: AliasAnalysis) -> None:
    conditions: dict[Value, list[Condition]] = {}
    for buffer, condition in zip(op.memrefs, map(condition_of, op.conditions), strict=True):
        if condition is not False:
            conditions.setdefault(aliases.base(buffer), []).append(condition)
    owners: dict[Value, list[Value]] = {}
    for base in conditions:
        owners.setdefault(aliases.alias_class(base), []).append(base)
    shares: dict[Value, list[Condition]] = {aliases.base(value): [] for value in op.retained}
    retained: dict[Value, list[Value]] = {}
    for base in shares:
        retained.setdefault(aliases.alias_class(base), []).append(base)

    def may_alias(a: Value, b: Value) -> bool:
        return aliases.alias(a, b) is not AliasResult.NO_ALIAS

    for alias_class, members in owners.items():
        entangled = {a: None for a in members if any(a is not b and may_alias(a, b) for b in members)}
        for group in filter(None, [[*entangled], *([base] for base in members if base not in entangled)]):
            kept = [value for value in retained.get(alias_class, ()) if any(may_alias(value, b) for b in group)]
            owned = [either(conditions[base]) for base in group]
            results: Sequence[Condition] = owned
            if len(group) > 1 or kept != group:  # a buffer that is itself retained is never freed
                results = insert(bufferization.Dealloc(group, list(map(as_flag, owned)), kept)).results
            for value, result in zip(kept, results, strict=True):
                shares[value].append(result)
    op.replace_with([as_flag(either(shares[aliases.base(value)])) for value in op.retained])
