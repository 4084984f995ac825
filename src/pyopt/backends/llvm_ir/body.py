"""The body of a function: names for its values and blocks, and phis for its block arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, TypeAlias

from pyopt import ir, lazy
from pyopt.backends.llvm_ir.constants import literal
from pyopt.backends.llvm_ir.spelling import spell_type, symbol
from pyopt.dialects import llvm
from pyopt.dialects.builtin import UnrealizedConversionCast
from pyopt.ir.graph.dominance import reverse_post_order
from pyopt.ir.registry import Registry

Instruction: TypeAlias = Callable[["BodyWriter", Any], str]
"""Gives the text of an op, less the name of its result."""

INSTRUCTIONS: Registry[Instruction] = Registry("pyopt.backends.llvm_ir")


def refusal(op: ir.Op) -> ir.Error:
    """The error for an op that has no LLVM IR. A cast is blamed on the op that was not lowered."""
    with lazy.importing():
        from pyopt.lowering.leftovers import first_leftover, lowering_pass

    if op.name.startswith("llvm."):
        return op.error("cannot be written as LLVM IR here")
    if isinstance(op, UnrealizedConversionCast):
        op = first_leftover(op.outermost()) or op
    flag = "--reconcile-unrealized-casts" if isinstance(op, UnrealizedConversionCast) else lowering_pass(op)
    advice = f"run {flag} first, or lower everything" if flag else "lower it"
    return op.error(f"is not in the LLVM dialect, so it has no LLVM IR; {advice} with --lower-to-llvm-pipeline")


class BodyWriter:
    """Blocks that cannot be reached are left out. `declarations` gains the intrinsics that the body calls."""

    def __init__(self, body: ir.Region, declarations: dict[str, str]) -> None:
        self._declarations = declarations
        reachable = set(reverse_post_order(body))
        self._labels = {block: f"bb{number}" for number, block in enumerate(body) if block in reachable}
        self.names: dict[ir.Value, str] = {}
        self._literals: set[ir.Op] = set()
        self._name_values()
        self._incoming: dict[ir.Block, list[tuple[str, Sequence[ir.Value]]]] = {block: [] for block in self._labels}
        self._detours: dict[ir.Block, dict[int, str]] = {}
        for block in self._labels:
            self._route_edges(block)

    def _name_values(self) -> None:
        fresh = (f"%v{number}" for number in count())
        for block in self._labels:
            self.names.update(zip(block.arguments, fresh, strict=False))
            for op in block:
                try:
                    text = literal(op)
                except ir.Error as error:
                    raise error.locate(op.location) from None
                if text is not None:
                    self._literals.add(op)
                for result in op.results:
                    self.names[result] = text or next(fresh)

    def _route_edges(self, block: ir.Block) -> None:
        """A phi tells edges apart only by their source, so edges that may share both ends get a block each."""
        branch, label = block.terminator, self._labels[block]
        if not isinstance(branch, ir.Branch):
            return
        ambiguous = isinstance(branch, llvm.Switch) or len(set(branch.successors)) < len(branch.successors)
        detours = self._detours[block] = {}
        for index, (successor, span) in enumerate(zip(branch.successors, branch.forwarded(), strict=True)):
            if ambiguous and span:
                detours[index] = f"{label}.{index}"
            self._incoming[successor].append((detours.get(index, label), branch.operands[span.start : span.stop]))

    def lines(self) -> Iterator[str]:
        for block, label in self._labels.items():
            yield f"{label}:"
            phis = block.arguments if block.previous else ()  # the entry block's are the parameters
            for index, argument in enumerate(phis):
                edges = [f"[ {self.names[values[index]]}, %{source} ]" for source, values in self._incoming[block]]
                yield f"  {self.names[argument]} = phi {spell_type(argument.type)} {', '.join(edges)}"
            yield from (self._instruction(op) for op in block if op not in self._literals)
            for index, detour in self._detours.get(block, {}).items():
                yield f"{detour}:\n  br label %{self._labels[block.successors[index]]}"

    def _instruction(self, op: ir.Op) -> str:
        write = INSTRUCTIONS.get(type(op))
        if write is None:
            raise refusal(op)
        try:
            return f"  {self.names[op.results[0]]} = {write(self, op)}" if op.results else f"  {write(self, op)}"
        except ir.Error as error:
            raise error.locate(op.location) from None

    # What instructions are written with.

    def typed(self, *values: ir.Value) -> str:
        """`i32 %v0, float 1.0`."""
        return ", ".join([f"{spell_type(value.type)} {self.names[value]}" for value in values])

    def target(self, branch: ir.Op, index: int) -> str:
        """`label %bb1`, for a successor."""
        return f"label %{self._detours[branch.block].get(index) or self._labels[branch.successors[index]]}"

    def declare(self, name: str, result: str, inputs: Sequence[str]) -> str:
        """The symbol of an intrinsic with these types."""
        if name not in self._declarations:
            self._declarations[name] = f"declare {result} {symbol(name)}({', '.join(inputs)})"
        return symbol(name)
