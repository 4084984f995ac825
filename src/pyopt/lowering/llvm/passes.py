"""The passes that lower to the LLVM dialect."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar, cast

from pyopt import ir, lazy
from pyopt.dialects import func, llvm
from pyopt.ir import Op
from pyopt.ir.traits import SymbolScope
from pyopt.lowering.llvm.driver import lower_to_llvm
from pyopt.lowering.llvm.functions.c_interface import EMIT_C_INTERFACE
from pyopt.lowering.llvm.types import LLVMTypeConverter
from pyopt.lowering.loops.passes import ConvertVectorToSCF
from pyopt.manager import Pass, option
from pyopt.rewrite import Pattern, reconcile_casts


class _ConvertDialect(Pass):
    """Casts join the lowered ops to the rest. An op that cannot be lowered, such as one on tensors, stays."""

    dialect: ClassVar[str]
    index_bitwidth: int = option(default=0, help="The width of index, which must be the target's; 0 for that.")

    def run(self, op: ir.Op) -> None:
        bits = LLVMTypeConverter.for_target_of(op).index.width
        if self.index_bitwidth not in (0, bits):
            problem = f"an index has {bits} bits, so index-bitwidth cannot be {self.index_bitwidth}"
            raise ir.Error(f"{self.name}: {problem}; --record-target chooses another target")
        _lower(self, op, [self.dialect], patterns=self._patterns())

    def _patterns(self) -> Iterable[Pattern]:
        return ()


def _lower(
    step: Pass, op: ir.Op, dialects: list[str] | None, full: bool = False, patterns: Iterable[Pattern] = ()
) -> None:
    if SymbolScope not in op.traits and (dialects is None or {"func", "memref"} & set(dialects)):
        raise op.error(f"is not a module, so '{step.name}' cannot run on it: that pass lowers symbols with their uses")
    lower_to_llvm(op, dialects, patterns=patterns, full=full)


class ConvertArithToLLVM(_ConvertDialect, name="convert-arith-to-llvm"):
    """Lower arith ops on scalars and vectors to the LLVM dialect."""

    dialect = "arith"


class ConvertMathToLLVM(_ConvertDialect, name="convert-math-to-llvm"):
    """Lower math ops to LLVM's intrinsics, and those that have none to calls of the C library."""

    dialect = "math"


class ConvertIndexToLLVM(_ConvertDialect, name="convert-index-to-llvm"):
    """Lower index ops to integer arithmetic in the LLVM dialect."""

    dialect = "index"


class ConvertUBToLLVM(_ConvertDialect, name="convert-ub-to-llvm"):
    """Lower ub ops to the LLVM dialect."""

    dialect = "ub"


class ConvertCFToLLVM(_ConvertDialect, name="convert-cf-to-llvm"):
    """Lower branches and assertions to the LLVM dialect."""

    dialect = "cf"


class ConvertFuncToLLVM(_ConvertDialect, name="convert-func-to-llvm"):
    """Lower functions and calls to the LLVM dialect, in MLIR's calling convention."""

    dialect = "func"
    use_bare_ptr_memref_call_conv: bool = option(default=False, help="Give every function the attribute llvm.bareptr.")

    def run(self, op: ir.Op) -> None:
        if self.use_bare_ptr_memref_call_conv:
            for function in op.walk(func.Func):
                if any(isinstance(type, ir.MEMREF_TYPES) for type in function.signature.results) and _has_slack(op):
                    problem = "cannot return a bare pointer, which could not be freed"
                    raise function.error(f"{problem}; give finalize-memref-to-llvm the option use-aligned-alloc")
                function.attributes["llvm.bareptr"] = ir.UNIT
        super().run(op)


def _has_slack(root: ir.Op) -> bool:
    """Whether lowered code aligns a buffer within a larger block."""
    blocks = (call.results[0] for call in root.walk(llvm.Call) if str(call.target) == "@malloc")
    return any(isinstance(user, llvm.PtrToInt) for block in blocks for user in block.users)


class FinalizeMemRefToLLVM(_ConvertDialect, name="finalize-memref-to-llvm"):
    """Lower memref ops, views included, to descriptors and address arithmetic in the LLVM dialect."""

    dialect = "memref"
    use_aligned_alloc: bool = option(default=False, help="Allocate by aligned_alloc, and not by malloc.")

    def _patterns(self) -> Iterable[Pattern]:
        with lazy.importing():
            from pyopt.lowering.llvm.memref import storage  # as the driver does, only when needed

        return storage.ALIGNED_ALLOC if self.use_aligned_alloc else ()


class ConvertToLLVM(Pass, name="convert-to-llvm"):
    """Lower every dialect that has patterns for it to the LLVM dialect, in one conversion."""

    filter_dialects: tuple[str, ...] = option(default=(), help="Lower only these dialects.")
    full: bool = option(default=False, help="Remove the conversion casts too, and fail at any op that remains.")

    def run(self, op: ir.Op) -> None:
        _lower(self, op, list(self.filter_dialects) or None, self.full)


class LLVMRequestCWrappers(Pass, name="llvm-request-c-wrappers"):
    """Mark each function with llvm.emit_c_interface, so that lowering gives it an _mlir_ciface_ counterpart."""

    def run(self, op: ir.Op) -> None:
        for function in op.walk(func.Func):
            function.attributes[EMIT_C_INTERFACE] = ir.UNIT


class ReconcileUnrealizedCasts(Pass, name="reconcile-unrealized-casts"):
    """Remove the conversion casts that undo one another, and those that are unused."""

    def run(self, op: ir.Op) -> None:
        reconcile_casts(op)


class ConvertVectorToLLVM(Pass, name="convert-vector-to-llvm"):
    """Lower vector ops to the LLVM dialect and `arith`. Transfers that remain go as in convert-vector-to-scf."""

    reassociate_fp_reductions: bool = option(default=False, help="Let LLVM regroup the terms of a reduction.")

    def run(self, op: Op) -> None:
        if self.reassociate_fp_reductions:
            for reduction in op.walk():
                if reduction.name == "vector.reduction" and isinstance(reduction.results[0].type, ir.FloatType):
                    cast("Any", reduction).fastmath |= {"reassoc"}
        ConvertVectorToSCF(full_unroll=True).run(op)
        lower_to_llvm(op, ["vector"])
