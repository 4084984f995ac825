"""Sequences of transforms, and the ops that run them."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects.common.functions import (
    ATTRIBUTE_LISTS,
    FUNCTION_TYPE,
    OptionalBody,
    Signature,
    Visibility,
    verify_call,
    verify_function,
    verify_return,
)
from pyopt.dialects.transform.handles import FUNCTIONAL, AnyHandle, Ops, Transform
from pyopt.ir import (
    Bodies,
    Body,
    Flag,
    Op,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProperty,
    Property,
    Result,
    Results,
    kinds,
)
from pyopt.ir.diagnostics import counted, listed
from pyopt.ir.interfaces import CallableLike
from pyopt.ir.traits import Terminator
from pyopt.syntax import Directive, Draft, Printer

_FAILURES = kinds.IntegerEnum({"propagate": 1, "suppress": 2}, ir.I32)


class Yield(Op, name="transform.yield", traits=[Terminator]):
    values = Operands(AnyHandle)
    format = "$values attr-dict (`:` type($values)^)?"

    def verify(self) -> None:
        parent = self.block.region.op
        if isinstance(parent, NamedSequence):
            verify_return(self)
        elif self.operand_types != parent.result_types:
            raise self.error(f"gives {listed(self.operand_types)}, but its op gives {listed(parent.result_types)}")


class NamedSequence(CallableLike, name="transform.named_sequence"):
    sym_name = Property(kinds.SymbolName())
    function_type = Property(FUNCTION_TYPE)
    body = Body("transform.yield", may_be_empty=True)
    sym_visibility = OptionalProperty(kinds.String())
    arg_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    res_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    _visibility = Visibility()
    _signature = Signature()
    _body = OptionalBody()
    format = "($_visibility^)? $sym_name `` $_signature attr-dict-with-keyword `` $_body"

    def verify(self) -> None:
        verify_function(self)


class Include(Transform, name="transform.include"):
    target = Property(kinds.SymbolUse())
    failure_propagation_mode = Property(_FAILURES)
    arguments = Operands(AnyHandle)
    outputs = Results(AnyHandle)
    format = f"$target `failures` `(` $failure_propagation_mode `)` ` ` `(` $arguments `)` {FUNCTIONAL}"

    def verify_symbols(self, symbols: ir.SymbolTables) -> None:
        callee = symbols.require(self, self.target, NamedSequence)
        verify_call(self, self.operand_types, callee.signature, f"@{self.target}")


class CollectMatching(Transform, name="transform.collect_matching"):
    """Runs `matcher` on each op within `root`, and gathers what it yields where it does not fail."""

    root = Operand(Ops)
    matcher = Property(kinds.SymbolUse())
    outputs = Results(AnyHandle)
    format = f"$matcher `in` $root {FUNCTIONAL}"

    def verify_symbols(self, symbols: ir.SymbolTables) -> None:
        signature = symbols.require(self, self.matcher, NamedSequence).signature
        if (len(signature.inputs), len(signature.results)) != (1, len(self.results)):
            raise self.error(f"needs a matcher with one argument and {counted(len(self.results), 'result')}")


class _Cases(Directive):
    rule = 'list{case}\ncase: SYMBOL "->" SYMBOL'
    covers = ("matchers", "actions")

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["matchers"], draft.fields["actions"] = zip(*children[0], strict=True)

    def print(self, printer: Printer, op: ForeachMatch) -> str:
        pairs = zip(op.matchers, op.actions, strict=True)
        return ", ".join(" -> ".join(printer.spell(ir.SymbolRefAttr(name)) for name in pair) for pair in pairs)


class ForeachMatch(Transform, name="transform.foreach_match"):
    """For each op within `root`, runs the action of the first matcher that does not fail, on what that yields."""

    root = Operand(Ops)
    forwarded_inputs = Operands(AnyHandle)
    restrict_root = Flag()
    flatten_results = Flag()
    matchers = Property(kinds.ArrayOf(kinds.SymbolUse()))
    actions = Property(kinds.ArrayOf(kinds.SymbolUse()))
    updated = Result(Ops, hint="updated_root")
    forwarded_outputs = Results(AnyHandle)
    consumes = ("root",)
    _cases = _Cases()
    format = f"""(`restrict_root` $restrict_root^)? (`flatten_results` $flatten_results^)? `in` $root
        (`,` $forwarded_inputs^)? $_cases {FUNCTIONAL}"""

    def verify_symbols(self, symbols: ir.SymbolTables) -> None:
        for names in zip(self.matchers, self.actions, strict=False):
            matcher, action = (symbols.require(self, name, NamedSequence).signature for name in names)
            counts = map(len, (matcher.inputs, matcher.results, action.results))
            if tuple(counts) != (len(self.operands), len(action.inputs), len(self.forwarded_outputs)):
                raise self.error(f"cannot pass its operands to @{names[0]}, its results to @{names[1]}, and those on")


class Sequence(Transform, name="transform.sequence"):
    root = OptionalOperand(Ops)
    failure_propagation_mode = Property(_FAILURES)
    body = Body("transform.yield", implicit=True)
    outputs = Results(Ops)
    format = """($root^ `:` type($root))? (`->` type($outputs)^)? `failures` `(` $failure_propagation_mode `)`
        attr-dict-with-keyword $body"""

    def verify(self) -> None:
        _verify_arguments(self, 1)


class Foreach(Transform, name="transform.foreach"):
    """Runs its body for each position in `targets`, and joins what that yields."""

    targets = Operands(AnyHandle)
    with_zip_shortest = Flag()
    body = Body("transform.yield", implicit=True)
    outputs = Results(AnyHandle)
    format = """$targets (`with_zip_shortest` $with_zip_shortest^)? `:` type($targets) (`->` type($outputs)^)?
        $body attr-dict"""

    def verify(self) -> None:
        _verify_arguments(self, len(self.targets))


class Alternatives(Transform, name="transform.alternatives"):
    """Tries each region on `scope`, and undoes those that fail."""

    scope = Operand(Ops)
    alternatives = Bodies("transform.yield", implicit=True)
    outputs = Results(Ops)
    consumes = ("scope",)
    format = "$scope `:` type($scope) (`->` type($outputs)^)? attr-dict-with-keyword $alternatives"

    def verify(self) -> None:
        _verify_arguments(self, 1)


def _verify_arguments(op: Op, count: int) -> None:
    for region in op.regions:
        if len(region.entry.arguments) != count:
            raise op.error(f"needs a body with {counted(count, 'argument')}")
