"""Turns the decisions into `bufferization.alloc_tensor` ops, after which every operand can be in place.

Out of place always means a new buffer. It means a copy only if the old contents are both defined and read:

    %u = tensor.insert %x into %t[%i]           %t is copied, since the other elements are kept.
    %u = linalg.fill ins(%x) outs(%t)           Nothing is copied, since every element is overwritten.
    %u = tensor.insert %x into %e[%i]           Nothing is copied if %e is a `tensor.empty`.
    %s = tensor.extract_slice %t[0] [2] [1]     Only the slice is copied, and only if something reads it.

A loop adds copies of another kind. Its body is analysed as if each iteration argument were a writable buffer of its
own, and the loop counts as a write to its init. For that to hold in the next iteration too, a yielded tensor must be
equivalent to its iteration argument, or else have a buffer that is made within the loop and yielded only once. Any
other is copied at the yield:

    scf.for ... iter_args(%a = %x, %b = %y) {
      %u = tensor.insert %v into %a[%i]
      scf.yield %u, %outer                      %u is the buffer of %a. %outer is copied, lest the loop write to it.
    }

Without `allow-return-allocs-from-loops`, a yield that is not equivalent is an error.
"""

from __future__ import annotations

from typing import NamedTuple

from pyopt.bufferize.explain.explanations import Explanation, Reason, name_of, record
from pyopt.bufferize.explain.obstacles import describe
from pyopt.bufferize.one_shot.analysis.decisions import Analysis
from pyopt.bufferize.one_shot.interface import value_at
from pyopt.bufferize.one_shot.rewriter import builder_before
from pyopt.bufferize.one_shot.unranked import flatten
from pyopt.dialects import bufferization, tensor
from pyopt.ir import Builder, Op, TensorType, Use, Value, byte_size
from pyopt.rewrite.emit.arithmetic import dynamic_sizes, emit, insert


class _Copy(NamedTuple):
    """One new buffer. It is planned from the analysis, which is void once the IR changes, and made afterwards."""

    use: Use
    of_view: bool
    """Copying the view that the op makes, rather than all of its operand, moves fewer bytes."""
    keeps_contents: bool

    def insert(self) -> Op:
        """Returns the op that allocates."""
        op, index = self.use
        if self.of_view:
            view = op.results[0]
            uses = list(view.uses)
            with Builder.after(op):
                copy = self._allocate(view)
            for user, position in uses:
                user.set_operand(position, copy.result)
            return copy
        operand = op.operands[index]
        with builder_before(op):
            if isinstance(operand.type, TensorType):
                copy = self._allocate(operand)
                op.set_operand(index, copy.result)
            else:
                flat, shape = flatten(operand)
                copy = self._allocate(flat)
                op.set_operand(index, emit(tensor.Reshape(copy.result, shape, operand.type)))
        return copy

    def _allocate(self, like: Value) -> bufferization.AllocTensor:
        if self.keeps_contents:
            copy = insert(bufferization.AllocTensor((), like.type, copy=like))
        else:
            copy = insert(bufferization.AllocTensor(dynamic_sizes(like), like.type))
        copy.result.name = like.name
        return copy


def insert_copies(analysis: Analysis) -> dict[Op, Value]:
    """Returns each new op, with the tensor that it stands in for."""
    made = {}
    for copy in plan_copies(analysis):
        original = copy.use[0].results[0] if copy.of_view else value_at(copy.use)
        made[copy.insert()] = original
    return made


def plan_copies(analysis: Analysis) -> list[_Copy]:
    """Records an explanation for each, and leaves the IR as it is."""
    plan = []
    for use in analysis.facts.accesses:
        if use in analysis.obstacles and analysis.context.model(use[0]):
            plan.append(_plan_operand(analysis, use))
    for op in analysis.facts.tensor_ops:
        if op.regions and not analysis.copy_before_write and (model := analysis.context.model(op)):
            plan += map(_plan_yield, model.copied_yields(op, analysis))
    return plan


def _plan_operand(analysis: Analysis, use: Use) -> _Copy:
    facts, op = analysis.facts, use[0]
    access = facts.accesses[use]
    of_view = not access.writes and access.aliases == op.results and len(op.results) == 1
    of_view = of_view and len(facts.sources[op.results[0]]) == 1 and isinstance(op.results[0].type, TensorType)
    subject = op.results[0] if of_view else value_at(use)
    keeps_contents = facts.needs_contents(use) and bool(facts.definitions(subject))
    record(lambda: _explanation(op, subject, keeps_contents, describe(analysis, use)))
    return _Copy(use, of_view, keeps_contents)


def _plan_yield(use: Use) -> _Copy:
    because = "the loop may write to what it carries, and this is not known to be a buffer that it alone has"
    advice = "compute it with the loop's argument at the same position as the destination"
    record(lambda: _explanation(use[0], value_at(use), True, Reason("loop-yield", because, advice)))
    return _Copy(use, of_view=False, keeps_contents=True)


def _explanation(op: Op, value: Value, copies: bool, reason: Reason) -> Explanation:
    return Explanation(op.location, name_of(value), True, copies, byte_size(value.type), reason)
