"""The parallel loops of `scf`, and the terminators that combine their iterations."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from typing import Any

from pyopt import ir
from pyopt.dialects.arith import constant_integer
from pyopt.dialects.common.control import (
    ParallelNest,
    StrictBody,
    bind_inits,
    loop_block,
    print_inits,
    verify_arguments,
)
from pyopt.ir import Block, Bodies, Body, MixedIndex, MixedIndices, Op, Operand, Operands, Results, Value, kinds
from pyopt.ir.constraints import RankedTensor
from pyopt.ir.diagnostics import counted, listed
from pyopt.ir.traits import GraphRegions, NonLocalVerifier, NoTerminator, Pure, RecursiveEffects, Terminator, has_parent
from pyopt.syntax import Argument, Directive, Draft, Printer

_DEVICE_MAPPING = kinds.Attr("a device mapping", ir.EnumAttr, ir.DialectAttribute, ir.OpaqueAttr)


def _verify_bounds(op: Op, lower: Sized, upper: Sized, step: Sized) -> None:
    if not len(lower) == len(upper) == len(step):
        counts = f"{len(lower)}, {len(upper)} and {len(step)}"
        raise op.error(f"needs as many lower bounds as upper bounds and steps, not {counts}")


class ReduceReturn(Op, name="scf.reduce.return", traits=[Pure, Terminator, has_parent("scf.reduce")]):
    value = Operand()
    format = "$value attr-dict `:` type($value)"

    def verify(self) -> None:
        for type in self.block.argument_types[:1]:
            if self.value.type is not type:
                raise self.error(f"gives {self.value.type}, but its region combines values of type {type}")


class Reduce(Op, name="scf.reduce", traits=[RecursiveEffects, Terminator, has_parent("scf.parallel")]):
    """Folds each of `values` into a result of the loop, with a region that combines two values into one."""

    values = Operands()
    reductions = Bodies("scf.reduce.return")
    format = "(`(` $values^ `:` type($values) `)`)? $reductions attr-dict"

    @staticmethod
    def build(values: Sequence[Value] = ()) -> Reduce:
        return Reduce(values, [Block([value.type] * 2) for value in values])

    def verify_regions(self) -> None:
        if len(self.values) != len(self.reductions):
            regions = counted(len(self.reductions), "region")
            raise self.error(f"has {counted(len(self.values), 'operand')}, but {regions} for them")
        for value, region in zip(self.values, self.reductions, strict=True):
            verify_arguments(self, region.entry, [value.type] * 2)


class _ParallelHeader(Directive):
    """`(%i) = (%lower) to (%upper) step (%step) init (%init) -> f32`."""

    rule = """
        values "=" values "to" values "step" values ["init" values] arrow_types
        values: "(" items{VALUE} ")"
    """

    def parse(self, draft: Draft, *children: Any) -> None:
        variables, lower, upper, step, inits, types = children
        draft.fields.update(lower=lower, upper=upper, step=step, inits=inits)
        draft.types["inits"] = types
        draft.arguments = [Argument(name, ir.INDEX) for name in variables]

    def print(self, printer: Printer, op: Parallel) -> str:
        variables, lower, upper, step = map(printer.values, (op.induction_variables, op.lower, op.upper, op.step))
        inits = f" init ({printer.values(op.inits)})" if op.inits else ""
        return f"({variables}) = ({lower}) to ({upper}) step ({step}){inits}{printer.arrow(op.result_types)}"


class _Region(Directive):
    """A loop's body. Its terminator may always be left out, and is printed when `shows_terminator` says so."""

    rule = "REGION"

    def __init__(self, shows_terminator: Callable[[Op], bool]) -> None:
        self._shows_terminator = shows_terminator

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["body"] = children[0]

    def print(self, printer: Printer, op: Op) -> str:
        return printer.region(op.regions[0], entry_arguments=False, terminator=self._shows_terminator(op))


class Parallel(ParallelNest, name="scf.parallel", traits=[NonLocalVerifier]):
    """Each result is its init combined, in any order, with what every iteration gives to `scf.reduce`."""

    lower = Operands(ir.INDEX)
    upper = Operands(ir.INDEX)
    step = Operands(ir.INDEX)
    inits = Operands()
    body = StrictBody("scf.reduce", implicit=True)
    outputs = Results(like="inits")
    _header = _ParallelHeader()
    _body = _Region(lambda op: True)
    format = "$_header $_body attr-dict"

    @staticmethod
    def build(
        lower: Sequence[Value], upper: Sequence[Value], step: Sequence[Value], inits: Sequence[Value] = ()
    ) -> Parallel:
        return Parallel(lower, upper, step, inits, loop_block([ir.INDEX] * len(step)))

    @property
    def rank(self) -> int:
        return len(self.step)

    @property
    def reduce_op(self) -> Reduce:
        reduce = self.body_block.terminator
        assert isinstance(reduce, Reduce)
        return reduce

    def verify(self) -> None:
        _verify_bounds(self, self.lower, self.upper, self.step)
        if not self.step:
            raise self.error("needs at least one loop")
        for step in map(constant_integer, self.step):
            if step is not None and step <= 0:
                raise self.error(f"needs positive steps, not {step}")
        verify_arguments(self, self.body_block, [ir.INDEX] * self.rank)
        reduced = self.reduce_op.operand_types
        if len(reduced) != len(self.results):
            raise self.error(f"has {counted(len(self.results), 'result')}, but {counted(len(reduced), 'reduction')}")
        if reduced != self.result_types:
            raise self.reduce_op.error(f"reduces {listed(reduced)}, but its loop gives {listed(self.result_types)}")

    def inductions(self) -> Sequence[ir.Induction]:
        return list(map(ir.Induction.of, self.induction_variables, self.lower, self.upper, self.step))


class InParallel(
    Op, name="scf.forall.in_parallel", traits=[GraphRegions, NoTerminator, Pure, Terminator, has_parent("scf.forall")]
):
    """Holds the `tensor.parallel_insert_slice` ops with which an iteration writes its part of the results."""

    body = Body()
    format = "$body attr-dict"

    @property
    def body_block(self) -> Block:
        return self.body.entry

    def verify(self) -> None:
        loop = self.parent_op
        assert isinstance(loop, Forall)
        shared = set(loop.shared_outs)
        for op in self.body_block:
            if op.name != "tensor.parallel_insert_slice":
                raise self.error(f"may hold only 'tensor.parallel_insert_slice', not '{op.name}'")
            if not shared.issuperset(op.operands[1:2]):
                raise op.error("must write into one of the shared_outs of its 'scf.forall'")


class _ForallHeader(Directive):
    """`(%i) in (8)` or `(%i) = (0) to (8) step (2)`; then `shared_outs(%out = %init) -> (tensor<8xf32>)`."""

    rule = """
        "(" items{VALUE} ")" ranges [shared]
        ranges: "in" indices | "=" indices "to" indices "step" indices
        indices: "(" items{mixed_index} ")"
        shared: "shared_outs" bindings arrow_types
    """

    def parse(self, draft: Draft, *children: Any) -> None:
        variables, ranges, shared = children
        lower, upper, step = ranges if isinstance(ranges, tuple) else ([0] * len(ranges), ranges, [1] * len(ranges))
        draft.fields.update(lower=lower, upper=upper, step=step)
        draft.arguments = [*(Argument(name, ir.INDEX) for name in variables), *bind_inits(draft, *shared or ((), ()))]

    def print(self, printer: Printer, op: Forall) -> str:
        lower, upper, step = map(printer.mixed, (op.lower, op.upper, op.step))
        ranges = f"in ({upper})" if op.is_normalized else f"= ({lower}) to ({upper}) step ({step})"
        shared = print_inits(printer, "shared_outs", op.shared_outs, op.inits)
        return f"({printer.values(op.induction_variables)}) {ranges}{shared}"


class Forall(ParallelNest, ir.DestinationStyle, name="scf.forall"):
    """Each result is its init with the slices that the iterations insert. `mapping` gives each loop to a device."""

    lower = MixedIndices("staticLowerBound")
    upper = MixedIndices("staticUpperBound")
    step = MixedIndices("staticStep")
    inits = Operands(RankedTensor)
    body = Body("scf.forall.in_parallel", implicit=True)
    outputs = Results(like="inits")
    mapping = ir.OptionalProperty(kinds.ArrayOf(_DEVICE_MAPPING))
    destination_field = "inits"
    _header = _ForallHeader()
    _body = _Region(lambda op: bool(op.results))
    format = "$_header $_body attr-dict"

    @staticmethod
    def build(
        lower: Sequence[MixedIndex],
        upper: Sequence[MixedIndex],
        step: Sequence[MixedIndex],
        inits: Sequence[Value] = (),
        mapping: Sequence[ir.Attribute] | None = None,
    ) -> Forall:
        return Forall(lower, upper, step, inits, loop_block([ir.INDEX] * len(step), inits), mapping=mapping)

    @property
    def rank(self) -> int:
        return len(self.step)

    @property
    def shared_outs(self) -> tuple[ir.BlockArgument, ...]:
        """The block arguments that stand for `inits`."""
        return self.body_block.arguments[self.rank :]

    @property
    def in_parallel(self) -> InParallel:
        terminator = self.body_block.terminator
        assert isinstance(terminator, InParallel)
        return terminator

    @property
    def is_normalized(self) -> bool:
        """Whether every loop counts from 0 by 1."""
        return all(constant_integer(x) == 0 for x in self.lower) and all(constant_integer(x) == 1 for x in self.step)

    def verify(self) -> None:
        _verify_bounds(self, self.lower, self.upper, self.step)
        verify_arguments(self, self.body_block, [*[ir.INDEX] * self.rank, *self.result_types])
        if self.mapping:
            masks = sum(str(entry).startswith("#gpu.mask<") for entry in self.mapping)
            if masks > 1:
                raise self.error(f"may have only one mask in its mapping, not {masks}")
            if (mapped := len(self.mapping) - masks) != self.rank:
                raise self.error(f"has {counted(self.rank, 'loop')}, but a mapping for {mapped}")

    def inductions(self) -> Sequence[ir.Induction]:
        return list(map(ir.Induction.of, self.induction_variables, self.lower, self.upper, self.step))
