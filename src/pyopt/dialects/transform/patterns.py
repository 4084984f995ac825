"""`transform.apply_patterns`, and the ops that name its sets of patterns."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.transform.handles import InPlace
from pyopt.ir import Body, Flag, Op, Property, kinds
from pyopt.ir.traits import NoTerminator, has_parent


class _Strategy(kinds.IntegerEnum):
    """It may be written in quotes."""

    def __init__(self, cases: str) -> None:
        super().__init__(cases, ir.I32)
        self.rule += " | STRING"


class ApplyPatterns(InPlace, name="transform.apply_patterns", traits=[NoTerminator]):
    apply_cse = Flag()
    patterns = Body(may_be_empty=True)
    format = "`to` $target $patterns attr-dict `:` type($target)"


class PatternSet(Op, traits=[has_parent("transform.apply_patterns")]):
    """Names some patterns. `pyopt.schedules.PATTERN_SETS` gives them, or a pass."""

    format = "attr-dict"


# fmt: off
class UnitDimsByReshapes(PatternSet, name="transform.apply_patterns.linalg.fold_unit_extent_dims_via_reshapes"): ...
class UnitDimsBySlices(PatternSet, name="transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices"): ...
class FoldSubsets(PatternSet, name="transform.apply_patterns.tensor.fold_tensor_subset_ops"): ...
class FoldSubsetsIntoTransfers(
    PatternSet, name="transform.apply_patterns.tensor.fold_tensor_subset_ops_into_vector_transfers"
): ...
class FoldEmpty(PatternSet, name="transform.apply_patterns.tensor.fold_tensor_empty"): ...
class MergeSlices(PatternSet, name="transform.apply_patterns.tensor.merge_consecutive_insert_extract_slice"): ...
class LoopCanonicalization(PatternSet, name="transform.apply_patterns.scf.for_loop_canonicalization"): ...
class LowerOuterProduct(PatternSet, name="transform.apply_patterns.vector.lower_outerproduct"): ...
class LowerShapeCast(PatternSet, name="transform.apply_patterns.vector.lower_shape_cast"): ...
class LowerMasks(PatternSet, name="transform.apply_patterns.vector.lower_masks"): ...
class LowerBroadcast(PatternSet, name="transform.apply_patterns.vector.lower_broadcast"): ...
class TransferPermutations(PatternSet, name="transform.apply_patterns.vector.transfer_permutation_patterns"): ...
class ReductionToContract(PatternSet, name="transform.apply_patterns.vector.reduction_to_contract"): ...
class CastAwayLeadingOnes(PatternSet, name="transform.apply_patterns.vector.cast_away_vector_leading_one_dim"): ...
class Canonicalization(PatternSet, name="transform.apply_patterns.canonicalization"): ...
class TilingCanonicalization(PatternSet, name="transform.apply_patterns.linalg.tiling_canonicalization"): ...
class DecomposePad(PatternSet, name="transform.apply_patterns.linalg.decompose_pad"): ...
class DecomposePacks(PatternSet, name="transform.apply_patterns.linalg.decompose_pack_unpack"): ...
class FoldMemRefAliases(PatternSet, name="transform.apply_patterns.memref.fold_memref_alias_ops"): ...
class LowerMaskedTransfers(PatternSet, name="transform.apply_patterns.vector.lower_masked_transfers"): ...
# fmt: on


class LowerMultiReduction(PatternSet, name="transform.apply_patterns.vector.lower_multi_reduction"):
    lowering_strategy = Property(_Strategy("innerparallel innerreduction"), default="innerparallel")
    format = "(`lowering_strategy` `=` $lowering_strategy^)? attr-dict"


class TransferToSCF(PatternSet, name="transform.apply_patterns.vector.transfer_to_scf"):
    max_transfer_rank = Property(kinds.Integer(ir.I64, "that is 1", lambda rank: rank == 1), default=1)
    full_unroll = Property(kinds.Boolean(), default=False)
    format = "oilist(`max_transfer_rank` `=` $max_transfer_rank | `full_unroll` `=` $full_unroll) attr-dict"


class LowerContraction(PatternSet, name="transform.apply_patterns.vector.lower_contraction"):
    """It gives outer products, but `parallelarith` gives elementwise arithmetic for a sum of one term."""

    lowering_strategy = Property(_Strategy("dot llvmintr outerproduct parallelarith"), default="outerproduct")
    format = "(`lowering_strategy` `=` $lowering_strategy^)? attr-dict"


class LowerTranspose(PatternSet, name="transform.apply_patterns.vector.lower_transpose"):
    """Every strategy but the first gives one shuffle, from which LLVM chooses instructions."""

    lowering_strategy = Property(_Strategy("eltwise llvmintr shuffle_1d shuffle_16x16"), default="eltwise")
    avx2_lowering_strategy = Property(kinds.Boolean(), default=False)
    format = """oilist(`lowering_strategy` `=` $lowering_strategy
        | `avx2_lowering_strategy` `=` $avx2_lowering_strategy) attr-dict"""


class LowerTransfer(PatternSet, name="transform.apply_patterns.vector.lower_transfer"):
    max_transfer_rank = Property(kinds.Integer(), default=1)
    format = "(`max_transfer_rank` `=` $max_transfer_rank^)? attr-dict"
