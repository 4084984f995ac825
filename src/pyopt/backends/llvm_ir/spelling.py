"""How LLVM IR spells names, types and attributes. No text of the user's gets out of its quotes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cache

from pyopt import ir
from pyopt.dialects import llvm

_FLOATS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double", "f80": "x86_fp80", "f128": "fp128"}
_MAX_WIDTH = 1 << 23
_is_plain = re.compile(r"[A-Za-z_$.][\w$.]*", re.ASCII).fullmatch

_CONVENTIONS = {
    "ccc": "",
    "ptx_kernelcc": "ptx_kernel",
    "ptx_devicecc": "ptx_device",
    "amdgpu_kernelcc": "amdgpu_kernel",
}
_FUNCTION_FLAGS = {
    "always_inline": "alwaysinline",
    "convergent": "convergent",
    "inline_hint": "inlinehint",
    "no_inline": "noinline",
    "no_unwind": "nounwind",
    "optimize_none": "optnone",
    "will_return": "willreturn",
}
_PASSTHROUGH_KEYWORDS = {
    *_FUNCTION_FLAGS.values(), "cold", "hot", "minsize", "mustprogress", "nobuiltin", "noduplicate", "nofree",
    "norecurse", "noreturn", "nosync", "optsize", "returns_twice", "speculatable", "strictfp",
}  # fmt: skip
_PARAMETER_FLAGS = (
    "immarg", "inreg", "nest", "noalias", "nofree", "nonnull", "noundef", "readnone", "readonly", "returned", "signext",
    "writeonly", "zeroext",
)  # fmt: skip
_PARAMETER_ATTRIBUTES: dict[str, tuple[type[ir.Attribute], str]] = {
    **{f"llvm.{flag}": (ir.UnitAttr, flag) for flag in _PARAMETER_FLAGS},
    **{f"llvm.{name}": (ir.Type, name + "({})") for name in ("byref", "byval", "elementtype", "sret")},
    **{f"llvm.{name}": (ir.IntegerAttr, name + "({})") for name in ("dereferenceable", "dereferenceable_or_null")},
    "llvm.align": (ir.IntegerAttr, "align {}"),
    "llvm.nocapture": (ir.UnitAttr, "captures(none)"),
}


def words(*parts: str | None) -> str:
    """Joins the parts that are not empty with spaces."""
    return " ".join([part for part in parts if part])


def keywords(op: ir.Op, *flags: str) -> str:
    """The names of the op's flags that are set, which LLVM IR spells alike."""
    return words(*[flag for flag in flags if getattr(op, flag)])


def parameter_list(parameters: Iterable[str], variadic: bool) -> str:
    return f"({', '.join([*parameters, '...'] if variadic else parameters)})"


def quoted(text: str | bytes) -> str:
    raw = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    return '"' + re.sub(rb'[^ -~]|["\\]', lambda byte: b"\\%02X" % byte[0][0], raw).decode() + '"'


def symbol(name: str) -> str:
    if not name or "\0" in name:
        raise ir.Error("a name in LLVM IR cannot be empty or hold a zero byte")
    return f"@{name if _is_plain(name) else quoted(name)}"


@cache
def spell_type(type: ir.Type) -> str:
    """A named struct is written as its members, which is all that its layout depends on."""
    match type:
        case ir.IntegerType(width, "") if 0 < width <= _MAX_WIDTH:
            return f"i{width}"
        case ir.FloatType(name) if name in _FLOATS:
            return _FLOATS[name]
        case ir.VectorType((length,), element):
            return f"<{length} x {spell_type(element)}>"
        case llvm.PointerType(space):
            return f"ptr addrspace({space})" if space else "ptr"
        case llvm.ArrayType(length, element):
            return f"[{length} x {spell_type(element)}]"
        case llvm.StructType(members):
            return bracketed(type, list(map(spell_type, members)))
        case llvm.FunctionType(result, inputs, variadic):
            return f"{spell_type(result)} {parameter_list(map(spell_type, inputs), variadic)}"
        case llvm.VoidType():
            return "void"
    raise ir.Error(f"LLVM IR has no type for {type}")


def bracketed(type: ir.Type, members: list[str]) -> str:
    """The members of a struct, an array or a vector, in the brackets of its kind."""
    text = ", ".join(members)
    if isinstance(type, llvm.StructType):
        text = f"{{ {text} }}" if members else "{}"
        return f"<{text}>" if type.packed else text
    return f"[{text}]" if isinstance(type, llvm.ArrayType) else f"<{text}>"


def type_suffix(type: ir.Type) -> str:
    """What a scalar or a vector adds to the name of an overloaded intrinsic."""
    if isinstance(type, ir.VectorType):
        return f"v{type.size}{type_suffix(type.element)}"
    return f"p{type.space}" if isinstance(type, llvm.PointerType) else str(type)


def calling_convention(op: llvm.Func | llvm.Call) -> str:
    return _CONVENTIONS.get(op.calling_convention, op.calling_convention)


def function_attributes(op: llvm.Func | llvm.Call) -> str:
    parts = [word for key, word in _FUNCTION_FLAGS.items() if key in op.properties]
    if (effects := op.memory_effects) is not None:
        parts.append(
            f"memory({effects.other}, argmem: {effects.arguments}, inaccessiblemem: {effects.inaccessible}, "
            f"errnomem: {effects.errno}, target_mem0: {effects.target0}, target_mem1: {effects.target1})"
        )
    if isinstance(op, llvm.Func):
        parts += map(_passthrough, op.passthrough.elements if op.passthrough else ())
        parts += [f'"target-cpu"={quoted(op.target_cpu)}'] if op.target_cpu else []
    return words(*parts)


def _passthrough(entry: ir.Attribute) -> str:
    match entry:
        case ir.StringAttr(key):
            return key if key in _PASSTHROUGH_KEYWORDS else quoted(key)
        case ir.ArrayAttr((ir.StringAttr(key), ir.StringAttr(value))):
            return f"{quoted(key)}={quoted(value)}"
    raise ir.Error(f"an entry of 'passthrough' must be a string or a pair of strings, not {entry}")


def parameter_attributes(attributes: Mapping[str, ir.Attribute]) -> str:
    """Spells the attributes of an argument or a result that mean something to LLVM."""
    parts = []
    for key, value in attributes.items():
        if key in _PARAMETER_ATTRIBUTES:
            kind, form = _PARAMETER_ATTRIBUTES[key]
            if not isinstance(value, kind):
                raise ir.Error(f"'{key}' cannot have the value {value}")
            parts.append(form.format(spell_type(value) if isinstance(value, ir.Type) else getattr(value, "value", "")))
    return words(*parts)
