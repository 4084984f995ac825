"""Running what upstream makes of a program."""

from pyopt.interpreter import execute
from pyopt.runtime.calling import entry_function
from tests.support import mlir_opt, parse

LOWERING = [
    "--convert-linalg-to-loops", "--lower-vector-multi-reduction", "--convert-vector-to-scf",
    "--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf", "--convert-vector-to-llvm",
    "--convert-to-llvm", "--reconcile-unrealized-casts",
]  # fmt: skip


def run_lowered(text, *arguments):
    """The outcome at the level of the LLVM dialect."""
    return execute(parse(mlir_opt(text, *LOWERING)), arguments, signature=entry_function(parse(text)).signature)
