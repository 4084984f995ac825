"""What the structured control flow of `scf` and `affine` has in common."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from pyopt import ir
from pyopt.ir import Block, Edge, Op, Type, Value
from pyopt.ir.diagnostics import counted, listed
from pyopt.ir.traits import AllocationScope, ExclusiveRegions, ParallelLoop, RecursiveEffects, ReturnLike
from pyopt.syntax import Argument, Directive, Draft, Name, Printer

Bindings = Sequence[tuple[Name, Name]]


class StrictBody(ir.Body):
    """A body whose wrong terminator is reported at the op that holds it, as MLIR does for some ops."""

    blames_terminator = False


class StrictBodies(ir.Bodies):
    blames_terminator = False


class Choice(ir.RegionBranch, traits=[ExclusiveRegions, RecursiveEffects]):
    """Runs one of its regions, and gives what that yields. To run an empty region is to do nothing."""

    def edges(self) -> Sequence[Edge]:
        edges = []
        for region in self.regions:
            if region.empty:
                edges.append(Edge(self, range(0), None, self.results))
            else:
                edges.append(Edge(self, range(0), region, region.entry.arguments))
            exits = [block.terminator for block in region if ReturnLike in block.terminator.traits]
            edges += [Edge(exit, range(len(exit.operands)), None, self.results) for exit in exits]
        return edges


class IfElse(Choice):
    """A choice between two regions of one block each, of which the second may be missing."""

    @property
    def then_block(self) -> Block:
        return self.regions[0].entry

    @property
    def else_block(self) -> Block | None:
        return self.regions[1].first

    def verify(self) -> None:
        if self.results and self.else_block is None:
            raise self.error(f"gives {listed(self.result_types)}, so it needs an 'else' region")


class ParallelNest(ir.LoopLike, traits=[AllocationScope, ParallelLoop, RecursiveEffects]):
    """A nest of loops whose iterations may run in any order, or at once."""

    @property
    def rank(self) -> int:
        """The number of loops."""
        raise NotImplementedError

    @property
    def body_block(self) -> Block:
        return self.regions[0].entry

    @property
    def induction_variables(self) -> tuple[ir.BlockArgument, ...]:
        return self.body_block.arguments[: self.rank]


def loop_block(inductions: Sequence[Type], carried: Iterable[Value] = ()) -> Block:
    """An empty body for a loop."""
    return Block([*inductions, *(value.type for value in carried)])


def verify_arguments(op: Op, block: Block, wanted: Sequence[Type]) -> None:
    if block.argument_types != tuple(wanted):
        raise op.error(f"needs a block that takes {listed(wanted)}, not {listed(block.argument_types)}")


def bind_inits(draft: Draft, bindings: Bindings, types: Sequence[Type]) -> list[Argument]:
    """Fill in the field `inits` from `(%argument = %init, ...)`, and return the arguments."""
    if len(bindings) != len(types):
        raise draft.error(f"carries {counted(len(bindings), 'value')}, but has {counted(len(types), 'type')} for them")
    draft.fields["inits"], draft.types["inits"] = [init for _, init in bindings], types
    return [Argument(name, type) for (name, _), type in zip(bindings, types, strict=True)]


def print_inits(printer: Printer, keyword: str, arguments: Sequence[Value], inits: Sequence[Value]) -> str:
    """` keyword(%argument = %init) -> (f32)`, or nothing."""
    if not inits:
        return ""
    return f" {keyword}{printer.bindings(arguments, inits)} -> ({printer.types([init.type for init in inits])})"


class Parenthesized(Directive):
    """`(%n, 4)`, for a `MixedIndices` field."""

    rule = '"(" items{mixed_index} ")"'

    def __init__(self, field: str) -> None:
        self._field = field

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields[self._field] = children[0]

    def print(self, printer: Printer, op: Op) -> str:
        return f"({printer.mixed(getattr(op, self._field))})"
