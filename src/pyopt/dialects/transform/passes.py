"""The transforms that run a pass or a set of patterns on a part of the payload."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.transform.handles import FUNCTIONAL, InPlace, Ops, Params, Transform
from pyopt.ir import Body, Flag, Op, Operand, OptionalOperand, OptionalProperty, Property, Result, kinds
from pyopt.ir.traits import NoTerminator, has_parent


class _Applying(InPlace):
    format = "`to` $target attr-dict `:` type($target)"


class ApplyCSE(_Applying, name="transform.apply_cse"): ...


class ApplyDCE(_Applying, name="transform.apply_dce"): ...


class ApplyLICM(_Applying, name="transform.apply_licm"): ...


class EliminateEmptyTensors(InPlace, name="transform.bufferization.eliminate_empty_tensors"): ...


class BufferLoopHoisting(InPlace, name="transform.bufferization.buffer_loop_hoisting"): ...


class EmptyTensorToAllocTensor(Transform, name="transform.bufferization.empty_tensor_to_alloc_tensor"):
    target = Operand(Ops)
    transformed = Result(Ops)
    consumes = ("target",)
    format = f"$target {FUNCTIONAL}"


class OneShotBufferize(Transform, name="transform.bufferization.one_shot_bufferize"):
    target = Operand(Ops)
    function_boundary_type_conversion = OptionalProperty(
        kinds.IntegerEnum("InferLayoutMap IdentityLayoutMap FullyDynamicLayoutMap", ir.I32)
    )
    allow_return_allocs_from_loops = Property(kinds.Boolean(), default=False)
    allow_unknown_ops = Property(kinds.Boolean(), default=False)
    bufferize_function_boundaries = Property(kinds.Boolean(), default=False)
    check_parallel_regions = Property(kinds.Boolean(), default=True)
    dump_alias_sets = Property(kinds.Boolean(), default=False)
    print_conflicts = Property(kinds.Boolean(), default=False)
    test_analysis_only = Property(kinds.Boolean(), default=False)
    transformed = Result(Ops)
    consumes = ("target",)
    format = f"(`layout` `` `{{` `` $function_boundary_type_conversion^ `` `}}`)? $target {FUNCTIONAL}"


class ApplyRegisteredPass(Transform, name="transform.apply_registered_pass"):
    target = Operand(Ops)
    pass_name = Property(kinds.String())
    options = OptionalProperty(kinds.Attr("a dictionary", ir.DictionaryAttr, rule="DICTIONARY"))
    result = Result(Ops)
    consumes = ("target",)
    format = f"$pass_name (`with` `options` `=` $options^)? `to` $target {FUNCTIONAL}"


class Annotate(Transform, name="transform.annotate"):
    target = Operand(Ops)
    key = Property(kinds.String(), key="name")
    param = OptionalOperand(Params)
    format = "$target $key attr-dict (`=` $param^)? `:` type($target) (`,` type($param)^)?"


class ApplyPatterns(InPlace, name="transform.apply_patterns", traits=[NoTerminator]):
    apply_cse = Flag()
    patterns = Body(may_be_empty=True)
    format = "`to` $target $patterns attr-dict `:` type($target)"


class PatternSet(Op, traits=[has_parent("transform.apply_patterns")]):
    """Names some patterns. `pyopt.schedules.PATTERN_SETS` gives the pass that applies them."""

    format = "attr-dict"


class Canonicalization(PatternSet, name="transform.apply_patterns.canonicalization"): ...


class TilingCanonicalization(PatternSet, name="transform.apply_patterns.linalg.tiling_canonicalization"): ...


class DecomposePad(PatternSet, name="transform.apply_patterns.linalg.decompose_pad"): ...


class DecomposePacks(PatternSet, name="transform.apply_patterns.linalg.decompose_pack_unpack"): ...


class FoldMemRefAliases(PatternSet, name="transform.apply_patterns.memref.fold_memref_alias_ops"): ...


class LowerMaskedTransfers(PatternSet, name="transform.apply_patterns.vector.lower_masked_transfers"): ...


class LowerMultiReduction(PatternSet, name="transform.apply_patterns.vector.lower_multi_reduction"):
    lowering_strategy = Property(kinds.IntegerEnum("innerparallel innerreduction", ir.I32), default="innerparallel")
    format = "(`lowering_strategy` `=` $lowering_strategy^)? attr-dict"


class TransferToSCF(PatternSet, name="transform.apply_patterns.vector.transfer_to_scf"):
    max_transfer_rank = Property(kinds.Integer(ir.I64, "that is 1", lambda rank: rank == 1), default=1)
    full_unroll = Property(kinds.Boolean(), default=False)
    format = "oilist(`max_transfer_rank` `=` $max_transfer_rank | `full_unroll` `=` $full_unroll) attr-dict"
