"""The analysis that the passes on tensors share."""

from random import Random

import pytest

from pyopt.analysis import get_analysis
from pyopt.checking.programs import random_program
from pyopt.ir.graph.analysis_cache import caching_analyses
from pyopt.memory.tensors.uses import ModuleUses, Uses
from pyopt.passes import ReuseDeadInputs
from tests.memory.costs import T, new, product
from tests.support import transformed

REUSING = f"""func.func @main(%a: {T}) -> {T} {{
  {product("p", "%a", "%a")}
  {new("r", "add", "%a", "%p")}
  return %r : {T}
}}"""


def described(functions):
    """All that is known of each tensor, with ops in place of positions."""
    for uses in functions:
        ops, ends = ({at[op]: op for op in uses.function.walk() if op in at} for at in (uses.start, uses.end))
        for contents in (uses.contents(value) for op in uses.ops() for value in op.operands + op.results):
            writes = [ops[position] for position in contents.writes]
            yield contents.uses, writes, ends.get(contents.last_use), contents.escapes, contents.is_temporary


@pytest.mark.parametrize("text", [REUSING, *(random_program(Random(seed).randrange) for seed in range(10))], ids=len)
def test_what_reuse_preserves_is_true(text):
    module = transformed(text, "rematerialize-destinations")
    with caching_analyses():
        before, step = get_analysis(ModuleUses, module), ReuseDeadInputs()
        step.run(module)
        after = get_analysis(ModuleUses, module)
    assert list(described(after)) == list(described(ModuleUses(module)))
    assert text is not REUSING or (after is before and step.statistics["reused"] == 1)


def test_passes_with_nothing_to_do_do_not_ask_for_it(monkeypatch):
    built, build = [], Uses.__init__
    monkeypatch.setattr(Uses, "__init__", lambda *arguments: built.append(build(*arguments)))
    transformed(REUSING, "nest-concats,recycle-loop-buffers,split-at-peak,assemble-in-place")
    assert not built
    transformed(REUSING, "fold-rearrangements,fuse-for-memory")
    assert len(built) == 1
