"""The signature syntax and checks that the functions of several dialects share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt.ir import ArrayAttr, Attribute, DictionaryAttr, FunctionType, Op, Type, kinds
from pyopt.ir.diagnostics import counted, listed
from pyopt.ir.interfaces import CallableLike
from pyopt.ir.registry import ARGUMENT_CHECKS, check_attributes
from pyopt.syntax import Argument, Directive, Draft, Printer

ATTRIBUTE_LISTS = kinds.ArrayOf(kinds.Attr("a dictionary", DictionaryAttr))
FUNCTION_TYPE = kinds.Attr("a function type", FunctionType, rule="TYPE")


class Visibility(Directive):
    rule = '!"public" | "private" | "nested"'
    covers = ("sym_visibility",)

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["sym_visibility"] = children[0]

    def print(self, printer: Printer, op: CallableLike) -> str:
        return op.visibility

    def is_present(self, op: CallableLike) -> bool:
        return "sym_visibility" in op.properties


class Signature(Directive):
    """`(%x: f32 {attributes}) -> (f32 {attributes})`. A declaration gives types without names."""

    rule = """
        "(" items{parameter} ")" ["->" signature_results]
        parameter: argument | unnamed_parameter | word{"..."}
        unnamed_parameter: next_token TYPE [DICTIONARY] [LOCATION]
        signature_results: "(" items{signature_result} ")" | TYPE
        signature_result: TYPE [DICTIONARY]
    """
    covers = ("function_type", "arg_attrs", "res_attrs")

    def make_type(self, draft: Draft, inputs: Sequence[Type], results: Sequence[Type], variadic: bool) -> Type:
        if variadic:
            raise draft.error("cannot take a variable number of arguments")
        return FunctionType(tuple(inputs), tuple(results))

    def is_variadic(self, op: Any) -> bool:
        return False

    def parse(self, draft: Draft, *children: Any) -> None:
        parameters, results = children
        variadic = parameters[-1:] == ["..."] and bool(parameters.pop())
        named = [parameter for parameter in parameters if isinstance(parameter, Argument)]
        if "..." in parameters:
            raise draft.error("must have '...' last among its arguments")
        for odd in parameters:
            if isinstance(odd, Argument) != isinstance(parameters[0], Argument):
                position = odd.location if isinstance(odd, Argument) else odd[0]
                raise draft.error("must name all of its arguments or none", position)
        inputs = [(p.type, p.attributes) for p in named] or [parameter[1:] for parameter in parameters]
        outputs = [(results, None)] if isinstance(results, Type) else results or []
        draft.arguments = named
        draft.fields["function_type"] = self.make_type(draft, [i[0] for i in inputs], [o[0] for o in outputs], variadic)
        for key, entries in (("arg_attrs", inputs), ("res_attrs", outputs)):
            if any(entry[1] and entry[1].items for entry in entries):
                draft.fields[key] = [entry[1] or DictionaryAttr(()) for entry in entries]

    def print(self, printer: Printer, op: CallableLike) -> str:
        signature, attributes = op.signature, op.argument_attributes()
        if op.is_external:
            inputs = _annotated(printer, signature.inputs, attributes)
        else:
            inputs = [printer.argument(*pair) for pair in zip(op.regions[0].entry.arguments, attributes, strict=False)]
        if self.is_variadic(op):
            inputs.append("...")
        text = f"({', '.join(inputs)})"
        if any(attributes := op.result_attributes()):
            return f"{text} -> ({', '.join(_annotated(printer, signature.results, attributes))})"
        return text + printer.arrow(signature.results)


class OptionalBody(Directive):
    """The region, which a declaration leaves out."""

    rule = "[REGION]"

    def parse(self, draft: Draft, *children: Any) -> None:
        if "sym_visibility" in draft.attributes:
            raise draft.error("has its visibility before its name, as in 'func.func private @f', not as an attribute")
        if children[0] is not None and children[0].empty:
            raise draft.error("has an empty body; a declaration has no braces")
        draft.fields["body"] = children[0]

    def print(self, printer: Printer, op: CallableLike) -> str:
        return "" if op.is_external else f" {printer.region(op.regions[0], entry_arguments=False)}"


def _annotated(printer: Printer, types: Sequence[Type], attributes: list[dict[str, Attribute]]) -> list[str]:
    return [printer.spell(type) + printer.dictionary(entries) for type, entries in zip(types, attributes, strict=True)]


def verify_return(op: Op) -> None:
    function = op.parent_op
    assert isinstance(function, CallableLike)
    if op.operand_types != (declared := function.signature.results):
        raise op.error(f"gives {listed(op.operand_types)}, but @{function.sym_name} returns {listed(declared)}")


def verify_function(op: CallableLike, extra_arguments: bool = False) -> None:
    """`extra_arguments` lets the body take more than the signature lists."""
    signature = op.signature
    for key, types, noun in (("arg_attrs", signature.inputs, "argument"), ("res_attrs", signature.results, "result")):
        array = op.properties.get(key)
        if isinstance(array, ArrayAttr) and len(array.elements) != len(types):
            raise op.error(f"has {counted(len(types), noun)}, but '{key}' has {len(array.elements)} entries")
    for entries in op.argument_attributes() + op.result_attributes():
        for key in entries:
            if "." not in key:
                raise op.error(f"takes only argument and result attributes with a dialect prefix, unlike '{key}'")
    for entries in op.argument_attributes():
        check_attributes(op, entries, ARGUMENT_CHECKS)
    if not op.is_external:
        arguments = op.regions[0].entry.argument_types
        if arguments[: len(signature.inputs) if extra_arguments else None] != signature.inputs:
            raise op.error(f"takes {listed(signature.inputs)}, but its entry block takes {listed(arguments)}")


def verify_call(op: Op, arguments: Sequence[Type], callee: FunctionType, name: str) -> None:
    called = FunctionType(tuple(arguments), op.result_types)
    if called is not callee:
        raise op.error(f"has the type {called}, but {name} has the type {callee}")
