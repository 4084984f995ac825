"""Finds the ops that a partial conversion must leave, because an op that stays is valid only with them.

    linalg.matmul ... {                     affine.for %i = 0 to 8 {
      %p = arith.mulf %a, %b  // pinned       %n = arith.addi %m, %m  // pinned: as a cast of llvm.add, %n is no symbol
      ...                                     affine.for %j = 0 to %n {

The pass that lowers the linalg or affine op sets them free.
"""

from __future__ import annotations

from pyopt import ir, lazy
from pyopt.ir.registry import dialect_of
from pyopt.ir.traits import ImpliedRegions
from pyopt.ir.verifier import sharing_memo


def pinned_ops(root: ir.Op) -> set[ir.Op]:
    """The payloads of named linalg ops, and the ops that compute the dimensions and symbols of affine ops."""
    pinned: set[ir.Op] = set()
    affine_ops = []
    for op in root.walk():
        if ImpliedRegions in op.traits:
            pinned.update(nested for region in op.regions for nested in region.walk())
        elif dialect_of(op.name) == "affine":
            affine_ops.append(op)
    if affine_ops:
        with lazy.importing():
            from pyopt.dialects.affine.validity import supporting_ops

        with sharing_memo():
            pinned.update(supporting_ops(affine_ops))
    return pinned
