import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, find, given, settings
from hypothesis import strategies as st

import pyopt
from pyopt.bufferize import Model
from pyopt.checking import MismatchError, check_levels, fuzz
from pyopt.testing import tensor_programs
from tests.checking.test_each import READ_ON_EACH_TRIP

SEEDED = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@settings(SEEDED, max_examples=50)
@given(tensor_programs(), st.integers(0, 99))
def test_every_level_agrees_and_frees_its_buffers(text, seed):
    check_levels(pyopt.parse(text), seed=seed, trials=1)


def test_programs_shrink():
    found = []

    def has_two_slices(text):
        if wanted := text.count("tensor.extract_slice") > 1:
            found.append(text)
        return wanted

    assert len(find(tensor_programs(size=3), has_two_slices, settings=SEEDED)) < len(found[0])


def test_a_difference_at_a_level_is_traced_to_its_pass(monkeypatch):
    monkeypatch.setattr(Model, "repeats", lambda self, op: False)
    with pytest.raises(MismatchError, match="the pass 'one-shot-bufferize' changed"):
        check_levels(pyopt.parse(READ_ON_EACH_TRIP))


def test_a_level_that_leaks_is_found(monkeypatch):
    monkeypatch.setattr("pyopt.passes.OwnershipBasedBufferDeallocation.run", lambda self, op: None)
    with pytest.raises(MismatchError, match="leak"):
        check_levels(pyopt.parse(READ_ON_EACH_TRIP))


@pytest.mark.parametrize(
    ("flags", "status", "summary"),
    [
        ("--programs 2 --size 3", 0, "2 agreed, 0 skipped, 0 failed"),
        ("--programs 3 --jobs 2 --pipeline cse", 0, "3 agreed, 0 skipped, 0 failed"),
        ("--programs 2 --pipeline planted-obscure", 3, "0 agreed, 2 skipped, 0 failed"),
        ("--pipeline nonsense", 2, "Error: there is no pass 'nonsense'"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_runner_counts(flags, status, summary):
    done = CliRunner().invoke(fuzz.command, flags)
    assert (done.exit_code, done.output.splitlines()[-1]) == (status, summary)


def test_the_runner_saves_failures_made_small(tmp_path):
    done = CliRunner().invoke(
        fuzz.command, ["--programs=8", "--pipeline=cse,planted-subtract", f"--failures={tmp_path}"]
    )
    assert (done.exit_code, "failed: the pass 'planted-subtract'" in done.output) == (1, True)
    folder = min(tmp_path.iterdir())
    original, shrunk = ((folder / name).read_text() for name in ("original.mlir", "shrunk.mlir"))
    assert shrunk.count("\n") < min(20, original.count("\n"))
    assert "arith.addi" in shrunk
    assert (folder / "command.sh").exists()
