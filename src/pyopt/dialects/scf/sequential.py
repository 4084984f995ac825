"""The loops and conditionals of `scf` that run one step at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects.common.control import (
    Choice,
    IfElse,
    StrictBodies,
    StrictBody,
    bind_inits,
    loop_block,
    print_inits,
    verify_arguments,
)
from pyopt.dialects.common.returns import Returning
from pyopt.ir import Block, Body, Edge, Flag, Op, Operand, Operands, Property, Results, Type, Value, kinds
from pyopt.ir.constants import constant_integer
from pyopt.ir.constraints import IntegerOrIndex
from pyopt.ir.diagnostics import counted
from pyopt.ir.speculation import branching_on
from pyopt.ir.traits import AllocationScope, Loop, Pure, RecursiveEffects, Terminator, has_parent
from pyopt.syntax import Argument, Directive, Draft, Printer

_IN_YIELDING_OP = has_parent("scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.while")


class Yield(Returning, name="scf.yield", traits=[_IN_YIELDING_OP]): ...


class _ForHeader(Directive):
    """`%i = %lower to %upper step %step iter_args(%x = %init) -> (f32) : i32`."""

    rule = """
        VALUE "=" VALUE "to" VALUE "step" VALUE [carried] [":" TYPE]
        carried: "iter_args" bindings "->" result_types
    """

    def parse(self, draft: Draft, *children: Any) -> None:
        variable, lower, upper, step, carried, stated = children
        type = stated or ir.INDEX
        draft.fields.update(lower=lower, upper=upper, step=step)
        draft.types.update(lower=type, upper=type, step=type)
        draft.arguments = [Argument(variable, type), *bind_inits(draft, *carried or ((), ()))]

    def print(self, printer: Printer, op: For) -> str:
        variable, lower, upper, step = map(printer.value, (op.induction_variable, op.lower, op.upper, op.step))
        carried = print_inits(printer, "iter_args", op.iter_args, op.inits)
        type = "" if op.lower.type is ir.INDEX else f"  : {printer.spell(op.lower.type)}"
        return f"{variable} = {lower} to {upper} step {step}{carried}{type}"


class For(ir.CountedLoop, name="scf.for", traits=[AllocationScope]):
    """Counts from `lower` while below `upper`, by a positive `step`. The comparison is signed unless `unsigned`."""

    lower = Operand(IntegerOrIndex)
    upper = Operand(like="lower")
    step = Operand(like="lower")
    inits = Operands()
    body = Body("scf.yield", implicit=True)
    outputs = Results(like="inits")
    unsigned = Flag(key="unsignedCmp")
    _header = _ForHeader()
    format = "(`unsigned` $unsigned^)? $_header bare($body) attr-dict"

    @staticmethod
    def build(lower: Value, upper: Value, step: Value, inits: Sequence[Value] = (), *, unsigned: bool = False) -> For:
        return For(lower, upper, step, inits, loop_block([lower.type], inits), unsigned=unsigned)

    def verify(self) -> None:
        verify_arguments(self, self.body_block, [self.lower.type, *self.result_types])

    def inductions(self) -> Sequence[ir.Induction]:
        return [ir.Induction.of(self.induction_variable, self.lower, self.upper, self.step, self.unsigned)]

    def speculatability(self) -> ir.Speculatability:
        ends = (constant_integer(self.step) or 0) > 0
        return branching_on([self.lower, self.upper]) if ends else ir.Speculatability.NEVER


class Condition(Op, name="scf.condition", traits=[Pure, Terminator, has_parent("scf.while")]):
    """Passes `values` to the loop's second region if `condition` holds, and otherwise to its results."""

    condition = Operand(ir.I1)
    values = Operands()
    format = "`(` $condition `)` attr-dict ($values^ `:` type($values))?"


class _WhileHeader(Directive):
    """`(%x = %init) : (f32) -> f32`."""

    rule = '[bindings] ":" TYPE'

    def parse(self, draft: Draft, *children: Any) -> None:
        bindings, type = children
        if not isinstance(type, ir.FunctionType):
            raise draft.error(f"needs a function type, not {type}")
        draft.arguments = bind_inits(draft, bindings or (), type.inputs)
        draft.types["outputs"] = type.results

    def print(self, printer: Printer, op: While) -> str:
        bindings = f"{printer.bindings(op.before_block.arguments, op.inits)} " if op.inits else ""
        return f"{bindings}: {printer.spell(ir.FunctionType(op.operand_types, op.result_types))}"


class While(ir.RegionBranch, name="scf.while", traits=[Loop, RecursiveEffects]):
    """Runs `before`, and while its condition holds, `after` and then `before` again."""

    inits = Operands()
    outputs = Results()
    before = StrictBody("scf.condition")
    after = StrictBody("scf.yield")
    _header = _WhileHeader()
    format = "$_header bare($before) `do` $after attr-dict-with-keyword"

    @staticmethod
    def build(inits: Sequence[Value], result_types: Sequence[Type]) -> While:
        return While(inits, result_types, loop_block((), inits), Block(result_types))

    @property
    def before_block(self) -> Block:
        return self.before.entry

    @property
    def after_block(self) -> Block:
        return self.after.entry

    @property
    def condition_op(self) -> Condition:
        condition = self.before_block.terminator
        assert isinstance(condition, Condition)
        return condition

    @property
    def yielded(self) -> tuple[Value, ...]:
        """What `after` hands back to `before`."""
        return self.after_block.terminator.operands

    def edges(self) -> Sequence[Edge]:
        condition = self.condition_op
        passed = condition.operand_indices("values")
        return [
            Edge(self, range(len(self.inits)), self.before, self.before_block.arguments),
            Edge(condition, passed, self.after, self.after_block.arguments),
            Edge(condition, passed, None, self.results),
            Edge(self.after_block.terminator, range(len(self.yielded)), self.before, self.before_block.arguments),
        ]


class _ResultTypes(Directive):
    """`-> (f32)`, with parentheses even around one type."""

    rule = '"->" result_types'

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.types["outputs"] = children[0]

    def print(self, printer: Printer, op: Op) -> str:
        return f"-> ({printer.types(op.result_types)})"

    def is_present(self, op: Op) -> bool:
        return bool(op.results)


class If(IfElse, name="scf.if"):
    condition = Operand(ir.I1)
    outputs = Results()
    then_region = Body("scf.yield", implicit=True)
    else_region = Body("scf.yield", implicit=True, may_be_empty=True)
    _types = _ResultTypes()
    format = "$condition ($_types^)? $then_region (`else` $else_region^)? attr-dict"

    @staticmethod
    def build(condition: Value, result_types: Sequence[Type] = (), *, with_else: bool = False) -> If:
        """Make the op with empty blocks. An op with results always gets an `else` block."""
        return If(condition, result_types, Block(), Block() if with_else or result_types else None)


class _Cases(Directive):
    """`case 2 { ... }`, each on a new line; and the new line for what follows."""

    rule = """
        switch_case*
        switch_case: "case" integer REGION
    """
    covers = ("cases",)

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["cases"] = [number for number, _ in children]
        draft.fields["case_regions"] = [region for _, region in children]

    def print(self, printer: Printer, op: IndexSwitch) -> str:
        cases = [f"case {n} {printer.region(region)}" for n, region in zip(op.cases, op.case_regions, strict=True)]
        return f"\n{printer.indent}".join(["", *cases, ""])


class IndexSwitch(Choice, name="scf.index_switch"):
    """Runs the region of the case that equals `selector`, or else the default, which is its first region."""

    selector = Operand(ir.INDEX)
    cases = Property(kinds.IntegerArray())
    outputs = Results()
    default_region = StrictBody("scf.yield", implicit=True)
    case_regions = StrictBodies("scf.yield")
    _cases = _Cases()
    format = "$selector attr-dict (`->` type($outputs)^)? $_cases `` `default` $default_region"

    @staticmethod
    def build(selector: Value, cases: Sequence[int], result_types: Sequence[Type] = ()) -> IndexSwitch:
        return IndexSwitch(selector, cases, result_types, Block(), [Block() for _ in cases])

    def verify(self) -> None:
        if len(self.cases) != len(self.case_regions):
            regions = counted(len(self.case_regions), "region")
            raise self.error(f"has {counted(len(self.cases), 'case value')}, but {regions} for them")
        for case, count in Counter(self.cases).items():
            if count > 1:
                raise self.error(f"has the case {case} more than once")


class ExecuteRegion(Choice, name="scf.execute_region"):
    """Runs its region once. The region may have many blocks, even where the one around it may not."""

    outputs = Results()
    body = Body(many_blocks=True)
    no_inline = Flag()
    format = "arrow-type($outputs) (`no_inline` $no_inline^)? $body attr-dict"
