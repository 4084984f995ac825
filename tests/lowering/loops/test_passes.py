import subprocess
import sys

SCRIPT = """
import sys, pyopt
module = pyopt.parse("func.func @main() { return }")
pyopt.PassManager.parse("convert-linalg-to-loops,lower-affine,convert-vector-to-scf,convert-scf-to-cf").run(module)
print([name for name in ("affine", "linalg", "vector") if f"pyopt.dialects.{name}" in sys.modules])
"""


def test_a_pass_with_nothing_to_lower_does_not_import_its_dialect():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "[]\n"
