"""Functions and calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects.common.functions import ATTRIBUTE_LISTS, Signature, verify_function
from pyopt.dialects.llvm.arithmetic import fast_math
from pyopt.dialects.llvm.attributes import (
    ALIGNMENT,
    CALLING_CONVENTION,
    LINKAGE,
    MEMORY_EFFECTS,
    TAIL_CALL,
    UNNAMED_ADDRESS,
    VISIBILITY,
)
from pyopt.dialects.llvm.types import VOID, AnyValue, FunctionType, Pointer
from pyopt.ir import (
    Body,
    Flag,
    Op,
    OperandGroups,
    Operands,
    OptionalOperand,
    OptionalProperty,
    OptionalResult,
    Property,
    kinds,
)
from pyopt.ir.diagnostics import counted, listed
from pyopt.ir.traits import AffineScope, Pure, ReturnLike, Terminator
from pyopt.syntax import Directive, Draft, Printer

_FUNCTION_TYPE = kinds.Attr("an LLVM function type", FunctionType, rule="TYPE")


class _Signature(Signature):
    def make_type(self, draft: Draft, inputs: Sequence[ir.Type], results: Sequence[ir.Type], variadic: bool) -> ir.Type:
        if len(results) > 1:
            raise draft.error(f"may have at most one result, so {listed(results)} must go in a struct")
        draft.fields.setdefault("unnamed_addr", "")  # as mlir-opt does when it reads custom syntax
        return FunctionType(results[0] if results else VOID, tuple(inputs), variadic)

    def is_variadic(self, op: Func) -> bool:
        return op.function_type.variadic


class Func(ir.FunctionLike, name="llvm.func", traits=[AffineScope]):
    """A function. With no body, it is defined elsewhere. `passthrough` lists attributes for LLVM to read."""

    sym_name = Property(kinds.SymbolName())
    function_type = Property(_FUNCTION_TYPE)
    body = Body(may_be_empty=True, many_blocks=True)
    linkage = Property(LINKAGE, default="external")
    sym_visibility = OptionalProperty(kinds.String())
    arg_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    res_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    calling_convention = Property(CALLING_CONVENTION, key="CConv", default="ccc")
    linker_visibility = Property(VISIBILITY, key="visibility_", default="")
    unnamed_addr = Property(UNNAMED_ADDRESS, default="", stored=False)
    dso_local = Flag()
    alignment = OptionalProperty(ALIGNMENT)
    section = OptionalProperty(kinds.String())
    target_cpu = OptionalProperty(kinds.String())
    memory_effects = OptionalProperty(MEMORY_EFFECTS)
    passthrough = OptionalProperty(kinds.Attr("an array", ir.ArrayAttr))
    always_inline = Flag()
    convergent = Flag()
    inline_hint = Flag()
    no_inline = Flag()
    no_unwind = Flag()
    optimize_none = Flag()
    will_return = Flag()
    _signature = _Signature()
    format = """($linkage^)? ($linker_visibility^)? ($unnamed_addr^)? ($calling_convention^)?
        $sym_name `` $_signature attr-dict-with-keyword (bare($body)^)?"""

    @property
    def signature(self) -> ir.FunctionType:
        return ir.FunctionType(self.function_type.inputs, self.function_type.results)

    def verify(self) -> None:
        verify_function(self)
        for type in (*self.signature.inputs, *self.signature.results):
            if not AnyValue.accepts(type):
                raise self.error(f"has {type} in its signature, which is not {AnyValue.description}")
        if self.linkage in ("common", "appending"):
            raise self.error(f"cannot have '{self.linkage}' linkage")
        if self.is_external and self.linkage not in ("external", "extern_weak"):
            raise self.error(f"has no body, so it cannot have '{self.linkage}' linkage")
        if self.no_inline and self.always_inline:
            raise self.error("cannot have both 'no_inline' and 'always_inline'")
        if self.optimize_none and not self.no_inline:
            raise self.error("has 'optimize_none', so it needs 'no_inline'")


class Return(Op, name="llvm.return", traits=[Pure, ReturnLike, Terminator]):
    value = OptionalOperand(AnyValue)
    format = "attr-dict ($value^ `:` type($value))?"

    def verify(self) -> None:
        function = self.parent_op
        if isinstance(function, Func) and self.operand_types != (declared := function.function_type.results):
            raise self.error(f"gives {listed(self.operand_types)}, but @{function.sym_name} returns {listed(declared)}")


class _Callee(Directive):
    """`@f(%x)`, or `%pointer(%x)`."""

    rule = '(SYMBOL | VALUE) "(" items{VALUE} ")"'
    covers = ("callee",)

    def parse(self, draft: Draft, *children: Any) -> None:
        callee, arguments = children
        direct = isinstance(callee, str)
        draft.fields.update(
            callee=callee if direct else None, callee_operands=arguments if direct else [callee, *arguments]
        )

    def print(self, printer: Printer, op: Call) -> str:
        callee = printer.spell(op.target) if op.target else printer.value(op.operands[0])
        return f"{callee}({printer.values(op.call_arguments)})"


class _CallTypes(Directive):
    """`(f32 {attributes}) -> f32`, after the type of the pointer if one is called."""

    rule = """
        [TYPE ","] "(" items{llvm_annotated} ")" "->" llvm_returned
        llvm_returned: "(" items{llvm_annotated} ")" | TYPE
        llvm_annotated: TYPE [DICTIONARY]
    """
    covers = ("arg_attrs", "res_attrs")

    def parse(self, draft: Draft, *children: Any) -> None:
        pointer, inputs, outputs = children
        outputs = [(outputs, None)] if isinstance(outputs, ir.Type) else outputs
        draft.types["callee_operands"] = ([] if pointer is None else [pointer]) + [type for type, _ in inputs]
        draft.types["results"] = [type for type, _ in outputs if type is not VOID]
        for key, entries in (("arg_attrs", inputs), ("res_attrs", outputs)):
            if any(given and given.items for _, given in entries):
                draft.fields[key] = [given or ir.DictionaryAttr(()) for _, given in entries]

    def print(self, printer: Printer, op: _Calling) -> str:
        def annotated(values: Sequence[ir.Value], attributes: Sequence[ir.DictionaryAttr] | None) -> str:
            suffixes = [printer.dictionary(given.entries) for given in attributes or ()] or [""] * len(values)
            return ", ".join([printer.spell(v.type) + suffix for v, suffix in zip(values, suffixes, strict=True)])

        arguments = op.call_arguments if isinstance(op, Call) else op.operands
        pointer = f"{printer.spell(op.operands[0].type)}, " if len(arguments) < len(op.operands) else ""
        results = annotated(op.results, op.res_attrs)
        bare = results == printer.types(op.result_types) != ""
        return f"{pointer}({annotated(arguments, op.arg_attrs)}) -> {results if bare else f'({results})'}"


class _Calling(Op):
    """What calls and calls of intrinsics share. `callee` comes first in the constructors of both."""

    callee: Any = OptionalProperty(kinds.SymbolUse())
    callee_operands = Operands(AnyValue)
    result = OptionalResult(AnyValue)
    fastmath = fast_math()
    arg_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    res_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    bundles = OperandGroups("op_bundle_sizes")
    _types = _CallTypes()

    def _verify_call(self, arguments: Sequence[ir.Value]) -> None:
        if self.bundles:
            raise self.error("has operand bundles, which pyopt does not support")
        for attributes, values, noun in (
            (self.arg_attrs, arguments, "argument"),
            (self.res_attrs, self.results, "result"),
        ):
            if attributes is not None and len(attributes) != len(values):
                raise self.error(f"has {counted(len(values), noun)}, but attributes for {len(attributes)}")


class Call(_Calling, ir.CallLike, name="llvm.call"):
    """With no `callee`, the first operand points to the function. A variadic function needs `variadic_type`."""

    callee = OptionalProperty(kinds.SymbolUse())
    variadic_type = OptionalProperty(_FUNCTION_TYPE, key="var_callee_type")
    calling_convention = Property(CALLING_CONVENTION, key="CConv", default="ccc")
    tail = Property(TAIL_CALL, key="TailCallKind", default="none")
    memory_effects = OptionalProperty(MEMORY_EFFECTS)
    always_inline = Flag()
    convergent = Flag()
    inline_hint = Flag()
    no_inline = Flag()
    no_unwind = Flag()
    will_return = Flag()
    _callee = _Callee()
    format = "($calling_convention^)? ($tail^)? $_callee (`vararg` `(` $variadic_type^ `)`)? attr-dict `:` $_types"

    @property
    def callee_type(self) -> FunctionType:
        """The type that the call takes its callee to have."""
        result = VOID if self.result is None else self.result.type
        return self.variadic_type or FunctionType(result, tuple([value.type for value in self.call_arguments]))

    def verify(self) -> None:
        if self.callee is None and not (self.operands and Pointer.accepts(self.operands[0].type)):
            raise self.error("names no function, so its first operand must be a pointer")
        self._verify_call(self.call_arguments)
        if (stated := self.variadic_type) is not None:
            given = tuple(value.type for value in self.call_arguments)
            if not stated.variadic:
                raise self.error(f"has 'vararg', but {stated} is not variadic")
            if given[: len(stated.inputs)] != stated.inputs or self.result_types != stated.results:
                raise self.error(
                    f"has the type {ir.FunctionType(given, self.result_types)}, which does not fit {stated}"
                )

    def verify_symbols(self, symbols: ir.SymbolTables) -> None:
        if self.callee is None:
            return
        function = symbols.require(self, self.callee, Func)
        if self.callee_type is not (actual := function.function_type):
            advice = f"; write vararg({actual})" if actual.variadic and self.variadic_type is None else ""
            raise self.error(f"has the type {self.callee_type}, but @{self.callee} has the type {actual}{advice}")


class CallIntrinsic(_Calling, name="llvm.call_intrinsic"):
    """Calls any of LLVM's intrinsics, by its full name."""

    callee = Property(kinds.String(), key="intrin")
    format = "$callee `(` $callee_operands `)` attr-dict `:` $_types"

    def verify(self) -> None:
        if not self.callee.startswith("llvm."):
            raise self.error(f"needs a name that starts with 'llvm.', not '{self.callee}'")
        self._verify_call(self.operands)
