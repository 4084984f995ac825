"""Fuses a parallel `linalg.generic` on tensors into the generic op that is its only user."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import affine, arith, linalg, tensor
from pyopt.ir import AffineMap, Op, Value
from pyopt.manager import Pass
from pyopt.rewrite import Patterns, Rewriter, apply_greedily, constant_of, scalar_of
from pyopt.transforms.canonical import CANONICAL_PATTERNS, emit_folded

_MOST_OPERANDS = 64
"""Each fusion costs as much as the consumer has operands, so a long chain is cut into pieces."""

FUSION_PATTERNS = Patterns()


class LinalgFuseElementwiseOps(Pass, name="linalg-fuse-elementwise-ops"):
    """Fuse each parallel `linalg.generic` on tensors into the generic op that is its only user."""

    def run(self, op: Op) -> None:
        # From the end, each small producer moves into a growing consumer, and not the other way round.
        outcome = apply_greedily(op, FUSION_PATTERNS + CANONICAL_PATTERNS, top_down=False)
        self.statistics["fused"] += outcome.applied["fuse_producer"]


@FUSION_PATTERNS.on(linalg.Generic)
def _merge_repeated_input(op: linalg.Generic, rewriter: Rewriter) -> bool:
    first: dict[tuple[Value, AffineMap], int] = {}
    for index, read in enumerate(zip(op.inputs, op.indexing_maps, strict=False)):
        if (twin := first.setdefault(read, index)) != index:
            rare, common = sorted(map(op.argument_for, (index, twin)), key=lambda argument: len(argument.uses))
            rewriter.replace_uses(rare, common)
            return _replace_input(op, rewriter, rare.index, [], [])
    return rewriter.fail("no input is repeated")


@FUSION_PATTERNS.on(linalg.Generic)
def _drop_needless_input(op: linalg.Generic, rewriter: Rewriter) -> bool:
    """Drop an input that is unused, or the same scalar everywhere."""
    for index, value in enumerate(op.inputs):
        argument, fill, splat = op.argument_for(index), value.op, scalar_of(constant_of(value))
        if not _covers_loops(op, index, []):
            continue
        if isinstance(fill, linalg.Fill):
            rewriter.replace_uses(argument, fill.inputs[0])
        elif splat is not None and splat.type is argument.type and not getattr(splat.type, "sign", ""):
            rewriter.replace_uses(argument, rewriter.emit(arith.Constant(splat)))
        if not argument.uses:
            return _replace_input(op, rewriter, index, [], [])
    return rewriter.fail("it needs every input")


@FUSION_PATTERNS.on(linalg.Generic)
def _detach_destination(op: linalg.Generic, rewriter: Rewriter) -> bool:
    """A destination that is wholly overwritten gives only its shape, and need not keep its producer alive."""
    for index in op.destination_indices:
        value, type = op.operands[index], op.operands[index].type
        overwritten = not op.payload_uses(index) and op.indexing_maps[index].is_permutation
        if overwritten and isinstance(value.op, linalg.Structured) and isinstance(type, ir.TensorType):
            dims = [rewriter.emit(arith.Constant.of(dim)) for dim in type.dynamic_dims]
            sizes = [emit_folded(rewriter, tensor.Dim(value, dim)) for dim in dims]
            return rewriter.set_operand(op, index, rewriter.emit(tensor.Empty(sizes, type)))
    return rewriter.fail("no destination is a result that it overwrites")


@FUSION_PATTERNS.on(linalg.Generic)
def _fuse_producer(op: linalg.Generic, rewriter: Rewriter) -> bool:
    for index, value in enumerate(op.inputs):
        if isinstance(value.op, linalg.Generic) and is_fusible(value.op, op) and fuse_input(op, index, rewriter):
            return True
    return rewriter.fail("no input comes from a parallel generic op that nothing else uses")


def simplify_inputs(op: linalg.Generic, rewriter: Rewriter) -> None:
    """Drop the inputs that are repeated, unused or uniform."""
    while _merge_repeated_input(op, rewriter) or _drop_needless_input(op, rewriter):
        pass


def fuse_input(op: linalg.Generic, index: int, rewriter: Rewriter) -> bool:
    """Compute an input in the payload, and erase its producer, a generic op for which `is_fusible` holds."""
    producer = op.operands[index].op
    assert isinstance(producer, linalg.Generic)
    loops = producer_loops(producer, op.indexing_maps[index])
    kept = [at for at in range(len(producer.operands)) if at < len(producer.inputs) or producer.payload_uses(at)]
    maps = [producer.indexing_maps[at].compose(loops) for at in kept]
    if len(producer.results[0].uses) > 1 or not _covers_loops(op, index, maps):
        return False
    with rewriter.modifying(op):
        _move_payload(producer, op, index, kept, loops, rewriter)
    _replace_input(op, rewriter, index, [producer.operands[at] for at in kept], maps)
    return rewriter.erase(producer)


def producer_loops(producer: linalg.Structured, read: AffineMap) -> AffineMap:
    """From the loops of an op that reads the producer's result through `read`, to those of the producer."""
    written = producer.indexing_maps[-1]
    return read.replace(results=[read.results[written.positions.index(loop)] for loop in range(written.num_dims)])


def is_fusible(producer: linalg.Structured, consumer: linalg.Structured) -> bool:
    return (
        len(producer.results) == 1
        and all(user is consumer for user, _ in producer.results[0].uses)
        and not any(value is producer.results[0] for value in consumer.outputs)
        and producer.parent is consumer.parent  # from outside a loop, it would be computed again in each iteration
        and len(producer.operands) + len(consumer.operands) <= _MOST_OPERANDS
        and producer.indexing_maps[-1].is_permutation
        and "reduction" not in producer.iterator_types
        and ir.has_no_effects(producer)
    )


def _covers_loops(op: linalg.Generic, index: int, maps: Sequence[AffineMap]) -> bool:
    """Whether each loop would still have a size, with `maps` in place of that of one input."""
    remaining = (*op.indexing_maps[:index], *maps, *op.indexing_maps[index + 1 :])
    return {loop for map in remaining for loop in map.positions} >= set(range(op.num_loops))


def _move_payload(
    producer: linalg.Generic, op: linalg.Generic, index: int, kept: Sequence[int], loops: AffineMap, rewriter: Rewriter
) -> None:
    """The new arguments follow that of input `index`, which is left unused. `loops` gives the producer's loops."""
    within = rewriter.at(op.payload, op.payload.first)
    for offset, at in enumerate(kept, start=1):
        old = producer.argument_for(at)
        rewriter.replace_uses(old, op.payload.add_argument(old.type, old.location, index + offset))
    for nested in producer.payload:
        if isinstance(nested, linalg.Index):
            indices = [within.emit(linalg.Index(loop)) for loop in range(op.num_loops)]
            position = affine.Apply(loops.replace(results=[loops.results[nested.dim]]), indices)
            rewriter.replace(nested, emit_folded(within, position))
        elif nested is not producer.payload.last:
            within.move(nested)
    rewriter.replace_uses(op.argument_for(index), producer.yielded[0])


def _replace_input(
    op: linalg.Generic, rewriter: Rewriter, index: int, inputs: Sequence[Value], maps: Sequence[AffineMap]
) -> bool:
    with rewriter.modifying(op):
        op.payload.erase_argument(index)
        op.indexing_maps = (*op.indexing_maps[:index], *maps, *op.indexing_maps[index + 1 :])
        op.inputs = [*op.inputs[:index], *inputs, *op.inputs[index + 1 :]]
    return True
