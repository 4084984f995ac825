"""The lowerings above the LLVM dialect: to structured ops, to loops, and to branches."""

from __future__ import annotations

from functools import partial

from pyopt.ir import Op
from pyopt.manager import Pass, option

__all__ = [
    "ArithExpand",
    "ConvertElementwiseToLinalg",
    "ConvertLinalgToAffineLoops",
    "ConvertLinalgToLoops",
    "ConvertLinalgToParallelLoops",
    "ConvertSCFToCF",
    "ExpandPluginOps",
    "ExpandStridedMetadata",
    "GenerateRuntimeVerification",
    "LowerAffine",
    "MemRefExpand",
    "SCFForallToFor",
    "SCFForallToParallel",
]


class ConvertElementwiseToLinalg(Pass, name="convert-elementwise-to-linalg"):
    """Turn elementwise ops on ranked tensors into `linalg.generic`."""

    reuse_operands: bool = option(
        default=True, help="Take the first operand of the result's type as destination, and not an empty tensor."
    )

    def run(self, op: Op) -> None:
        from pyopt.lowering.elementwise import convert_elementwise_to_linalg

        convert_elementwise_to_linalg(op, reuse_operands=self.reuse_operands)


class ExpandPluginOps(Pass, name="expand-plugin-ops"):
    """Turn a plugin's ops on memrefs and scalars into built-in ones, by the patterns that it put in `EXPANSIONS`."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.expansions import expand_ops

        expand_ops(op)


class ConvertLinalgToLoops(Pass, name="convert-linalg-to-loops"):
    """Turn linalg ops on memrefs into nests of `scf.for`."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.loops.linalg_to_loops import convert_linalg_to_loops

        convert_linalg_to_loops(op, "scf")


class ConvertLinalgToAffineLoops(Pass, name="convert-linalg-to-affine-loops"):
    """Turn linalg ops on memrefs into nests of `affine.for`, or of `scf.for` where a size is no affine symbol."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.loops.linalg_to_loops import convert_linalg_to_loops

        convert_linalg_to_loops(op, "affine")


class ConvertLinalgToParallelLoops(Pass, name="convert-linalg-to-parallel-loops"):
    """Turn linalg ops on memrefs into `scf.parallel`, with `scf.for` for reductions."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.loops.linalg_to_loops import convert_linalg_to_loops

        convert_linalg_to_loops(op, "parallel")


class LowerAffine(Pass, name="lower-affine"):
    """Turn affine ops into those of scf, arith, memref and vector."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.loops.affine import lower_affine

        lower_affine(op)


class ExpandStridedMetadata(Pass, name="expand-strided-metadata"):
    """Turn subviews and reshapes of memrefs into index arithmetic and `memref.reinterpret_cast`."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.strided_metadata import expand_strided_metadata

        expand_strided_metadata(op)


class MemRefExpand(Pass, name="memref-expand"):
    """Turn each `memref.reshape` whose result has a rank into loads of its sizes and a `memref.reinterpret_cast`."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.strided_metadata import expand_reshapes

        expand_reshapes(op)


class ArithExpand(Pass, name="arith-expand"):
    """Turn rounded divisions, minima and maxima into simpler arith ops."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.arith_expand import expand_arith

        expand_arith(op)


class SCFForallToFor(Pass, name="scf-forall-to-for"):
    """Turn each `scf.forall` into a nest of `scf.for`."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.loops.parallel import forall_to_for

        forall_to_for(op)


class SCFForallToParallel(Pass, name="scf-forall-to-parallel"):
    """Turn each bufferized `scf.forall` into `scf.parallel`."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.loops.parallel import forall_to_parallel

        forall_to_parallel(op)


class ConvertSCFToCF(Pass, name="convert-scf-to-cf"):
    """Turn structured control flow into blocks and branches."""

    def run(self, op: Op) -> None:
        from pyopt.lowering.loops.scf_to_cf import convert_scf_to_cf

        convert_scf_to_cf(op)


class GenerateRuntimeVerification(Pass, name="generate-runtime-verification"):
    """Assert that shapes agree, indices are in bounds and divisors are not zero, wherever that cannot be proved."""

    verbose_level: int = option(default=1, help="With 0, a message has only the place of the op.")

    def run(self, op: Op) -> None:
        from pyopt.lowering.runtime_checks import generate_runtime_verification, plain_assertion

        generate_runtime_verification(op, partial(plain_assertion, verbose=self.verbose_level > 0))
