"""The command at the top of each example shows what the example says that it does."""

import re

import pytest

from tests.docs.shell import run_command
from tests.support import EXAMPLES, ROOT

# For each file, a pattern that its commands print, and one that they do not.
POINTS = {
    "custom_allocator.py": (r"llvm.call @chip_alloc", "@malloc"),
    "custom_dialect.mlir": (r"toy.running_sum %arg0 into %subview", "tensor.insert_slice|memref.alloc|memref.copy"),
    "custom_dialect.py": (r"llvm.fadd", "toy.running_sum"),
    "demo.py": (r"All levels agree", "tensor.empty"),
    "destination_passing.mlir": (r"linalg.add .* outs\(%subview", "memref.alloc|memref.copy"),
    "exported_classifier.mlir": (r"result0: tensor<\?x5xf32> =\n\[\[0\.\d", "nan"),
    "fold_and_fuse.py": (r"arith.constant 17 (?s:.*) math.fma", r"= arith.mul"),
    "function_boundaries.mlir": (
        r"memref.copy (?s:.*) call @set_first\(%arg0",
        r"a destination|(?s:memref.copy.*memref.copy)",
    ),
    "gpu_matmul.mlir": (r"\.shared(?s:.*)mma\.sync\.aligned\.m16n8k16", "fma.rn"),
    "insert_conflict.mlir": (r"\[conflict\](?s:.*)memref.copy", r"\[requested\]"),
    "insert_in_place.mlir": (r"memref.store %arg1, %arg0", "memref.alloc|memref.copy"),
    "loop_buffers.mlir": (r"allocations: 2\n", "leak"),
    "mlp.mlir": (r"the arena of @main takes 64 bytes", "warning"),
    "scheduled_matmul.mlir": (r"into vector<6x16xf32>(?s:.*)into vector<2x16xf32>", r"linalg\.|warning"),
    "strided_load.mlir": (r"(%\w+) = mul nsw i64 %v7, 4\n.* = add nsw i64 \1, %v8", "extractvalue"),
    "transform_schedule.mlir": (
        r"scf.for .* -> \(vector<6x16xf32>\)(?s:.*)arith.maximumf",
        r"= linalg\.|warning",
    ),
    "use_after_free.mlir": (r"error: use after free", "result0"),
}


@pytest.mark.parametrize("name", POINTS)
def test_example(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    wanted, unwanted = POINTS[name]
    commands = re.findall(r"^(?://)? *((?:pyopt[-\w]*|python) examples/.*)", (EXAMPLES / name).read_text(), re.M)
    assert commands
    for command in commands:
        status, shown = run_command(command)
        assert status == ("error" in wanted), shown
        assert re.search(wanted, shown), shown
        assert not re.search(unwanted, shown), shown


def test_every_example_is_tested_and_listed():
    names = {path.name for path in EXAMPLES.iterdir() if path.suffix in (".mlir", ".py")}
    needs_torch = {"generate_text.py", "minilm_to_c.py"}  # run by tests/frontends, and by the benchmark `exporting`
    assert names == set(POINTS) | needs_torch == set(re.findall(r"\]\((.*?)\)", (EXAMPLES / "README.md").read_text()))
