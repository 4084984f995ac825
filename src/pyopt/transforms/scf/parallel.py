"""The parallel loops of `scf` become simpler ones."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import arith, cf, scf, tensor
from pyopt.ir import I1, TENSOR_TYPES, Op, Value
from pyopt.manager import Pass
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import (
    Emitter,
    Range,
    constant,
    current_rewriter,
    emit,
    insert,
    loops_carrying,
    lower,
    new_parallel_loop,
)
from pyopt.transforms.base import TransformError

_FORALL_TO_PARALLEL = Patterns()
_FORALL_TO_FOR = Patterns()
_PARALLEL_TO_FOR = Patterns()


class SCFForallToFor(Pass, name="scf-forall-to-for"):
    """Turn each `scf.forall` into a nest of `scf.for`."""

    def run(self, op: Op) -> None:
        lower(op, _FORALL_TO_FOR)


class SCFForallToParallel(Pass, name="scf-forall-to-parallel"):
    """Turn each bufferized `scf.forall` into `scf.parallel`."""

    def run(self, op: Op) -> None:
        lower(op, _FORALL_TO_PARALLEL)


def forall_to_for(op: Op) -> list[scf.For]:
    """Replace one `scf.forall`, and return the new loops, outermost first."""
    return [loop for loop in _replace_forall(op, _FORALL_TO_FOR) if isinstance(loop, scf.For)]


def forall_to_parallel(op: Op) -> scf.Parallel:
    if op.results:
        raise TransformError(op, "which has results; bufferize it first")
    (loop,) = (loop for loop in _replace_forall(op, _FORALL_TO_PARALLEL) if isinstance(loop, scf.Parallel))
    return loop


def _replace_forall(op: Op, patterns: Patterns) -> list[Op]:
    """Returns the ops that are new."""
    if not isinstance(op, scf.Forall):
        raise TransformError(op, "which is not an 'scf.forall'")
    if any(step is not None and step <= 0 for step in map(arith.constant_integer, op.step)):
        raise TransformError(op, "whose step is not positive")
    old = set((parent := op.block.region.op).walk())
    lower(parent, patterns, [op])
    return [each for each in parent.walk() if each not in old]


def serialize_loops(root: Op) -> None:
    """Turn every `scf.forall` and `scf.parallel` into a nest of `scf.for`."""
    lower(root, _FORALL_TO_FOR + _PARALLEL_TO_FOR)


def serialize_tensor_reductions(root: Op) -> None:
    """Turn each `scf.parallel` that reduces tensors into `scf.for`, since its iterations would share one buffer."""
    loops = (op for op in root.walk(scf.Parallel) if any(isinstance(type, TENSOR_TYPES) for type in op.result_types))
    lower(root, _PARALLEL_TO_FOR, loops)


def _ranges(op: scf.Forall | scf.Parallel) -> list[Range]:
    return list(map(Range, op.lower, op.upper, op.step))


@_FORALL_TO_PARALLEL.on(scf.Forall, benefit=2)
@_FORALL_TO_FOR.on(scf.Forall, benefit=2)
def _bad_step(op: scf.Forall, emitter: Emitter) -> bool:
    """It is an error only if it runs: inlining may have made the step a constant in a branch that is never taken."""
    for step in map(arith.constant_integer, op.step):
        if step is not None and step <= 0:
            insert(cf.Assert(constant(0, I1), f"'{op.name}' needs a positive step, not {step}"))
            return emitter.replace(op, op.inits)
    return False


@_FORALL_TO_PARALLEL.on(scf.Forall)
def _forall_to_parallel(op: scf.Forall, emitter: Emitter) -> bool:
    if op.inits:
        raise op.error("has shared_outs, which 'scf.parallel' cannot have; run --one-shot-bufferize first")
    loop = new_parallel_loop(_ranges(op) or [Range(0, 1)])
    if op.mapping:
        loop.attributes["mapping"] = op.properties["mapping"]
    inside = emitter.at(loop.body_block)
    inside.inline_body(op.body_block, loop.body_block.arguments[: op.rank])
    inside.insert(scf.Reduce.build())
    return emitter.erase(op)


@_FORALL_TO_FOR.on(scf.Forall)
def _forall_to_for(op: scf.Forall, emitter: Emitter) -> bool:
    def body(indices: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
        end, updated, inside = (
            op.in_parallel,
            list(carried),
            current_rewriter(),
        )
        writes = [(write, write.dest.index - op.rank) for write in end.walk(tensor.ParallelInsertSlice)]
        inside.inline_block(op.body_block, [*indices, *carried])
        for write, index in writes:
            box = write.offsets, write.sizes, write.strides
            updated[index] = emit(tensor.InsertSlice(write.source, updated[index], *box))
        inside.erase(end)
        return updated

    return emitter.replace(op, loops_carrying(_ranges(op), op.inits, body))


@_PARALLEL_TO_FOR.on(scf.Parallel)
def _parallel_to_for(op: scf.Parallel, emitter: Emitter) -> bool:
    def body(indices: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
        end, inside = op.reduce_op, current_rewriter()
        inside.inline_block(op.body_block, indices)
        combined = [
            inside.inline_body(region.entry, [so_far, value])[0]
            for region, so_far, value in zip(end.reductions, carried, end.values, strict=True)
        ]
        inside.erase(end)
        return combined

    return emitter.replace(op, loops_carrying(_ranges(op), op.inits, body))
