"""The transforms that run a pass on a part of the payload."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.transform.handles import FUNCTIONAL, InPlace, Ops, Params, Transform
from pyopt.ir import Operand, OptionalOperand, OptionalProperty, Property, Result, kinds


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


class EliminateEmptyOutputs(InPlace, name="transform.structured.eliminate_empty_tensors"): ...
