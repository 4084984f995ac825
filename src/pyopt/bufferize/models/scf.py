"""Models for the `scf` dialect."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations

from pyopt.bufferize.models._control import (
    ChoiceModel,
    CountedLoopModel,
    YieldModel,
    free_arguments,
    is_carried,
    not_owned,
    require_carried,
)
from pyopt.bufferize.one_shot.analysis.decisions import Analysis
from pyopt.bufferize.one_shot.buffer_types import BufferTypes
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.interface import MODELS, Access, BufferType, Model, is_tensor, tensors, value_at
from pyopt.bufferize.one_shot.rewriter import BufferRewriter
from pyopt.bufferize.one_shot.shared_outputs import may_repeat
from pyopt.dialects import scf
from pyopt.ir import Block, Region, Use, Value, element_of

MODELS.register(scf.If, scf.IndexSwitch, scf.ExecuteRegion)(ChoiceModel)
MODELS.register(scf.Yield, scf.Condition)(YieldModel)
MODELS.register(scf.For)(CountedLoopModel)


@MODELS.register(scf.While)
class _While(ChoiceModel):
    """A buffer stays at its position all the way round the loop, or else `scf.condition` hands on a copy."""

    def access(self, op: scf.While, index: int, context: Context) -> Access:
        if index >= len(op.results) or not _may_be_one_buffer(op.inits[index], op.results[index]):
            return Access(reads=True, writes=True, exclusive=True)
        first_half = (op.before_block.arguments[index], op.condition_op.values[index])
        second_half = (op.after_block.arguments[index], op.yielded[index])
        return Access(True, True, (op.results[index],), same_if=(first_half, second_half), exclusive=True)

    def buffer_type(self, op: scf.While, value: Value, types: BufferTypes) -> BufferType:
        return types[op.after_block.arguments[value.index]] if value.op else super().buffer_type(op, value, types)

    def check(self, op: scf.While, analysis: Analysis) -> None:
        require_carried(op.condition_op, op.condition_op.values, op.before_block.arguments, analysis)
        require_carried(op.after_block.terminator, op.yielded, op.after_block.arguments, analysis)

    def copied_yields(self, op: scf.While, analysis: Analysis) -> Iterator[Use]:
        halves = body_and_test(op) if analysis.context.options.precise_analysis else None
        if halves and not _is_written(halves[1], analysis):
            # One region only looks at the carried tensors, so this is a counted loop but for its test.
            ends, arguments = handed_on(halves[0]), halves[0].arguments
            free = free_arguments(op, arguments, analysis)
            yield from (ends[i] for i in not_owned(op, list(map(value_at, ends)), arguments, analysis, free))
            return
        before, after, passed = op.before_block.arguments, op.after_block.arguments, op.condition_op.values
        for index, value in enumerate(passed):
            goes_round = is_carried(index, passed, before, analysis) and is_carried(index, op.yielded, after, analysis)
            if is_tensor(value) and not goes_round:
                yield op.condition_op, index + 1
        # What `after` yields is copied by the next condition, so it is at risk only from writes within `before`.
        if _is_written(op.before_block, analysis):
            yield from ((op.after_block.terminator, index) for index in not_owned(op, op.yielded, after, analysis))


def body_and_test(loop: scf.While) -> tuple[Block, Block] | None:
    """Returns the two blocks, if one of them, the test, hands on each tensor at the position where it got it."""
    if len(loop.inits) == len(loop.results):
        for body, test in permutations([loop.after_block, loop.before_block]):
            pairs = zip(map(value_at, handed_on(test)), test.arguments, strict=True)
            if all(value is argument or not tensors([value, argument]) for value, argument in pairs):
                return body, test
    return None


def handed_on(block: Block) -> list[Use]:
    """Returns the operands by which a block of a loop passes on what is carried."""
    op = block.terminator
    first = 1 if isinstance(op, scf.Condition) else 0
    return [(op, index) for index in range(first, len(op.operands))]


def _is_written(block: Block, analysis: Analysis) -> bool:
    return any(analysis.alias_set(argument).writes for argument in tensors(block.arguments))


def _may_be_one_buffer(a: Value, b: Value) -> bool:
    """Casts and reshapes change all of a type but its element."""
    return is_tensor(a) and is_tensor(b) and element_of(a.type) is element_of(b.type)


@MODELS.register(scf.Forall)
class _Forall(Model):
    def access(self, op: scf.Forall, index: int, context: Context) -> Access:
        result = op.results[index - op.destination_indices.start]
        return Access(reads=True, writes=True, same=(result,), exclusive=True)

    def repeats(self, op: scf.Forall) -> bool:
        return may_repeat(op)

    def buffer_type(self, op: scf.Forall, value: Value, types: BufferTypes) -> BufferType:
        return types[op.inits[value.index if value.op else value.index - op.rank]]

    def rewrite(self, op: scf.Forall, rewriter: BufferRewriter) -> None:
        buffers = op.inits
        for argument, buffer in reversed(list(zip(op.shared_outs, buffers, strict=True))):
            argument.replace_uses(buffer)
            op.body_block.erase_argument(argument.index)
        mapping = op.properties.get("mapping")
        body = Region().take_blocks(op.body)
        rewriter.insert(scf.Forall(op.lower, op.upper, op.step, (), body, (), mapping, attributes=op.attributes))
        rewriter.replace(*buffers)
