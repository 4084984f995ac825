"""A whole module: its target, globals and functions."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt import ir
from pyopt.backends.llvm_ir.body import BodyWriter, refusal
from pyopt.backends.llvm_ir.constants import global_contents
from pyopt.backends.llvm_ir.devices import kernel_attributes, kernel_convention, kernel_metadata
from pyopt.backends.llvm_ir.spelling import (
    calling_convention,
    function_attributes,
    keywords,
    parameter_attributes,
    parameter_list,
    quoted,
    spell_type,
    symbol,
    words,
)
from pyopt.dialects import llvm


def stated(module: ir.Op, key: str) -> str:
    """A string attribute of the module, such as `llvm.target_triple`. It is empty if absent."""
    value = module.attributes.get(key, ir.StringAttr(""))
    if not isinstance(value, ir.StringAttr):
        raise module.error(f"needs '{key}' to be a string, not {value}")
    return value.value


def write_module(module: ir.Op, triple: str, layout: str) -> str:
    target = [f"target {key} = {quoted(value)}" for key, value in (("datalayout", layout), ("triple", triple)) if value]
    variables: list[str] = []
    functions: list[str] = []
    intrinsics: dict[str, str] = {}
    ops = list(module.regions[0].entry)
    for op in ops:
        try:
            if isinstance(op, llvm.Global):
                variables.append(_global(op))
            elif isinstance(op, llvm.Func):
                functions.append("\n".join(_function(op, intrinsics)))
            else:
                raise refusal(op)
        except ir.Error as error:
            raise error.locate(op.location) from None
    declared = {op.symbol for op in ops if isinstance(op, ir.Symbol)}
    undeclared = [text for name, text in intrinsics.items() if name not in declared]
    paragraphs = ["\n".join(target), "\n".join(variables), *functions, "\n".join(undeclared)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _binding(op: llvm.Func | llvm.Global) -> str:
    """How the linker sees a symbol. `external` is spelled only on a variable that is defined elsewhere."""
    implied = op.linkage == "external" and not (isinstance(op, llvm.Global) and op.is_external)
    return words("" if implied else op.linkage, keywords(op, "dso_local"), op.linker_visibility)


def _global(op: llvm.Global) -> str:
    contents, alignment = global_contents(op)
    definition = words(
        f"{symbol(op.sym_name)} =",
        _binding(op),
        keywords(op, "thread_local"),
        op.unnamed_addr,
        f"addrspace({op.address_space})" if op.address_space else "",
        keywords(op, "externally_initialized"),
        "constant" if op.constant else "global",
        contents,
    )
    return ", ".join([definition, *_placement(op.section, alignment)])


def _placement(section: str | None, alignment: int | None) -> list[str]:
    return ([f"section {quoted(section)}"] if section else []) + ([f"align {alignment}"] if alignment else [])


def _function(op: llvm.Func, intrinsics: dict[str, str]) -> Iterator[str]:
    type = op.function_type
    body = None if op.is_external else BodyWriter(op.body, intrinsics)
    names = [body.names[argument] for argument in op.body.entry.arguments] if body else [""] * len(type.inputs)
    parameters = [
        words(spell_type(input), parameter_attributes(attributes), name)
        for input, attributes, name in zip(type.inputs, op.argument_attributes(), names, strict=True)
    ]
    yield words(
        "define" if body else "declare",
        _binding(op),
        kernel_convention(op) or calling_convention(op),
        *map(parameter_attributes, op.result_attributes()),
        spell_type(type.result),
        symbol(op.sym_name) + parameter_list(parameters, type.variadic),
        op.unnamed_addr,
        function_attributes(op),
        *kernel_attributes(op),
        *_placement(op.section, op.alignment),
        kernel_metadata(op),
        "{" if body else "",
    )
    if body:
        yield from body.lines()
        yield "}"
