"""Keeps the types of public functions through the passes that change them."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import func
from pyopt.manager import Pass


class RecordSignatures(Pass, name="record-signatures"):
    """Give each public function its type as the attribute pyopt.signature, unless it has one or cannot change."""

    def run(self, op: ir.Op) -> None:
        for function in op.walk(func.Func):
            is_public = function.visibility == "public" and not function.is_external
            if is_public and not _survives_lowering(function.signature):
                function.attributes.setdefault(func.SIGNATURE, function.signature)


def _survives_lowering(signature: ir.FunctionType) -> bool:
    plain = (ir.I1, ir.I8, ir.I16, ir.I32, ir.I64, ir.F16, ir.BF16, ir.F32, ir.F64)
    return len(signature.results) < 2 and all(type in plain for type in signature.inputs + signature.results)
