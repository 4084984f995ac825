"""A reader who searches the source for a class finds one."""

import ast
from collections import defaultdict

from tests.support import ROOT

SOURCE = ROOT / "src/pyopt"
SHARED = {
    "Descriptor": "the interpreter models what the lowering builds",
    "Memory": "the prover models what the interpreter holds",
    "Outcome": "both are released",
    "Statistics": "both are released",
}


def test_no_two_classes_share_a_name():
    homes = defaultdict(set)
    for path in SOURCE.rglob("*.py"):
        if SOURCE / "dialects" not in path.parents:  # an op is named with its dialect, as in `memref.Load`
            for node in ast.parse(path.read_text(encoding="utf-8")).body:
                if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                    homes[node.name].add(path)
    assert {name for name, paths in homes.items() if len(paths) > 1} == SHARED.keys()
