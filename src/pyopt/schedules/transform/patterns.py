"""The sets of patterns that `transform.apply_patterns` can name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pyopt.dialects import transform, vector
from pyopt.ir import Op
from pyopt.lowering.vector.masks import MASK_PATTERNS
from pyopt.lowering.vector.products import ELEMENTWISE_PATTERNS, PRODUCT_PATTERNS
from pyopt.manager import Pass
from pyopt.rewrite import Pattern, Patterns, Rewriter, apply_greedily
from pyopt.schedules.state import PATTERN_SETS, STEPS, State
from pyopt.schedules.transform.passes import named_pass, run_on
from pyopt.transforms.linalg.forms.unit_dims import unit_dim_patterns
from pyopt.transforms.memref.aliases import ALIAS_PATTERNS
from pyopt.transforms.ranges import LOOP_PATTERNS
from pyopt.transforms.tensor.empties import EMPTY_PATTERNS
from pyopt.transforms.tensor.subsets import EXTRACTION_PATTERNS, INSERTION_PATTERNS, TRANSFER_PATTERNS
from pyopt.transforms.vector import shapes
from pyopt.transforms.vector.contracts import CONTRACT_PATTERNS, SINKING_PATTERNS
from pyopt.transforms.vector.transfers import PERMUTATION_PATTERNS, load_store_patterns
from pyopt.transforms.vector.unit_dims import LEADING_ONE_PATTERNS


def _lower_transpose(op: transform.LowerTranspose) -> Patterns:
    by_parts = op.lowering_strategy == "eltwise" and not op.avx2_lowering_strategy
    return shapes.TRANSPOSE_PATTERNS if by_parts else shapes.SHUFFLED_TRANSPOSE_PATTERNS


def _lower_contraction(op: transform.LowerContraction) -> Patterns:
    first = ELEMENTWISE_PATTERNS if op.lowering_strategy == "parallelarith" else Patterns()
    return _lowering(vector.Contract, first + PRODUCT_PATTERNS)


def _lowering(kind: type[Op], patterns: Patterns) -> Patterns:
    """The patterns for one class of op, after that which takes it out of its mask."""

    def unmask(op: vector.Mask, rewriter: Rewriter) -> bool:
        return isinstance(op.masked_op, kind) and any(it.rewrite(op, rewriter) for it in MASK_PATTERNS)

    return Patterns([Pattern("unmask", (vector.Mask,), unmask), *patterns.matching(kind)])


_SETS: dict[type[Op], Callable[[Any], Patterns | Pass]] = {
    transform.Canonicalization: lambda op: named_pass("canonicalize"),
    transform.TilingCanonicalization: lambda op: named_pass("canonicalize"),
    transform.DecomposePad: lambda op: named_pass("convert-tensor-to-linalg"),
    transform.DecomposePacks: lambda op: named_pass("linalg-decompose-packs"),
    transform.UnitDimsByReshapes: lambda op: unit_dim_patterns(by_slices=False),
    transform.UnitDimsBySlices: lambda op: unit_dim_patterns(by_slices=True),
    transform.FoldSubsets: lambda op: TRANSFER_PATTERNS + INSERTION_PATTERNS,
    transform.FoldSubsetsIntoTransfers: lambda op: TRANSFER_PATTERNS,
    transform.FoldEmpty: lambda op: EMPTY_PATTERNS,
    transform.MergeSlices: lambda op: EXTRACTION_PATTERNS + INSERTION_PATTERNS,
    transform.LoopCanonicalization: lambda op: LOOP_PATTERNS,
    transform.FoldMemRefAliases: lambda op: ALIAS_PATTERNS,
    transform.LowerContraction: _lower_contraction,
    transform.LowerOuterProduct: lambda op: _lowering(vector.OuterProduct, PRODUCT_PATTERNS),
    transform.LowerMaskedTransfers: lambda op: _lowering(vector.Transfer, Patterns()),
    transform.LowerMultiReduction: lambda op: named_pass(
        "lower-vector-multi-reduction", lowering_strategy=op.lowering_strategy.replace("inner", "inner-")
    ),
    transform.LowerTranspose: _lower_transpose,
    transform.LowerShapeCast: lambda op: shapes.SHAPE_CAST_PATTERNS,
    transform.LowerBroadcast: lambda op: shapes.BROADCAST_PATTERNS,
    transform.LowerMasks: lambda op: shapes.MASK_PATTERNS,
    transform.LowerTransfer: lambda op: load_store_patterns(op.max_transfer_rank),
    transform.TransferPermutations: lambda op: PERMUTATION_PATTERNS,
    transform.TransferToSCF: lambda op: named_pass("convert-vector-to-scf", full_unroll=op.full_unroll),
    transform.ReductionToContract: lambda op: CONTRACT_PATTERNS + SINKING_PATTERNS,
    transform.CastAwayLeadingOnes: lambda op: LEADING_ONE_PATTERNS,
}
for _key, _make in _SETS.items():
    PATTERN_SETS.add(_key, _make)


@STEPS.register(transform.ApplyPatterns)
def _apply_patterns(op: transform.ApplyPatterns, state: State) -> None:
    """The patterns apply together, before and after the sets that are passes."""
    patterns, passes = Patterns(), []
    for each in (each for block in op.patterns for each in block):
        if (make := PATTERN_SETS.get(type(each))) is None:
            raise each.error("names no patterns: it has no entry in PATTERN_SETS")
        if isinstance(made := make(each), Pass):
            passes.append(made)
        else:
            patterns += made
    if op.apply_cse:
        passes.append(named_pass("cse"))
    for target in state[op.target]:
        apply_greedily(target, patterns, simplify_regions=False)
        if passes:
            run_on(passes, [target])
            apply_greedily(target, patterns, simplify_regions=False)
