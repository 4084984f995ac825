"""The structured ops to which a step applies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import linalg
from pyopt.ir import Op
from pyopt.ir.registry import find_op_class
from pyopt.manager import Pass, option
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.transforms.linalg.overlap import is_free, rewrite_free_ops
from pyopt.transforms.linalg.payloads import combiners_of
from pyopt.transforms.linalg.regular import is_regular, kept_loops


class Reordering(Pass):
    assume_disjoint: bool = option(
        default=False, help="Take it that an output overlaps no other operand, except element for element."
    )


class Step(Reordering):
    ops: tuple[str, ...] = option(default=(), help="Only the ops of these names, such as `linalg.matmul`.")

    def _select(self, root: Op) -> Selection:
        return Selection(self.name, root, self.ops, self.assume_disjoint)


class Selection(NamedTuple):
    step: str
    root: Op
    names: Sequence[str]
    """With none, all."""
    assume_disjoint: bool

    def rewrite(
        self,
        rewrite: Callable[[linalg.Structured, Emitter], bool],
        nesting: Callable[[linalg.Structured], Sequence[int]] = lambda _: (),
    ) -> None:
        """`rewrite` builds what stands for an op, or returns False. Warns of what the user can mend.

        `nesting` lists the op's loops as the step would nest them, outermost first. One that is split is there twice.
        """
        for name in self.names:
            if not issubclass(find_op_class(name) or Op, linalg.Structured):
                raise ir.Error(f"'{name}' is not the name of a structured op, as 'linalg.matmul' is")
        present = list(self.root.walk(linalg.Structured))
        chosen = dict.fromkeys(op for op in present if not self.names or op.name in self.names)
        obstacles = {op: reason for op in chosen if (reason := self._obstacle(op, nesting(op)))}
        for reason, first in {reason: op for op, reason in reversed(obstacles.items())}.items():
            self._warn(f"skips this '{first.name}' and every other op {reason}", first)
        suited = chosen.keys() - obstacles.keys()
        rewrite_free_ops(self.root, lambda op, emitter: op in suited and rewrite(op, emitter), self.assume_disjoint)
        if present and not obstacles and not any(op.erased for op in chosen):
            reason = "no op suits it with these options" if chosen else f"there is no '{self.names[0]}'"
            self._warn(f"changed nothing: {reason}", next(iter(chosen), present[0]))

    def _obstacle(self, op: linalg.Structured, nesting: Sequence[int]) -> str | None:
        if op.results:
            return "that is on tensors; run 'bufferize-pipeline' first"
        if is_regular(op) and not is_free(op, self.assume_disjoint):
            return "whose operands may overlap; if they cannot, say 'assume-disjoint'"
        if is_regular(op) and _reorders_terms(op, nesting) and not combiners_of(op, reassociate=True):
            return "whose result depends on the order of its reduction loops, which these options would change"
        return None

    def _warn(self, message: str, op: Op) -> None:
        ir.emit(ir.Diagnostic("warning", f"'{self.step}' {message}", op.location))


def _reorders_terms(op: linalg.Structured, nesting: Sequence[int]) -> bool:
    reductions = [loop for loop in nesting if loop not in kept_loops(op) and op.loop_ranges[loop] != 1]
    return reductions != sorted(reductions)


def check_permutation(what: str, numbers: Sequence[int]) -> None:
    if sorted(numbers) != list(range(len(numbers))):
        raise ir.Error(f"the {what} {list(numbers)} is not a permutation")


def check_not_negative(what: str, numbers: Sequence[int]) -> None:
    if min(numbers, default=0) < 0:
        raise ir.Error(f"the {what} {list(numbers)} cannot be negative")
