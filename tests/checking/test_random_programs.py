import re
from random import Random

import numpy as np
import pytest
from hypothesis import HealthCheck, find, given, settings
from hypothesis import strategies as st

import pyopt
from pyopt.bufferize import Model
from pyopt.checking import MismatchError, Options, check_levels
from pyopt.checking.behaviour import Behaviour
from pyopt.checking.programs import random_network
from pyopt.testing import tensor_programs
from tests.checking.test_each import READ_ON_EACH_TRIP

SEEDED = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@settings(SEEDED, max_examples=30)
@given(tensor_programs(), st.integers(0, 99))
def test_every_level_agrees_and_frees_its_buffers(text, seed):
    check_levels(pyopt.parse(text), seed=seed, trials=1)


@pytest.mark.parametrize("seed", range(8))
def test_networks_agree_at_every_level_and_as_cpu_code(seed):
    module = pyopt.parse(random_network(Random(seed).randrange, 4))
    if seed % 2:
        check_levels(module, trials=2)
    else:
        pyopt.check(module, f"cpu-pipeline{{target={['sse', 'avx2', 'avx512', 'neon'][seed // 2]}}}", trials=2)


def test_networks_are_exact_even_in_f16():
    """So no order of summation can raise a false alarm."""
    texts = (random_network(Random(seed).randrange, 8) for seed in range(24))
    for text in (text for text in texts if not re.search("tanh|math.exp|erf|softmax", text)):
        modules = [pyopt.parse(re.sub("f(16|32|64)", type, text)) for type in ("f16", "f64")]
        narrow, wide = (Behaviour.observe(module, Options(trials=1), 0).runs[0].outcome.results for module in modules)
        assert all(map(np.array_equal, narrow, wide))


def test_programs_shrink():
    found = []

    def has_two_slices(text):
        if wanted := text.count("tensor.extract_slice") > 1:
            found.append(text)
        return wanted

    assert len(find(tensor_programs(size=2), has_two_slices, settings=SEEDED)) < len(found[0])


def test_a_difference_at_a_level_is_traced_to_its_pass(monkeypatch):
    monkeypatch.setattr(Model, "repeats", lambda self, op: False)
    with pytest.raises(MismatchError, match="the pass 'one-shot-bufferize' changed"):
        check_levels(pyopt.parse(READ_ON_EACH_TRIP))


def test_a_level_that_leaks_is_found(monkeypatch):
    monkeypatch.setattr("pyopt.passes.OwnershipBasedBufferDeallocation.run", lambda self, op: None)
    with pytest.raises(MismatchError, match="leak"):
        check_levels(pyopt.parse(READ_ON_EACH_TRIP))
