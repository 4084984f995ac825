"""The example runs in a process of its own, since it registers a dialect."""

import os
import subprocess
import sys

from tests.support import EXAMPLES

PLUGIN = EXAMPLES / "custom_dialect.py"


def check_each(plugin, scratch):
    command = [sys.executable, "-c", "from pyopt.cli.opt import main; main()", EXAMPLES / "custom_dialect.mlir"]
    command += ["--load", plugin, "--check-each", "--mlir-print-ir-after=one-shot-bufferize"]
    command += ["--lower-to-llvm-pipeline"]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TMPDIR": str(scratch)})


def test_it_bufferizes_in_place_and_lowers(tmp_path):
    done = check_each(PLUGIN, tmp_path)
    assert done.returncode == 0, done.stderr
    assert "toy.running_sum %arg0 into %subview" in done.stderr
    assert "memref.alloc" not in done.stderr
    assert "llvm.fadd" in done.stdout
    assert len(PLUGIN.read_text().splitlines()) < 100


def test_a_slip_in_its_lowering_is_found(tmp_path):
    (wrong := tmp_path / "wrong.py").write_text(PLUGIN.read_text().replace("arith.AddF", "arith.SubF"))
    done = check_each(wrong, tmp_path)
    assert done.returncode == 1
    assert "the pass 'expand-plugin-ops' changed the behaviour: result 0 at [4]" in done.stderr
    assert f"--load={wrong}" in done.stderr
