"""Messages that name the likely cause when text is not MLIR that pyopt reads."""

from __future__ import annotations

from pyopt.ir import all_op_classes, find_op_class
from pyopt.ir.diagnostics import did_you_mean
from pyopt.ir.registry import dialect_of, load_dialect


def unknown_op_message(name: str, generic: bool) -> str:
    if find_op_class(name) is not None:
        return f"'{name}' has only the generic form"
    keep = "--allow-unregistered-dialect"
    advice = keep if generic else f"generic form (mlir-opt --mlir-print-op-generic) and {keep}"
    if "." in name and not load_dialect(dialect_of(name)):
        return f"pyopt does not know the dialect of '{name}'; it can carry such ops through, given {advice}"
    suggestion = did_you_mean(name, [op_class.name for op_class in all_op_classes()])
    return f"pyopt does not know the op '{name}'{suggestion or f'; it can carry such ops through, given {advice}'}"
