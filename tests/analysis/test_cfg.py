"""The shortcuts among blocks, against a plain search and the all-pairs analysis."""

from itertools import product
from random import Random

import pytest

import pyopt
from pyopt.analysis.cfg import CFG
from pyopt.bufferize.one_shot import driver
from pyopt.bufferize.one_shot.analysis import decisions
from pyopt.dialects import func
from pyopt.ir import DominatorTree
from tests.bufferize.one_shot.reference import AllPairsAnalysis
from tests.bufferize.programs import bufferized

T = "tensor<4xf32>"
HEADER = f"func.func @f(%t: {T}, %x: f32, %i: index, %c: i1) {{\ncf.br ^b0\n"


def random_jumps(random, count):
    """A terminator for each block. Some graphs have unreachable blocks, and loops with several entries."""

    def target(block, reach):
        return f"^b{min(count - 1, max(0, block + random.choice(reach)))}"

    near, far = [1, 1, 1, 2], [-5, -3, -2, -1, 0, 2, 3]
    return [
        random.choice([f"cf.br {target(block, near)}", f"cf.cond_br %c, {target(block, near)}, {target(block, far)}"])
        for block in range(count - 1)
    ] + ["return"]


def function_text(bodies):
    return HEADER + "".join(f"^b{number}:\n{body}\n" for number, body in enumerate(bodies)) + "}"


def region_of(bodies):
    return next(pyopt.parse(function_text(bodies)).walk(func.Func)).body


def search(source, barrier):
    found, pending = set(), [source]
    while pending:
        new = set(pending.pop().successors) - found - {barrier}
        found |= new
        pending += new
    return found


@pytest.mark.parametrize("seed", range(60))
def test_paths_are_those_that_a_search_finds(seed):
    branches = CFG(region_of(random_jumps(Random(seed), 9)))
    blocks = branches.blocks
    for barrier in (None, *blocks):
        reached = {block: search(block, barrier) for block in blocks}
        for a, b in product(blocks, repeat=2):
            assert branches.reaches(a, b, barrier) == (b in reached[a])
            assert branches.share_cycle(a, b, barrier) == (b in reached[a] and a in reached[b])
            if b in reached[a] and a is not barrier and blocks.index(a) >= blocks.index(b):
                assert blocks.index(branches.last_source(b, barrier)) >= blocks.index(a)


def random_function(seed):
    """Each block reads and updates tensors from the blocks that dominate it."""
    random = Random(seed)
    jumps = random_jumps(random, 10)
    region = region_of(jumps)
    tree, blocks = DominatorTree(region), list(region)[1:]
    bodies = []
    for number, block in enumerate(blocks):
        visible = [at for at in range(number) if tree.is_reachable(block) and tree.dominates(blocks[at], block)]
        read, written = (random.choice(["%t", *(f"%v{at}" for at in visible)][-3:]) for _ in range(2))
        ops = [f"tensor.extract {read}[%i] : {T}", f"%v{number} = tensor.insert %x into {written}[%i] : {T}"]
        bodies.append("\n".join([*random.sample(ops, 2), jumps[number]]))
    return function_text(bodies)


@pytest.mark.parametrize("seed", range(60))
def test_decisions_are_those_of_the_all_pairs_analysis(seed, monkeypatch):
    text, options = random_function(seed), "test-analysis-only" + " precise-analysis" * (seed % 2)
    fast = str(bufferized(text, options))
    monkeypatch.setattr(driver, "Analysis", AllPairsAnalysis)
    assert fast == str(bufferized(text, options))


def test_a_long_cycle_of_blocks_needs_few_pairs(monkeypatch):
    count, pairs = 100, []
    exact_rule = decisions.clobbered_definition
    monkeypatch.setattr(decisions, "clobbered_definition", lambda *pair: pairs.append(pair) or exact_rule(*pair))
    bodies = [f"%v0 = tensor.splat %x : {T}\ncf.br ^b1"]
    bodies += [f"%v{at} = tensor.insert %x into %v{at - 1}[%i] : {T}\ncf.br ^b{at + 1}" for at in range(1, count)]
    module = bufferized(function_text([*bodies, f"cf.cond_br %c, ^b0, ^b{count + 1}", "return"]), "test-analysis-only")
    assert '"false"' not in str(module)
    assert len(pairs) < 3 * count
