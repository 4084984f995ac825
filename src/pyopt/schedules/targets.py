"""Applies a step to each op of its handle.

A structured op declares its loops parallel, and a schedule relies on that: distinct arguments of a function are taken
not to overlap, unless a call in the payload shows that they may. Other overlaps are tested at run time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple, TypeVar

from pyopt import ir
from pyopt.analysis import CallGraph, ValueBounds, get_analysis, may_alias
from pyopt.analysis.alias import is_argument, view_base
from pyopt.analysis.flow import memrefs
from pyopt.dialects import linalg, memref
from pyopt.ir import MixedIndex, Op
from pyopt.lowering.loops.overlap_guards import guard_overlap
from pyopt.schedules.state import STEPS, Payloads, SilenceableError, State
from pyopt.transforms.linalg.common.overlap import doubtful_pairs

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Payloads])


class PayloadOp(NamedTuple):
    """One of the ops that a step is applied to."""

    op: Op
    step: Any
    state: State
    position: int

    def sizes(self, given: Sequence[MixedIndex]) -> list[MixedIndex]:
        """A handle has an entry for each target: an integer, or an op that gives an index."""
        return [size if isinstance(size, int) else self._size(self.state[size]) for size in given]

    def packed_sizes(self, handle: ir.Value) -> list[MixedIndex]:
        """The handle has an entry for each loop, which all targets share."""
        return [self._size_from(entry) for entry in self.state[handle]]

    def numbers(self, given: Sequence[MixedIndex]) -> list[int]:
        numbers = list(map(ValueBounds().constant, self.sizes(given)))
        if None in numbers:
            raise SilenceableError(self.step, "needs sizes that are constants", self.op)
        return [number or 0 for number in numbers]

    def apply(self, function: Callable[..., _T], *arguments: Any, **options: Any) -> _T:
        """Calls a function that reorders iterations. Operands that may overlap are first tested, at run time."""
        op, blocks = self.op, self.state.disjoint_in
        is_disjoint = any(each.parent in blocks for each in (op, *op.ancestors()))
        if not is_disjoint and isinstance(op, linalg.Structured):
            is_disjoint = not any(doubtful_pairs(op, has_disjoint_arguments(op, self.state)))
            if not is_disjoint and guard_overlap(op):
                blocks.add(op.block)
                is_disjoint = True
        return function(op, *arguments, **options, assume_disjoint=is_disjoint)

    def _size(self, entries: Sequence[Any]) -> MixedIndex:
        if self.position >= len(entries):
            raise SilenceableError(self.step, f"has a size with only {len(entries)} entries for its targets", self.op)
        return self._size_from(entries[self.position])

    def _size_from(self, entry: Any) -> MixedIndex:
        if isinstance(entry, ir.IntegerAttr):
            return entry.value
        if not isinstance(entry, Op) or entry.result_types != (ir.INDEX,):
            raise SilenceableError(self.step, "needs each size to be an integer, or an op that gives one index")
        if not any(each.parent is entry.parent and entry.is_before(each) for each in (self.op, *self.op.ancestors())):
            raise SilenceableError(self.step, "needs a size that is computed before the op", self.op)
        return entry.results[0]


def for_each(step_class: type[Op]) -> Callable[[_F], _F]:
    """Registers a function of a step and one of its targets, and joins what that returns for all of them."""

    def register(apply: _F) -> _F:
        @STEPS.register(step_class)
        def step(op: Any, state: State) -> Payloads:
            targets = [PayloadOp(each, op, state, at) for at, each in enumerate(state[op.target])]
            rows = [apply(op, _alive(target)) for target in targets]
            if any(len(row) != len(op.results) for row in rows):
                raise op.error(f"has {len(op.results)} results, but gives {len(rows[0])} handles for this payload")
            return [[item for row in rows for item in row[at]] for at in range(len(op.results))]

        return apply

    return register


def _alive(target: PayloadOp) -> PayloadOp:
    if target.op.erased:
        raise target.step.error("has a target within an earlier one, which it has replaced")
    return target


def has_disjoint_arguments(op: Op, state: State) -> bool:
    """Whether the distinct arguments of the function around `op` may be taken not to overlap."""
    return state.assume_disjoint or not _may_be_given_overlaps(op.enclosing(ir.FunctionLike), state.root, set())


def _may_be_given_overlaps(function: ir.FunctionLike | None, root: Op, seen: set[Op]) -> bool:
    """Whether a call within the payload may pass the function memrefs that overlap each other, or a global."""
    if (
        function is None
        or function in seen
        or not any(isinstance(it, ir.MEMREF_TYPES) for it in function.signature.inputs)
    ):
        return False
    seen.add(function)
    for call in get_analysis(CallGraph, root).possible_calls_to(function):
        passed, caller = memrefs(call.call_arguments), call.enclosing(ir.FunctionLike)
        pairs = combinations(passed, 2)
        if any(may_alias(a, b, at_once=True, disjoint_arguments=True) for a, b in pairs):
            return True
        if any(isinstance(view_base(it).op, memref.GetGlobal) for it in passed) and any(
            function.walk(memref.GetGlobal)
        ):
            return True
        if any(is_argument(view_base(it)) for it in passed) and _may_be_given_overlaps(caller, root, seen):
            return True
    return False
