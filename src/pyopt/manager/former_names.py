"""The names that passes had in older versions of MLIR, which tutorials and scripts still use."""

from __future__ import annotations

_SUCCESSORS = {
    "one-shot-bufferize": """
        arith-bufferize bufferization-bufferize finalizing-bufferize linalg-bufferize scf-bufferize shape-bufferize
        std-bufferize tensor-bufferize tensor-constant-bufferize vector-bufferize""",
    "one-shot-bufferize=bufferize-function-boundaries": """
        comprehensive-module-bufferize func-bufferize linalg-comprehensive-module-bufferize""",
    "buffer-deallocation-pipeline": "buffer-deallocation",
    "convert-gpu-to-nvvm": "lower-gpu-ops-to-nvvm-ops",
    "convert-gpu-to-rocdl": "lower-gpu-ops-to-rocdl-ops",
    "convert-linalg-to-affine-loops": "linalg-lower-to-affine-loops",
    "convert-linalg-to-loops": "convert-linalg-to-llvm linalg-lower-to-loops",
    "convert-scf-to-cf": "convert-loop-to-std convert-scf-to-std lower-to-cfg",
    "convert-to-llvm": "convert-std-to-llvm lower-to-llvm",
    "arith-expand": "std-expand",
    "empty-tensor-to-alloc-tensor": "linalg-init-tensor-to-alloc-tensor",
    "eliminate-empty-tensors": "eliminate-alloc-tensors linalg-eliminate-init-tensors",
    "expand-strided-metadata": "simplify-extract-strided-metadata",
    "finalize-memref-to-llvm": "convert-memref-to-llvm",
    "fold-memref-alias-ops": "fold-memref-subview-ops",
    "linalg-fuse-elementwise-ops": "linalg-fusion-for-tensor-ops",
    "affine-scalrep": "memref-dataflow-opt",
    "affine-simplify-structures": "simplify-affine-structures",
    "scf-for-loop-peeling": "for-loop-peeling",
    "scf-for-loop-canonicalization": "for-loop-canonicalization",
    "scf-parallel-loop-fusion": "parallel-loop-fusion",
    "scf-parallel-loop-tiling": "parallel-loop-tiling",
    "convert-affine-for-to-gpu": "convert-loops-to-gpu",
}
"""For a pass of today, with the options that it needs, the names that it replaces."""


def successor(name: str) -> tuple[str, str] | None:
    """Today's pass for a former name, and its options as text."""
    for today, former in _SUCCESSORS.items():
        if name in former.split():
            today, _, options = today.partition("=")
            return today, options
    return None
