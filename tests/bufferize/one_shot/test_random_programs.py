from random import Random

import pytest

from pyopt.bufferize.one_shot import driver
from pyopt.checking.programs import random_program
from tests.bufferize.one_shot.reference import AllPairsAnalysis
from tests.bufferize.programs import assert_same_results, bufferized

VARIANTS = [
    "analysis-heuristic=top-down",
    "analysis-heuristic=bottom-up-from-terminators",
    "function-boundary-type-conversion=identity-layout-map",
    "copy-before-write",
]


@pytest.mark.parametrize("seed", range(40))
def test_the_fast_analysis_decides_as_the_all_pairs_one(seed, monkeypatch):
    text, options = random_program(Random(seed).randrange, 14), f"test-analysis-only analysis-fuzzer-seed={seed % 3}"
    options += " precise-analysis" * (seed % 4 == 3)
    fast = str(bufferized(text, options))
    monkeypatch.setattr(driver, "Analysis", AllPairsAnalysis)
    assert fast == str(bufferized(text, options))


@pytest.mark.parametrize("seed", range(100, 130))
def test_results_are_unchanged_in_any_order_of_analysis(seed):
    text = random_program(Random(seed).randrange, 8)
    for options in ("", "precise-analysis", f"analysis-fuzzer-seed={seed}", VARIANTS[seed % len(VARIANTS)]):
        assert_same_results(text, bufferized(text, options), seeds=(0, 1))
