"""The passes that lower the `vector` dialect."""

from __future__ import annotations

from typing import Literal

from pyopt.ir import Op
from pyopt.manager import Pass, option

__all__ = ["ConvertVectorToLLVM", "ConvertVectorToSCF", "LowerVectorMask", "LowerVectorMultiReduction"]


class LowerVectorMask(Pass, name="lower-vector-mask"):
    """Replace `vector.mask` with masked transfers and with selects."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.vector.masks import lower_masks

        lower_masks(op)


class LowerVectorMultiReduction(Pass, name="lower-vector-multi-reduction"):
    """Turn `vector.multi_reduction` into arithmetic on rows, or into reductions of rows."""

    lowering_strategy: Literal["inner-parallel", "inner-reduction"] = option(
        default="inner-parallel", help="Whether the rows run along a dimension that is kept, or one that is reduced."
    )

    def run(self, op: Op) -> None:
        from pyopt.lowering.vector.reductions import lower_multi_reductions

        lower_multi_reductions(op, inner_parallel=self.lowering_strategy == "inner-parallel")


class ConvertVectorToSCF(Pass, name="convert-vector-to-scf"):
    """Turn transfers on memrefs into loads and stores of rows or elements, with `scf` where bounds or size need it."""

    full_unroll: bool = option(default=False, help="Unroll over the rows of even a large vector.")

    def run(self, op: Op) -> None:
        from pyopt.lowering.vector.transfers import lower_transfers

        lower_transfers(op, full_unroll=self.full_unroll)


class ConvertVectorToLLVM(Pass, name="convert-vector-to-llvm"):
    """Lower vector ops to the LLVM dialect and `arith`. Transfers that remain go as in convert-vector-to-scf."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.llvm import lower_to_llvm
        from pyopt.lowering.vector.transfers import lower_transfers

        lower_transfers(op, full_unroll=True)
        lower_to_llvm(op, ["vector"])
