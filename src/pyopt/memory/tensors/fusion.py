"""Fuses elementwise producers into their consumers, where that computes nothing twice and keeps no more memory live.

    %e = linalg.exp ins(%x) ...                 becomes    %s = linalg.generic ins(%x, %y) ... { exp(x) + y }
    %s = linalg.add ins(%e, %y) ...

Fusion ends the live range of %e, but makes that of %x last until the consumer. So it pays only if what the producer
reads is live there anyway, or is no larger than what it gave.
"""

from __future__ import annotations

from pyopt import ir
from pyopt.bufferize.one_shot.interface import tensors
from pyopt.dialects import arith, linalg, tensor
from pyopt.ir import Builder, Op, Region, Value
from pyopt.manager import Pass
from pyopt.memory.tensors.uses import VIEWS, Uses, analyse_functions, weight
from pyopt.rewrite import Rewriter, constant_of, scalar_of
from pyopt.transforms.linalg.forms.elementwise_fusion import fuse_input, is_fusible, simplify_inputs
from pyopt.transforms.linalg.forms.generalize import generalize

_MOST_INPUTS = 16
"""Beyond that a loop has more streams than a processor follows, and each step here grows slow."""
_MOST_BETWEEN = 16
"""How far to look for an allocation between a producer and its consumer."""
_SLACK = 1.125
"""A fused op may keep a little more live than its input did, as when a matrix comes with a vector of scales."""


class FuseForMemory(Pass, name="fuse-for-memory"):
    """Fuse elementwise ops where that computes nothing twice and keeps no more memory alive."""

    def run(self, op: Op) -> None:
        for conversion in op.walk(linalg.Structured):
            if _widens(conversion):
                _give_to_each_reader(conversion)
        for uses in analyse_functions(op, linalg.Structured):
            # From the end, each small producer moves into a growing consumer, and not the other way round.
            for each in reversed(uses.ops()):
                if each.erased or not each.results:
                    continue
                if ir.is_dead(each):
                    each.erase()
                elif isinstance(each, linalg.Structured) and _may_grow(kept := _without_unused_results(each, uses)):
                    self.statistics["fused"] += _Consumer(kept, uses).absorb()


def _widens(op: linalg.Structured) -> bool:
    """Whether the op only converts to a wider type, which costs less to do again than to load the result."""
    first = op.payload.first
    is_conversion = isinstance(first, arith.ExtF | arith.ExtSI | arith.ExtUI) and first.next is op.payload.last
    return is_conversion and len(op.operands) == 2 and len(op.results) == 1 and not op.payload_uses(1)


def _give_to_each_reader(op: linalg.Structured) -> None:
    """Clone the op for each reader, if each can then fuse it. The clones stand beside it, so that no read moves."""
    result = op.results[0]
    for user, index in result.uses:
        if not (isinstance(user, linalg.Structured) and user.block is op.block and index < len(user.inputs)):
            return
        if not (_may_grow(user) and _reads_once(user, user.indexing_maps[index])):
            return
    for user in result.users[1:]:
        twin = Builder.before(op).emit(op.clone())
        user.set_operands([twin if operand is result else operand for operand in user.operands])


def _may_grow(op: linalg.Structured) -> bool:
    """The payload of a contraction or convolution stays a plain multiply-add, which back ends look for."""
    is_plain = len(op.inputs) == 1 or "reduction" not in op.iterator_types
    return is_plain and not isinstance(op, linalg.Copy) and len(op.operands) <= _MOST_INPUTS


class _Consumer:
    def __init__(self, op: linalg.Structured, uses: Uses) -> None:
        self._op, self._uses = op, uses
        self._position = uses.start[op]
        self._is_simplified = False

    def absorb(self) -> int:
        count = 0
        refused: dict[Value, None] = {}
        if any(map(_is_uniform, self._op.inputs)):
            self._simplify()
        while len(self._op.inputs) < _MOST_INPUTS:
            worthy = (value for value in reversed(self._op.inputs) if value not in refused and self._is_worth(value))
            if (value := next(worthy, None)) is None:
                break
            if self._fuse(value):
                count += 1
            else:
                refused[value] = None
        return count

    def _simplify(self) -> linalg.Generic:
        self._op = op = self._generalize(self._op)
        if not self._is_simplified:
            simplify_inputs(op, Rewriter(op.block, op, op.location))
            self._is_simplified = True
        return op

    def _generalize(self, op: linalg.Structured) -> linalg.Generic:
        generic = generalize(op)
        self._uses.stands_for(generic, op)
        return generic

    def _fuse(self, value: Value) -> bool:
        op = self._simplify()
        if value not in op.inputs:
            return False
        assert isinstance(value.op, linalg.Structured)
        index, read = op.inputs.index(value), _tensors_read(value.op)
        self._generalize(value.op)
        if not fuse_input(op, index, Rewriter(op.block, op, op.location)):
            return False
        for contents in map(self._uses.contents, read):
            contents.last_use = max(contents.last_use, self._position)
        self._is_simplified = False
        self._simplify()
        return True

    def _is_worth(self, value: Value) -> bool:
        op, producer = self._op, value.op
        if not isinstance(producer, linalg.Structured) or isinstance(producer, linalg.Copy | linalg.Fill):
            return False
        if not is_fusible(producer, op):
            return False
        maps = {op.indexing_maps[index] for _, index in value.uses}
        if len(maps) > 1 or not _reads_once(op, *maps):
            return False
        read = _tensors_read(producer)
        return all(self._can_wait(source, producer) for source in read) and self._saves(producer, read)

    def _can_wait(self, source: Value, producer: linalg.Structured) -> bool:
        """The consumer itself may write to the source, if it would do so in step with reading it."""
        op, uses = self._op, self._uses
        in_step = source in op.outputs and all(map.is_identity for each in (op, producer) for map in each.indexing_maps)
        until = self._position - 1 if in_step and source in producer.inputs else self._position
        return uses.is_stable(source, uses.start[producer], until)

    def _saves(self, producer: Op, read: list[Value]) -> bool:
        """Until the consumer runs, what the producer reads would be live in place of its result."""
        sources = dict.fromkeys(map(self._uses.contents, read))
        dying = (each.value for each in sources if each.last_use < self._position)
        held = sum(weight(value) for value in dying if value.op and not isinstance(value.op, arith.Constant))
        return held <= _SLACK * weight(producer.results[0]) or self._follows_closely(producer)

    def _follows_closely(self, producer: Op) -> bool:
        """Whether no tensor is computed between the two."""
        for count, op in enumerate(producer.later_ops(self._op), 1):
            computes = op.regions or (
                tensors(op.results) and not isinstance(op, (*VIEWS, tensor.Empty, arith.Constant))
            )
            if computes or count == _MOST_BETWEEN:
                return False
        return True


def _is_uniform(value: Value) -> bool:
    is_splat = isinstance(value.type, ir.TensorType) and scalar_of(constant_of(value)) is not None
    return is_splat or isinstance(value.op, linalg.Fill)


def _tensors_read(op: linalg.Structured) -> list[Value]:
    operands = [value for index, value in enumerate(op.operands) if op.payload_uses(index)]
    return list(tensors([*operands, *(value for nested in op.payload.walk() for value in nested.operands)]))


def _reads_once(op: linalg.Structured, map: ir.AffineMap) -> bool:
    """Whether no two iterations reach one element through the map."""
    return all(size == 1 or loop in map.positions for loop, size in enumerate(op.loop_ranges))


def _without_unused_results(op: linalg.Structured, uses: Uses) -> linalg.Structured:
    """Drop unused results, such as the positions that an importer computes beside the maxima of a softmax."""
    kept = [result.index for result in op.results if result.uses]
    if len(kept) in (0, len(op.results)) or not ir.has_no_effects(op):
        return op
    needed = dict.fromkeys(op.yielded[index] for index in kept)
    for nested in reversed(op.payload):
        if any(result in needed for result in nested.results):
            needed.update(dict.fromkeys(value for inner in nested.walk() for value in inner.operands))
    operands = [*range(len(op.inputs)), *(op.destination_indices[index] for index in kept)]
    dropped = [index for index in op.destination_indices if index not in operands]
    maps = [op.indexing_maps[index] for index in operands]
    covered = {loop for map in maps for loop in map.positions} >= set(range(op.num_loops))
    if not covered or any(op.argument_for(index) in needed for index in dropped):
        return op

    iterators, payload = op.iterator_types, op.payload
    payload.terminator.set_operands([op.yielded[index] for index in kept])
    for nested in reversed(payload):
        if ir.is_dead(nested):
            nested.erase()
    for index in reversed(dropped):
        payload.erase_argument(index)
    outputs = [op.outputs[index] for index in kept]
    new = Builder.before(op).insert(linalg.Generic(op.inputs, outputs, maps, iterators, Region().take_blocks(op.body)))
    for index, result in zip(kept, new.results, strict=True):
        result.name = op.results[index].name
        op.results[index].replace_uses(result)
    uses.stands_for(new, op)
    op.erase(new)
    return new
