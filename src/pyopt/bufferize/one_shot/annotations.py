"""Writes the analysis into the IR as attributes, in the spelling of MLIR's `test-analysis-only`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from pyopt.bufferize.one_shot.analysis.calls import ACCESS, ACCESS_WORDS
from pyopt.bufferize.one_shot.analysis.decisions import Analysis
from pyopt.bufferize.one_shot.context import Summary
from pyopt.bufferize.one_shot.interface import tensors
from pyopt.dialects import func
from pyopt.ir import TENSOR_TYPES, UNIT, ArrayAttr, Attribute, IntegerAttr, StringAttr, TensorType, Value
from pyopt.syntax.printing.naming import Names


def annotate_decisions(analysis: Analysis) -> None:
    accesses = analysis.facts.accesses
    for op in analysis.facts.tensor_ops:
        uses = [(op, index) for index in range(len(op.operands))]
        if any(use in accesses for use in uses):
            words = ("false" if use in analysis.obstacles else "true" if use in accesses else "none" for use in uses)
            op.attributes["__inplace_operands_attr__"] = _array(map(StringAttr, words))


def annotate_summary(function: func.Func, summary: Summary) -> None:
    attributes = function.argument_attributes()
    for index, type in enumerate(function.function_type.inputs):
        if isinstance(type, TENSOR_TYPES):
            attributes[index][ACCESS] = StringAttr(ACCESS_WORDS[index in summary.reads, index in summary.writes])
    function.set_argument_attributes(attributes)
    inputs = function.function_type.inputs
    ranked = (argument for argument in summary.same if isinstance(inputs[argument], TensorType))
    same = {result: argument for argument in ranked for result in summary.same[argument]}
    if same:
        for op in function.returns():
            op.attributes["__equivalent_func_args__"] = _array(
                IntegerAttr(same.get(i, -1)) for i in range(len(op.operands))
            )


def annotate_conflicts(analysis: Analysis, counts: Counter[str]) -> None:
    """`counts` numbers the marks across functions."""
    for cause, write, definition, read in analysis.obstacles.values():
        if definition is None:
            continue
        letter, role = ("C", "DEF") if cause == "conflict" else ("W", "NOT-WRITABLE")
        label = f"{letter}_{counts[letter]}"
        counts[letter] += 1
        owner = definition.op or definition.block.region.op
        owner.attributes[f"{label}[{role}: {'result' if definition.op else 'bbArg'} {definition.index}]"] = UNIT
        if read is not None:
            write[0].attributes[f"{label}[CONFL-WRITE: {write[1]}]"] = UNIT
            read[0].attributes[f"{label}[READ: {read[1]}]"] = UNIT


def annotate_alias_sets(analysis: Analysis) -> None:
    names = Names(analysis.root, generic=False).values
    members: dict[Value, list[Value]] = {}
    for alias, operand in analysis.joins:  # replayed, since MLIR lists a set in the order of its joins
        first, second = (members.setdefault(value, [value]) for value in (alias, operand))
        if first is not second:
            first += second
            members.update(dict.fromkeys(second, first))

    def sets(values: Iterable[Value]) -> ArrayAttr:
        return _array(_array(StringAttr(names[v]) for v in members.get(value, [value])) for value in tensors(values))

    for op in analysis.facts.order.post_order:
        if tensors(op.results):
            op.attributes["__opresult_alias_set_attr__"] = sets(op.results)
        if any(tensors(block.arguments) for region in op.regions for block in region):
            regions = (_array(sets(block.arguments) for block in region) for region in op.regions)
            op.attributes["__bbarg_alias_set_attr__"] = _array(regions)


def _array(elements: Iterable[Attribute]) -> ArrayAttr:
    return ArrayAttr(tuple(elements))
