"""The first use of pyopt, from several threads at once. Each test is a new process, since the tables fill only once."""

import ast
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from threading import Barrier

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
PROGRAMS = ["mlp", "loop_buffers", "insert_conflict", "function_boundaries", "strided_load", "destination_passing"]
PIPELINES = [
    "canonicalize,cse",
    "bufferize-pipeline,convert-linalg-to-affine-loops,canonicalize",
    "lower-to-llvm-pipeline",
    "cpu-pipeline",
    "gpu-pipeline",
]


def use(job):
    import pyopt

    program, pipeline, check = job
    module = pyopt.parse_file(EXAMPLES / f"{program}.mlir")
    if check:
        pyopt.check(module, pipeline, trials=1)
    else:
        pyopt.PassManager.parse(pipeline).run(module)
    return str(module)


def race(seed, threads=6):
    random, barrier = Random(seed), Barrier(threads)
    jobs = [(random.choice(PROGRAMS), random.choice(PIPELINES), random.random() < 0.5) for _ in range(threads // 2)] * 2

    def use_at_once(job):
        barrier.wait()
        return use(job)

    sys.setswitchinterval(random.choice([1e-5, 1e-4, 5e-3]))
    with ThreadPoolExecutor(threads) as pool:
        together = list(pool.map(use_at_once, jobs))
    assert together == [use((program, pipeline, False)) for program, pipeline, _ in jobs]


@pytest.mark.parametrize("seed", range(4))
def test_threads_that_start_together_get_what_one_thread_gets(seed):
    done = subprocess.run([sys.executable, __file__, str(seed)], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_an_import_within_a_function_waits_for_its_turn():
    def unguarded(node, in_function):
        if isinstance(node, ast.With) and "lazy.importing()" in ast.unparse(node.items[0]):
            return
        if in_function and isinstance(node, ast.ImportFrom) and node.module.startswith("pyopt"):
            yield node.module
        for child in ast.iter_child_nodes(node):
            yield from unguarded(child, in_function or isinstance(node, ast.FunctionDef))

    library = [path for path in (EXAMPLES.parent / "src").rglob("*.py") if path.parent.name != "cli"]
    assert [(path, name) for path in library for name in unguarded(ast.parse(path.read_text()), False)] == []


if __name__ == "__main__":
    race(int(sys.argv[1]))
