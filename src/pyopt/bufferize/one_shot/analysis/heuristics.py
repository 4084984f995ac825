"""The order in which operands are decided. Any order is correct; earlier operands are likelier to stay in place."""

from __future__ import annotations

from pyopt.bufferize.one_shot.analysis.facts import Facts
from pyopt.bufferize.one_shot.interface import tensors, value_at
from pyopt.ir import Op
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.ir.traits import Terminator


def decision_order(facts: Facts) -> list[Op]:
    options, ops = facts.context.options, facts.tensor_ops
    if options.analysis_heuristic == "fuzzer" or options.analysis_fuzzer_seed:
        from random import Random  # few runs need it

        return Random(options.analysis_fuzzer_seed).sample(ops, len(ops))
    if options.analysis_heuristic == "top-down":
        return ops
    if options.analysis_heuristic == "bottom-up-from-terminators":
        return list(dict.fromkeys([*_chains_from_terminators(facts), *reversed(ops)]))
    return ops[::-1]


def _chains_from_terminators(facts: Facts) -> dict[Op, None]:
    """Returns the ops that build what a region yields, so that a loop's own chain is served before any other."""
    chains: dict[Op, None] = {}
    for terminator in facts.tensor_ops:
        if Terminator not in terminator.traits or terminator.successors:
            continue
        chains[terminator] = None
        pending = list(tensors(terminator.operands))
        while pending:
            value = pending.pop()
            if value.op is not None and value.op not in chains:
                chains[value.op] = None
                if ancestor_in(terminator.block.region, value.op):
                    pending += map(value_at, facts.sources.get(value, ()))
    return chains
