"""The instruction for each op of the LLVM dialect."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from pyopt import ir
from pyopt.backends.llvm_ir.body import INSTRUCTIONS, BodyWriter
from pyopt.backends.llvm_ir.spelling import (
    calling_convention,
    function_attributes,
    keywords,
    parameter_attributes,
    quoted,
    spell_type,
    symbol,
    type_suffix,
    words,
)
from pyopt.dialects import llvm
from pyopt.dialects.llvm.attributes import FAST_MATH, NO_WRAP, OVERFLOW
from pyopt.ir.kinds import Kind

_FLAG_SETS: dict[str, Kind[frozenset[str]]] = {
    "fastmathFlags": FAST_MATH,
    "noWrapFlags": NO_WRAP,
    "overflowFlags": OVERFLOW,
}
_FLAGS = {"isDisjoint": "disjoint", "isExact": "exact", "nonNeg": "nneg"}
_METADATA = {"nontemporal": ", !nontemporal !{i32 1}", "invariant": ", !invariant.load !{}"}


@cache
def _flag_words(key: str, attribute: ir.Attribute) -> str:
    return words(*sorted(_FLAG_SETS[key].decode(attribute))) if key in _FLAG_SETS else _FLAGS[key]


def _flags(op: ir.Op) -> str:
    return words(*[_flag_words(key, it) for key, it in op.properties.items() if key in _FLAG_SETS or key in _FLAGS])


def _float_flags(op: ir.Op) -> str:
    """A call or a select may be of any type, but only one of floats may have flags."""
    return _flags(op) if op.results and isinstance(ir.element_of(op.results[0].type), ir.FloatType) else ""


def _keyword(op: ir.Op) -> str:
    return op.name.removeprefix("llvm.")


def _result(op: ir.Op) -> str:
    return spell_type(op.results[0].type) if op.results else "void"


@INSTRUCTIONS.register(llvm.IntegerBinary, llvm.FloatBinary, llvm.ICmp, llvm.FCmp)
def _binary(body: BodyWriter, op: ir.Op) -> str:
    lhs, rhs = op.operands
    return words(_keyword(op), _flags(op), getattr(op, "predicate", ""), f"{body.typed(lhs)}, {body.names[rhs]}")


@INSTRUCTIONS.register(llvm.FNeg, llvm.Freeze, llvm.Select, llvm.ExtractElement, llvm.InsertElement, llvm.Unreachable)
def _plain(body: BodyWriter, op: ir.Op) -> str:
    return words(_keyword(op), _float_flags(op), body.typed(*op.operands))


@INSTRUCTIONS.register(llvm.Cast)
def _cast(body: BodyWriter, op: llvm.Cast) -> str:
    idle = op.source.type is op.result.type  # which LLVM allows only of a bitcast
    return words("bitcast" if idle else _keyword(op), _flags(op), body.typed(op.source), "to", _result(op))


@INSTRUCTIONS.register(llvm.ExtractValue, llvm.InsertValue)
def _member(body: BodyWriter, op: llvm.ExtractValue | llvm.InsertValue) -> str:
    if not op.position:
        raise op.error("needs a position to be written as LLVM IR")
    return f"{_keyword(op)} {body.typed(*op.operands)}, {', '.join(map(str, op.position))}"


@INSTRUCTIONS.register(llvm.ShuffleVector)
def _shuffle(body: BodyWriter, op: llvm.ShuffleVector) -> str:
    lanes = ", ".join(f"i32 {lane if lane >= 0 else 'poison'}" for lane in op.mask)
    return f"shufflevector {body.typed(op.lhs, op.rhs)}, <{len(op.mask)} x i32> <{lanes}>"


# Memory.


def _trailer(op: llvm.Alloca | llvm.Load | llvm.Store | llvm.AtomicRMW | llvm.CmpXchg) -> str:
    text = f", align {op.alignment}" if op.alignment else ""
    return text + "".join([metadata for key, metadata in _METADATA.items() if key in op.properties])


def _synchronization(scope: str | None, *orderings: str) -> str:
    return "" if "not_atomic" in orderings else words(scope and f"syncscope({quoted(scope)})", *orderings)


@INSTRUCTIONS.register(llvm.Alloca)
def _alloca(body: BodyWriter, op: llvm.Alloca) -> str:
    space = f", addrspace({op.result.type.space})" if op.result.type.space else ""
    return f"alloca {spell_type(op.element_type)}, {body.typed(op.count)}{_trailer(op)}{space}"


@INSTRUCTIONS.register(llvm.GetElementPtr)
def _address(body: BodyWriter, op: llvm.GetElementPtr) -> str:
    indices = [f"i32 {index}" if isinstance(index, int) else body.typed(index) for index in op.indices]
    return words("getelementptr", _flags(op), ", ".join([spell_type(op.element_type), body.typed(op.base), *indices]))


@INSTRUCTIONS.register(llvm.Load, llvm.Store)
def _access(body: BodyWriter, op: llvm.Load | llvm.Store) -> str:
    order = _synchronization(op.syncscope, op.ordering)
    operands = f"{_result(op)}, {body.typed(op.address)}" if op.results else body.typed(*op.operands)
    return words(_keyword(op), order and "atomic", keywords(op, "volatile"), operands, order) + _trailer(op)


@INSTRUCTIONS.register(llvm.AtomicRMW)
def _update(body: BodyWriter, op: llvm.AtomicRMW) -> str:
    order = _synchronization(op.syncscope, op.ordering)
    return words("atomicrmw", keywords(op, "volatile"), op.operation, body.typed(*op.operands), order) + _trailer(op)


@INSTRUCTIONS.register(llvm.CmpXchg)
def _exchange(body: BodyWriter, op: llvm.CmpXchg) -> str:
    order = _synchronization(op.syncscope, op.success_ordering, op.failure_ordering)
    return words("cmpxchg", keywords(op, "weak", "volatile"), body.typed(*op.operands), order) + _trailer(op)


@INSTRUCTIONS.register(llvm.Fence)
def _fence(body: BodyWriter, op: llvm.Fence) -> str:
    return f"fence {_synchronization(op.syncscope, op.ordering)}"


# Control.


def _weights(op: llvm.CondBr | llvm.Switch, edges: Sequence[int]) -> str:
    if not op.weights:
        return ""
    return f', !prof !{{!"branch_weights", {", ".join(f"i32 {op.weights[edge]}" for edge in edges)}}}'


@INSTRUCTIONS.register(llvm.Br)
def _branch(body: BodyWriter, op: llvm.Br) -> str:
    return f"br {body.target(op, 0)}"


@INSTRUCTIONS.register(llvm.CondBr)
def _conditional_branch(body: BodyWriter, op: llvm.CondBr) -> str:
    return f"br {body.typed(op.condition)}, {body.target(op, 0)}, {body.target(op, 1)}{_weights(op, (0, 1))}"


@INSTRUCTIONS.register(llvm.Switch)
def _switch(body: BodyWriter, op: llvm.Switch) -> str:
    edges: dict[int, int] = {}
    for edge, case in enumerate(op.cases, 1):
        edges.setdefault(case.signed, edge)  # LLVM takes a value only once
    type = spell_type(op.flag.type)
    cases = "".join(f"\n    {type} {number}, {body.target(op, edge)}" for number, edge in edges.items())
    return f"switch {body.typed(op.flag)}, {body.target(op, 0)} [{cases}\n  ]{_weights(op, [0, *edges.values()])}"


@INSTRUCTIONS.register(llvm.Return)
def _return(body: BodyWriter, op: llvm.Return) -> str:
    return f"ret {body.typed(*op.operands) or 'void'}"


# Calls.


def _annotations(attributes: Sequence[ir.DictionaryAttr] | None, count: int) -> list[str]:
    return [parameter_attributes(given.entries) for given in attributes] if attributes else [""] * count


def _call_text(body: BodyWriter, op: llvm.Call | llvm.CallIntrinsic, callee: str, values: Sequence[ir.Value]) -> str:
    """The text of a call from the attributes of its result on. `callee` opens with its type."""
    pairs = zip(values, _annotations(op.arg_attrs, len(values)), strict=True)
    arguments = ", ".join([words(spell_type(value.type), note, body.names[value]) for value, note in pairs])
    return words(*_annotations(op.res_attrs, 0), f"{callee}({arguments})")


@INSTRUCTIONS.register(llvm.Call)
def _call(body: BodyWriter, op: llvm.Call) -> str:
    type = spell_type(op.variadic_type) if op.variadic_type else _result(op)
    callee = body.names[op.operands[0]] if op.callee is None else symbol(op.callee)
    rest = _call_text(body, op, f"{type} {callee}", op.call_arguments)
    tail = "" if op.tail == "none" else op.tail
    return words(tail, "call", _float_flags(op), calling_convention(op), rest, function_attributes(op))


@INSTRUCTIONS.register(llvm.CallIntrinsic)
def _call_by_name(body: BodyWriter, op: llvm.CallIntrinsic) -> str:
    # Left undeclared, an overloaded intrinsic is resolved by LLVM at each call.
    return words("call", _float_flags(op), _call_text(body, op, f"{_result(op)} {symbol(op.callee)}", op.operands))


def _call_intrinsic(body: BodyWriter, op: llvm.Intrinsic, arguments: Sequence[tuple[str, str]]) -> str:
    """Each argument is a type and what follows it."""
    name = ".".join(["llvm", op.intrinsic, *(type_suffix(getattr(op, field).type) for field in op.overloads)])
    callee = body.declare(name, _result(op), [type for type, _ in arguments])
    return words("call", _float_flags(op), _result(op), f"{callee}({', '.join(map(' '.join, arguments))})")


def _arguments(body: BodyWriter, *values: ir.Value) -> list[tuple[str, str]]:
    return [(spell_type(value.type), body.names[value]) for value in values]


@INSTRUCTIONS.register(llvm.Intrinsic)
def _intrinsic(body: BodyWriter, op: llvm.Intrinsic) -> str:
    numbers = [getattr(op, field) for field in op.immediates]
    immediates = [("i1" if isinstance(number, bool) else "i32", str(number).lower()) for number in numbers]
    return _call_intrinsic(body, op, _arguments(body, *op.operands) + immediates)


@INSTRUCTIONS.register(llvm.MaskedLoad, llvm.MaskedStore)
def _masked(body: BodyWriter, op: llvm.MaskedLoad | llvm.MaskedStore) -> str:
    arguments = _arguments(body, *op.operands)
    at = op.operand_indices("address").start
    arguments[at] = (arguments[at][0], f"align {op.alignment or 1} {arguments[at][1]}")
    if isinstance(op, llvm.MaskedLoad) and op.pass_through is None:
        arguments.append((_result(op), "poison"))
    return _call_intrinsic(body, op, arguments)


@INSTRUCTIONS.register(llvm.ConstrainedFPTrunc)
def _constrained(body: BodyWriter, op: llvm.ConstrainedFPTrunc) -> str:
    modes = [("metadata", f'!"round.{op.rounding}"'), ("metadata", f'!"fpexcept.{op.exceptions}"')]
    return _call_intrinsic(body, op, _arguments(body, op.source) + modes)


@INSTRUCTIONS.register(llvm.Assume)
def _assume(body: BodyWriter, op: llvm.Assume) -> str:
    bundles = [f"{quoted(tag)}({body.typed(*values)})" for tag, values in zip(op.tags or (), op.bundles, strict=True)]
    condition = body.names[op.condition]
    calls = [] if bundles and condition == "true" else [_call_intrinsic(body, op, [("i1", condition)])]
    if bundles:  # LLVM takes these only on a call that assumes nothing else
        calls.append(f"{_call_intrinsic(body, op, [('i1', 'true')])} [ {', '.join(bundles)} ]")
    return "\n  ".join(calls)
