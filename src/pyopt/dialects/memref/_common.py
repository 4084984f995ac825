"""Kinds and checks that several memref ops share."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.memref.layouts import has_identity_layout
from pyopt.ir import Op
from pyopt.ir.constraints import RankedMemRef

DenseMemRef = RankedMemRef.where("with the default layout", has_identity_layout)
DenseRow = DenseMemRef.where("and rank 1", lambda type: type.rank == 1)


def verify_same_space(op: Op, a: ir.ContainerType, b: ir.ContainerType) -> None:
    if len({type.space for type in (a, b) if isinstance(type, ir.MEMREF_TYPES)}) > 1:
        raise op.error(f"needs {a} and {b} to be in the same memory space")
