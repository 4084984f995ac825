"""Models for structured control flow, which `scf` and `affine` share. They work from the op's edges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pyopt.bufferize.explain.explanations import Reason, name_of
from pyopt.bufferize.one_shot.analysis.alias_sets import AliasSet
from pyopt.bufferize.one_shot.analysis.decisions import Analysis
from pyopt.bufferize.one_shot.buffer_types import BufferTypes
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import Access, BufferType, Model, is_tensor, tensors, value_at
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.ir import CallLike, CountedLoop, Op, RegionBranch, Use, Value
from pyopt.ir.traits import ExclusiveRegions

PATHS_MEET = Reason("layout", "paths with different layouts meet here", "give the tensors on all paths one layout")


class YieldModel(Model):
    """A terminator hands its buffers on as they are. Whether that is safe is for its parent's model to see to."""

    def access(self, op: Any, index: int, context: Context) -> Access:
        parent = op.parent_op
        if context.model(parent) is None:
            raise parent.error("yields tensors, but has no bufferization model")
        passed_on = ExclusiveRegions in parent.traits
        return Access(reads=True, same=(parent.results[index],) if passed_on else (), in_place=True)

    def rewrite(self, op: Any, rewriter: BufferRewriter) -> None:
        rewriter.keep()


class ChoiceModel(Model):
    def buffer_type(self, op: Any, value: Value, types: BufferTypes) -> BufferType:
        return types.merge(value, _incoming(op, value))

    def rewrite(self, op: Any, rewriter: BufferRewriter) -> None:
        rewriter.keep()
        for edge in op.edges():
            rewriter.coerce_operands(edge.source, edge.operands, [target.type for target in edge.targets], PATHS_MEET)


class CountedLoopModel(ChoiceModel):
    """The body sees each carried tensor as a new, writable one. That is safe since the loop writes its init."""

    def access(self, op: CountedLoop, index: int, context: Context) -> Access:
        position = index - op.operand_indices("inits").start
        argument = op.iter_args[position]
        return Access(
            reads=argument if op.surely_runs else True,
            writes=True,
            same=(op.results[position],),
            same_if=((argument, op.yielded[position]),),
            exclusive=True,
        )

    def buffer_type(self, op: CountedLoop, value: Value, types: BufferTypes) -> BufferType:
        return types[op.iter_args[value.index]] if value.op else types.merge(value, _incoming(op, value))

    def check(self, op: CountedLoop, analysis: Analysis) -> None:
        require_carried(op.body_block.terminator, op.yielded, op.iter_args, analysis)

    def copied_yields(self, op: CountedLoop, analysis: Analysis) -> Iterable[Use]:
        terminator = op.body_block.terminator
        free = free_arguments(op, op.iter_args, analysis)
        return [(terminator, index) for index in not_owned(op, op.yielded, op.iter_args, analysis, free)]


def free_arguments(loop: Op, arguments: Sequence[Value], analysis: Analysis) -> frozenset[Value]:
    """Returns the iteration arguments whose buffers may change position."""
    if not analysis.context.options.precise_analysis:
        return frozenset()
    inits = zip(arguments, loop.operand_indices("inits"), strict=True)
    return frozenset(
        argument for argument, index in inits if is_tensor(argument) and _is_private(loop, index, analysis)
    )


def _is_private(loop: Op, index: int, analysis: Analysis) -> bool:
    """Whether the buffer of an init was made for the loop alone, so that any result may end up with it."""
    use: Use = (loop, index)
    while use not in analysis.obstacles:
        value = value_at(use)
        sources = analysis.facts.sources.get(value, ())
        op = value.op
        if op is None or op.parent is not loop.parent or len(value.uses) > 1 or isinstance(op, CallLike | RegionBranch):
            return False
        if len(sources) != 1:
            model = analysis.context.model(op)
            return not sources and model is not None and model.is_new(op, value)
        use = sources[0]
    return True


def _incoming(op: RegionBranch, value: Value) -> Iterator[Value]:
    for edge in op.edges():
        position = value.index - edge.targets[0].index if edge.targets else -1
        if 0 <= position < len(edge.targets) and edge.targets[position] is value:
            yield edge.source.operands[edge.operands[position]]


def is_carried(index: int, values: Sequence[Value], arguments: Sequence[Value], analysis: Analysis) -> bool:
    """Whether a terminator hands on, at this position, the very buffer that its block got there."""
    return index < len(arguments) and analysis.equivalence.are_equivalent(values[index], arguments[index])


def require_carried(terminator: Op, values: Sequence[Value], arguments: Sequence[Value], analysis: Analysis) -> None:
    if analysis.context.options.allow_return_allocs_from_loops or analysis.copy_before_write:
        return
    for index, value in enumerate(values):
        if is_tensor(value) and not is_carried(index, values, arguments, analysis):
            entered = f"{name_of(arguments[index])}, which" if index < len(arguments) else "anything that"
            raise terminator.error(
                f"hands on {name_of(value)} in another buffer than {entered} came in at that position; "
                "the option allow-return-allocs-from-loops allows this"
            )


def not_owned(
    loop: Op,
    values: Sequence[Value],
    arguments: Sequence[Value],
    analysis: Analysis,
    free: frozenset[Value] = frozenset(),
) -> Iterator[int]:
    """Yields the positions at which the next iteration could not safely write to the buffer that it is handed.

    The buffers of the `free` arguments may change position, provided that every position that they reach is free too.
    """
    order = analysis.facts.order
    carried = [is_tensor(value) and is_carried(i, values, arguments, analysis) for i, value in enumerate(values)]
    taken: set[AliasSet] = {analysis.alias_set(value) for value, kept in zip(values, carried, strict=True) if kept}
    for index, value in enumerate(values):
        if is_tensor(value) and not carried[index]:
            group = analysis.alias_set(value)
            others = set(tensors(arguments)) - set(arguments[index : index + 1])
            others -= free if free.issuperset(arguments[index : index + 1]) else set()
            if (
                group in taken
                or group.read_only is not None
                or any(alias in others or not order.is_within(alias, loop) for alias in group.values)
            ):
                yield index
            else:
                taken.add(group)
