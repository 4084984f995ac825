"""Finds the ops that are still to be lowered, and the pass that lowers each."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.builtin import Module, UnrealizedConversionCast
from pyopt.ir.registry import dialect_of

_PASSES = {
    "affine": "lower-affine",
    "arith": "convert-arith-to-llvm",
    "bufferization": "convert-bufferization-to-memref",
    "cf": "convert-cf-to-llvm",
    "complex": "convert-complex-to-llvm",
    "func": "convert-func-to-llvm",
    "index": "convert-index-to-llvm",
    "linalg": "convert-linalg-to-loops",
    "math": "convert-math-to-llvm",
    "memref": "finalize-memref-to-llvm",
    "ml_program": "one-shot-bufferize",
    "scf": "convert-scf-to-cf",
    "ub": "convert-ub-to-llvm",
    "vector": "convert-vector-to-llvm",
    "gpu.launch": "gpu-kernel-outlining",
    "memref.alloca_scope": "convert-scf-to-cf",
    "vector.mask": "lower-vector-mask",
    "vector.transfer_read": "convert-vector-to-scf",
    "vector.transfer_write": "convert-vector-to-scf",
}
"""By the name of an op, or else by its dialect."""

FRONT_END_PASSES = {
    "chlo": "stablehlo-legalize-to-linalg",
    "sdy": "stablehlo-legalize-to-linalg",
    "stablehlo": "stablehlo-legalize-to-linalg",
    "tm_tensor": "tm-tensor-to-loops",
    "tosa": "tosa-to-linalg-pipeline",
}


def lowering_pass(op: ir.Op) -> str | None:
    """The flag of the built-in pass that takes `op` a level down; None if there is none."""
    if name := FRONT_END_PASSES.get(dialect_of(op.name)):
        return f"--{name}"
    if isinstance(op, ir.FunctionLike) and has_tensor(op.signature.inputs + op.signature.results):
        return "--one-shot-bufferize=bufferize-function-boundaries"
    if has_tensor(op.operand_types + op.result_types):
        return "--one-shot-bufferize"
    name = _PASSES.get(op.name) or _PASSES.get(dialect_of(op.name))
    return name and f"--{name}"


def run_first(op: ir.Op) -> str:
    """The end of a message about an op that is in the way: the pass that removes it, or nothing."""
    flag = lowering_pass(op)
    return f"; run {flag} first" if flag else ""


def ops_of(dialect: str, root: ir.Op) -> list[ir.Op]:
    """The ops of a dialect within `root`. Finding them does not import the dialect."""
    prefix = f"{dialect}."
    return [op for op in root.walk() if op.name.startswith(prefix)]


def first_leftover(root: ir.Op) -> ir.Op | None:
    """The first op that is not in the LLVM dialect. Casts come last, since they only join such ops to the rest."""
    leftovers = [op for op in root.walk() if dialect_of(op.name) != "llvm" and not isinstance(op, Module)]
    return min(leftovers, key=lambda op: isinstance(op, UnrealizedConversionCast), default=None)


def has_tensor(types: tuple[ir.Type, ...]) -> bool:
    return any(isinstance(type, ir.TENSOR_TYPES) for type in types)
