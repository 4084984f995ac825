"""Turns the decisions into `bufferization.alloc_tensor` ops, after which every operand can be in place."""

from __future__ import annotations

from pyopt.bufferize.explain.explanations import Explanation, Reason, name_of, record
from pyopt.bufferize.explain.obstacles import describe
from pyopt.bufferize.one_shot.analysis.decisions import Analysis
from pyopt.bufferize.one_shot.interface import value_at
from pyopt.bufferize.one_shot.rewriter import builder_before
from pyopt.bufferize.one_shot.unranked import measure
from pyopt.dialects import arith, bufferization, tensor
from pyopt.ir import INDEX, Builder, Op, TensorType, Use, Value, byte_size, element_of


class _Copy:
    """One new buffer. It is planned from the analysis, which is void once the IR changes, and made afterwards."""

    def __init__(self, use: Use, of_view: bool, keeps_contents: bool) -> None:
        self.use = use
        self.of_view = of_view
        """Copying the view that the op makes, rather than all of its operand, moves fewer bytes."""
        self.keeps_contents = keeps_contents

    def insert(self) -> Op:
        """Returns the op that allocates."""
        op, index = self.use
        if self.of_view:
            view = op.results[0]
            uses = list(view.uses)
            copy = self._allocate(Builder.after(op), view)
            for user, position in uses:
                user.set_operand(position, copy.result)
            return copy
        builder, operand = builder_before(op), op.operands[index]
        if isinstance(operand.type, TensorType):
            copy = self._allocate(builder, operand)
            op.set_operand(index, copy.result)
        else:
            flat, shape = _flattened(builder, operand)
            copy = self._allocate(builder, flat)
            op.set_operand(index, builder.emit(tensor.Reshape(copy.result, shape, operand.type)))
        return copy

    def _allocate(self, builder: Builder, like: Value) -> bufferization.AllocTensor:
        type = like.type
        assert isinstance(type, TensorType)
        if self.keeps_contents:
            copy = builder.insert(bufferization.AllocTensor((), type, copy=like))
        else:
            sizes = [builder.emit(tensor.Dim(like, builder.emit(arith.Constant.of(dim)))) for dim in type.dynamic_dims]
            copy = builder.insert(bufferization.AllocTensor(sizes, type))
        copy.result.name = like.name
        return copy


def _flattened(builder: Builder, unranked: Value) -> tuple[Value, Value]:
    """The elements in a tensor of rank 1, and the shape that they had."""
    rank = builder.emit(tensor.Rank(unranked))
    shape, count = measure(builder, unranked, rank, builder.emit(tensor.Empty([rank], TensorType((None,), INDEX))))
    flat_shape = builder.emit(tensor.FromElements([count], TensorType((1,), INDEX)))
    return builder.emit(tensor.Reshape(unranked, flat_shape, TensorType((None,), element_of(unranked.type)))), shape


def insert_copies(analysis: Analysis) -> dict[Op, Value]:
    """Returns each new op, with the tensor that it stands in for."""
    made = {}
    for copy in plan_copies(analysis):
        original = copy.use[0].results[0] if copy.of_view else value_at(copy.use)
        made[copy.insert()] = original
    return made


def plan_copies(analysis: Analysis) -> list[_Copy]:
    """Records an explanation for each, and leaves the IR as it is."""
    context, plan = analysis.context, []
    for op in analysis.facts.tensor_ops if analysis.obstacles else ():
        for use in ((op, index) for index in range(len(op.operands))):
            if use in analysis.obstacles and context.model(op):
                plan.append(_plan_operand(analysis, use))
    for op in analysis.facts.tensor_ops if not analysis.copy_before_write else ():
        if op.regions and (model := context.model(op)):
            plan += [_plan_yield(use) for use in model.copied_yields(op, analysis)]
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
