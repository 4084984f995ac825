"""What each op is: its fields, syntax, verifier and effects. A dialect is imported on first need."""

from pyopt.ir import register_dialect

NAMES = (
    "affine", "arith", "bufferization", "builtin", "cf", "chlo", "complex", "func", "gpu", "index", "linalg", "llvm",
    "math", "memref", "ml_program", "nvvm", "rocdl", "scf", "sdy", "stablehlo", "tensor", "tm_tensor", "tosa",
    "transform", "ub", "vector",
)  # fmt: skip

for _name in NAMES:
    register_dialect(_name, f"{__name__}.{_name}")
