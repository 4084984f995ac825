"""Sums up what a call of each function does. Callees are analysed first, bottom-up in the call graph.

func.func @set(%t) {                        The summary: %t is read and written, and the result is its buffer.
  %u = tensor.insert %x into %t[%i]         A callee may write to its arguments, unless they are marked read-only.
  return %u                                 So @set never copies.
}
%r = func.call @set(%a)                     The call is then decided as the insert itself would be. Here it is out
%y = tensor.extract %a[%j]                  of place, and it is the caller who copies.
"""

from __future__ import annotations

from itertools import pairwise

from pyopt.analysis import CallGraph, get_analysis
from pyopt.analysis.graphs import depth_first
from pyopt.bufferize.one_shot.analysis.alias_sets import AliasSet
from pyopt.bufferize.one_shot.analysis.decisions import Analysis
from pyopt.bufferize.one_shot.context import Context, Summary
from pyopt.bufferize.one_shot.interface import is_tensor, tensors
from pyopt.dialects import func
from pyopt.ir import TENSOR_TYPES, StringAttr, Value

ACCESS = "bufferization.access"
ACCESS_WORDS = {(False, False): "none", (True, False): "read", (False, True): "write", (True, True): "read-write"}


def callees_first(functions: list[func.Func], context: Context) -> dict[func.Func, bool]:
    """Orders the functions, and says of each whether calls that pass tensors lead from it into a recursion."""
    graph = get_analysis(CallGraph, context.root)
    callees = {
        function: [
            callee
            for call, callee in graph.calls_in(function).items()
            if isinstance(callee, func.Func) and tensors(call.operands + call.results)
        ]
        for function in functions
    }
    order: dict[func.Func, bool] = {}
    for function in depth_first(callees).post_order:
        order[function] = any(order.get(callee, True) for callee in callees[function])
    return order


def unknown_summary(function: func.Func, read_only: bool) -> Summary:
    """Sums up an external or recursive function, which may do anything that its attributes do not rule out."""
    inputs, results = (
        [index for index, type in enumerate(types) if isinstance(type, TENSOR_TYPES)]
        for types in (function.function_type.inputs, function.function_type.results)
    )
    reads, writes = _with_stated_access(function, inputs, inputs)
    overlaps = dict.fromkeys(inputs, results)
    return Summary(reads, writes, {}, overlaps, list(pairwise(results)), frozenset(results if read_only else ()))


def summarize(function: func.Func, analysis: Analysis) -> Summary:
    arguments = tensors(function.body.entry.arguments)
    reads = [argument.index for argument in arguments if analysis.facts.is_read(argument)]
    writes = [argument.index for argument in arguments if analysis.alias_set(argument).writes]
    same: dict[int, list[int]] = {}
    results_in: dict[AliasSet, list[int]] = {}
    for index, values in enumerate(zip(*(op.operands for op in function.returns()), strict=True)):
        if not is_tensor(values[0]):
            continue
        groups = dict.fromkeys(map(analysis.alias_set, values))
        buffer, *others = dict.fromkeys(map(analysis.equivalence.representative, values))
        if not others and _is_argument(buffer, function):
            same.setdefault(buffer.index, []).append(index)
        else:
            for group in groups:
                results_in.setdefault(group, []).append(index)
    overlaps = {argument.index: results_in.get(analysis.alias_set(argument), []) for argument in arguments}
    shared = [pair for indices in results_in.values() for pair in pairwise(indices)]
    read_only = [i for group, indices in results_in.items() if _holds_constant(group, analysis) for i in indices]
    return Summary(*_with_stated_access(function, reads, writes), same, overlaps, shared, frozenset(read_only))


def _is_argument(value: Value, function: func.Func) -> bool:
    return value.op is None and value.block is function.body.entry


def _holds_constant(group: AliasSet, analysis: Analysis) -> bool:
    """Whether the set holds a read-only result. Of an argument, it is for the caller to say so."""
    is_writable = analysis.context.is_writable
    return group.read_only is not None and any(
        value.op is not None and not is_writable(value) for value in group.values
    )


def _with_stated_access(
    function: func.Func, reads: list[int], writes: list[int]
) -> tuple[frozenset[int], frozenset[int]]:
    """`bufferization.access` is a promise, which replaces what is assumed of an external function."""
    read, written = set(reads), set(writes)
    for index, attributes in enumerate(function.arg_attrs or ()):
        stated = attributes.entries.get(ACCESS)
        if isinstance(stated, StringAttr):
            if function.is_external:
                read.discard(index)
                written.discard(index)
            if "read" in stated.value:
                read.add(index)
            if "write" in stated.value:
                written.add(index)
    return frozenset(read), frozenset(written)
