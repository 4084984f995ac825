"""The ops that find payload ops, regroup handles and show them."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.transform.handles import FUNCTIONAL, AnyHandle, Ops, Params, Query, Values
from pyopt.ir import Flag, Operand, Operands, OptionalOperand, OptionalProperty, Property, Result, Results, kinds

_NAMES = kinds.ArrayOf(kinds.String())
_POSITION = kinds.Integer(ir.I64, "that is not negative", lambda number: number >= 0)
_TYPE = kinds.Attr("a type", ir.Type, rule="TYPE")


class Match(Query, name="transform.structured.match"):
    """The ops within `target`, itself included, that pass every test that is given. Inner ones come first."""

    target = Operand(Ops)
    ops = OptionalProperty(_NAMES)
    interface = OptionalProperty(kinds.IntegerEnum("LinalgOp TilingInterface LoopLikeInterface", ir.I32))
    op_attrs = OptionalProperty(kinds.Attr("a dictionary", ir.DictionaryAttr, rule="DICTIONARY"))
    filter_result_type = OptionalProperty(_TYPE)
    filter_operand_types = OptionalProperty(kinds.ArrayOf(_TYPE))
    found = Result(Ops)
    format = f"""(`ops` `` `{{` `` $ops^ `` `}}`)? (`interface` `` `{{` `` $interface^ `` `}}`)?
        (`attributes` $op_attrs^)? (`filter_result_type` `=` $filter_result_type^)?
        (`filter_operand_types` `=` $filter_operand_types^)? `in` $target {FUNCTIONAL}"""


class MatchOperationName(Query, name="transform.match.operation_name"):
    operand_handle = Operand(Ops)
    op_names = Property(_NAMES)
    format = "$operand_handle $op_names attr-dict `:` type($operand_handle)"


class Cast(Query, name="transform.cast"):
    input = Operand(Ops)
    output = Result(Ops)
    format = "$input attr-dict `:` type($input) `to` type($output)"


class SplitHandle(Query, name="transform.split_handle"):
    handle = Operand(AnyHandle)
    pass_through_empty_handle = Property(kinds.Boolean(), default=True)
    fail_on_payload_too_small = Property(kinds.Boolean(), default=True)
    overflow_result = OptionalProperty(_POSITION)
    outputs = Results(AnyHandle)
    format = f"$handle {FUNCTIONAL}"

    def verify(self) -> None:
        if self.overflow_result is not None and self.overflow_result >= len(self.results):
            raise self.error(f"has no result {self.overflow_result} to take what is left over")


class MergeHandles(Query, name="transform.merge_handles"):
    handles = Operands(AnyHandle, like=lambda op: [op.result.type] * len(op.handles))
    deduplicate = Flag()
    result = Result(AnyHandle)
    format = "(`deduplicate` $deduplicate^)? $handles attr-dict `:` type($result)"


class GetParentOp(Query, name="transform.get_parent_op"):
    target = Operand(Ops)
    isolated_from_above = Flag()
    allow_empty_results = Flag()
    op_name = OptionalProperty(kinds.String())
    deduplicate = Flag()
    nth_parent = Property(kinds.Integer(ir.I64, "that is positive", lambda number: number > 0), default=1)
    found = Result(Ops)
    format = f"$target {FUNCTIONAL}"


class GetProducerOfOperand(Query, name="transform.get_producer_of_operand"):
    target = Operand(Ops)
    operand_number = Property(_POSITION)
    producer = Result(Ops)
    format = f"$target `[` $operand_number `]` {FUNCTIONAL}"


class GetConsumersOfResult(Query, name="transform.get_consumers_of_result"):
    target = Operand(Ops)
    result_number = Property(_POSITION)
    consumers = Result(Ops)
    format = f"$target `[` $result_number `]` {FUNCTIONAL}"


class _GetValues(Query):
    target = Operand(Ops)
    raw_position_list = Property(kinds.IntegerArray())
    result = Result(Values)
    format = f"$target `` $raw_position_list {FUNCTIONAL}"


class GetOperand(_GetValues, name="transform.get_operand"): ...


class GetResult(_GetValues, name="transform.get_result"): ...


class GetDefiningOp(Query, name="transform.get_defining_op"):
    target = Operand(Values)
    result = Result(Ops)
    format = f"$target {FUNCTIONAL}"


class ParamConstant(Query, name="transform.param.constant"):
    value = Property(kinds.Kind[ir.Attribute]())
    param = Result(Params)
    format = "$value attr-dict `->` type($param)"


class NumAssociations(Query, name="transform.num_associations"):
    handle = Operand(AnyHandle)
    num = Result(Params)
    format = f"$handle {FUNCTIONAL}"


class Print(Query, name="transform.print"):
    target = OptionalOperand(Ops)
    title = OptionalProperty(kinds.String(), key="name")
    format = "$target attr-dict (`:` type($target)^)?"


class Verify(Query, name="transform.verify"):
    target = Operand(Ops)
    format = "$target attr-dict `:` type($target)"


class EmitRemarkAt(Query, name="transform.debug.emit_remark_at"):
    at = Operand(Ops | Values)
    message = Property(kinds.String())
    format = "$at `,` $message attr-dict `:` type($at)"


class EmitParamAsRemark(Query, name="transform.debug.emit_param_as_remark"):
    param = Operand(Params)
    anchor = OptionalOperand(Ops)
    message = OptionalProperty(kinds.String())
    format = "$param (`,` $message^)? (`at` $anchor^)? attr-dict `:` type($param) (`,` type($anchor)^)?"
