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
from pyopt.rewrite import Patterns, apply_greedily
from pyopt.rewrite.emit import insert


class BufferDeallocationSimplification(Pass, name="buffer-deallocation-simplification"):
    """Split each bufferization.dealloc into parts that cannot alias, so that fewer addresses are compared."""

    def run(self, op: Op) -> None:
        for aliases in get_analysis(ModuleAliases, op).functions.values():
            for dealloc in aliases.function.walk(bufferization.Dealloc):
                with Builder.before(dealloc):
                    _simplify(dealloc, aliases)
        apply_greedily(op, Patterns(), simplify_regions=False)


def _simplify(op: bufferization.Dealloc, aliases: AliasAnalysis) -> None:
    """A buffer is known by its base, and named as the op first names it."""
    conditions: dict[Value, list[Condition]] = {}
    freed_as = {aliases.base(value): value for value in reversed(op.memrefs)}
    retained_as = {aliases.base(value): value for value in reversed(op.retained)}
    for buffer, condition in zip(op.memrefs, map(condition_of, op.conditions), strict=True):
        if condition is not False:
            conditions.setdefault(aliases.base(buffer), []).append(condition)
    shares: dict[Value, list[Condition]] = {aliases.base(value): [] for value in op.retained}
    retained: dict[Value, list[Value]] = {}
    for base in shares:
        retained.setdefault(aliases.alias_class(base), []).append(base)

    def may_alias(a: Value, b: Value) -> bool:
        return aliases.alias(a, b) is not AliasResult.NO_ALIAS

    def heirs(group: Sequence[Value]) -> list[Value]:
        return [it for it in retained.get(aliases.alias_class(group[0]), ()) if any(may_alias(it, b) for b in group)]

    def surely_owns(base: Value) -> bool:
        return True in conditions.get(base, ())

    owners: dict[Value, list[Value]] = {}
    for base in conditions:
        # A buffer that is itself retained is never freed. It matters only to the others that may be it.
        if base not in shares or not all(each is base or surely_owns(each) for each in heirs([base])):
            owners.setdefault(aliases.alias_class(base), []).append(base)
    dealt = {base for members in owners.values() for base in members}
    for members in owners.values():
        entangled = {a: None for a in members if any(a is not b and may_alias(a, b) for b in members)}
        for group in filter(None, [[*entangled], *([base] for base in members if base not in entangled)]):
            kept, flags = heirs(group), [as_flag(either(conditions[base])) for base in group]
            part = bufferization.Dealloc([freed_as[base] for base in group], flags, [retained_as[it] for it in kept])
            for value, result in zip(kept, insert(part).results, strict=True):
                shares[value].append(result)
    for base in (base for base in conditions if base not in dealt):
        shares[base] += reversed(conditions[base])
    op.replace_with([as_flag(either(shares[aliases.base(value)])) for value in op.retained])
