"""The ops of `affine` become those of `scf`, `arith`, `memref` and `vector`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from pyopt import ir
from pyopt.dialects import affine, arith, builtin, memref, scf, vector
from pyopt.ir import MixedIndex, Op, Region, Type, Value
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import (
    Emitter,
    Range,
    all_of,
    as_value,
    as_values,
    compare,
    constant,
    emit,
    insert,
    lower,
    new_parallel_loop,
    within,
)
from pyopt.rewrite.emit.combining import AFFINE_KINDS, combine, identity
from pyopt.rewrite.emit.indices import divide, expand_map

_PATTERNS = Patterns()


def lower_affine(root: Op) -> None:
    lower(root, _PATTERNS)


def _indices(applied: affine.AppliedMap) -> list[Value]:
    return as_values(expand_map(*applied))


def _extremum(choose: type[Op], applied: affine.AppliedMap) -> Value:
    return reduce(lambda a, b: emit(choose(a, b)), _indices(applied))


@_PATTERNS.on(affine.Apply, affine.Min, affine.Max)
def _apply(op: affine.MapOp, emitter: Emitter) -> bool:
    return emitter.replace(op, _extremum(arith.MaxSI if isinstance(op, affine.Max) else arith.MinSI, op.applied))


def _inner_sizes(basis: Sequence[MixedIndex], indices: Sequence[Value]) -> Sequence[MixedIndex]:
    """The sizes for all indices but the outermost."""
    return basis[len(basis) - len(indices) + 1 :]


@_PATTERNS.on(affine.DelinearizeIndex)
def _delinearize(op: affine.DelinearizeIndex, emitter: Emitter) -> bool:
    rest: MixedIndex = op.linear_index
    indices = []
    for size in reversed(_inner_sizes(op.basis, op.indices)):
        indices.append(divide("mod", rest, size))
        rest = divide("floordiv", rest, size)
    return emitter.replace(op, as_values([rest, *reversed(indices)] if op.indices else []))


@_PATTERNS.on(affine.LinearizeIndex)
def _linearize(op: affine.LinearizeIndex, emitter: Emitter) -> bool:
    total: MixedIndex = op.indices[0] if op.indices else 0
    for index, size in zip(op.indices[1:], _inner_sizes(op.basis, op.indices), strict=True):
        total = total * size + index
    return emitter.replace(op, as_value(total))


@_PATTERNS.on(affine.Load)
def _load(op: affine.Load, emitter: Emitter) -> bool:
    return emitter.replace(op, memref.Load(op.memref, _indices(op.applied)))


@_PATTERNS.on(affine.Store)
def _store(op: affine.Store, emitter: Emitter) -> bool:
    return emitter.replace(op, memref.Store(op.value, op.memref, _indices(op.applied)))


@_PATTERNS.on(affine.VectorLoad)
def _vector_load(op: affine.VectorLoad, emitter: Emitter) -> bool:
    return emitter.replace(op, vector.Load(op.memref, _indices(op.applied), op.result.type))


@_PATTERNS.on(affine.VectorStore)
def _vector_store(op: affine.VectorStore, emitter: Emitter) -> bool:
    return emitter.replace(op, vector.Store(op.value, op.memref, _indices(op.applied)))


@_PATTERNS.on(affine.Prefetch)
def _prefetch(op: affine.Prefetch, emitter: Emitter) -> bool:
    access, cache = "write" if op.is_write else "read", "data" if op.is_data else "instr"
    return emitter.replace(op, memref.Prefetch(op.memref, _indices(op.applied), access, op.locality, cache))


@_PATTERNS.on(affine.DmaStart)
def _dma_start(op: affine.DmaStart, emitter: Emitter) -> bool:
    source, target, tag = ([buffer, *_indices(applied)] for buffer, applied in op.places)
    count, *striding = op.counts
    return emitter.replace(op, memref.DmaStart([*source, *target, count, *tag, *striding]))


@_PATTERNS.on(affine.DmaWait)
def _dma_wait(op: affine.DmaWait, emitter: Emitter) -> bool:
    ((tag, applied),) = op.places
    return emitter.replace(op, memref.DmaWait(tag, _indices(applied), *op.counts))


def _as_scf(emitter: Emitter, region: Region) -> Region:
    """Takes the blocks of a region, and makes them end in `scf.yield`."""
    for block in region:
        end = block.terminator
        emitter.at(block, end).replace(end, scf.Yield(end.operands, location=end.location))
    return Region().take_blocks(region)


@_PATTERNS.on(affine.For)
def _for(op: affine.For, emitter: Emitter) -> bool:
    if op.step == 0:
        raise op.error("cannot be lowered with a step of 0")
    start, end = _extremum(arith.MaxSI, op.lower), _extremum(arith.MinSI, op.upper)
    return emitter.replace(op, scf.For(start, end, constant(op.step), op.inits, _as_scf(emitter, op.body)))


@_PATTERNS.on(affine.If)
def _if(op: affine.If, emitter: Emitter) -> bool:
    points = op.condition
    sides = expand_map(ir.AffineMap(points.num_dims, points.num_symbols, points.constraints), op.inputs)
    tests = [
        compare("eq" if is_equality else "sge", side, 0)
        for side, is_equality in zip(sides, points.equalities, strict=True)
    ]
    holds = all_of(tests)
    return emitter.replace(op, scf.If(holds, op.result_types, *(_as_scf(emitter, region) for region in op.regions)))


@_PATTERNS.on(affine.Parallel)
def _parallel(op: affine.Parallel, emitter: Emitter) -> bool:
    if any(step <= 0 for step in op.steps):
        raise op.error(f"can be lowered only with positive steps, not {list(op.steps)}")
    ranges = [
        Range(_extremum(arith.MaxSI, start), _extremum(arith.MinSI, end), step)
        for start, end, step in zip(op.lower, op.upper, op.steps, strict=True)
    ]
    types = [_signless(op, kind, type) for kind, type in zip(op.reductions, op.result_types, strict=True)]
    kinds = [AFFINE_KINDS.get(kind, kind) for kind in op.reductions]
    starts = [emit(identity(kind, type)) for kind, type in zip(kinds, types, strict=True)]
    loop = new_parallel_loop(ranges or [Range(0, 1)], starts)
    if "mapping" in op.attributes:
        loop.attributes["mapping"] = op.attributes["mapping"]
    with emitter.at(loop.body_block) as inside:
        values = inside.inline_body(op.body_block, loop.body_block.arguments[: op.rank])
        end = insert(scf.Reduce.build(list(map(_cast, values, types))))
    for kind, region in zip(kinds, end.reductions, strict=True):
        with within(region.entry):
            insert(scf.ReduceReturn(combine(kind, *region.entry.arguments)))
    return emitter.replace(op, list(map(_cast, loop.results, op.result_types)))


def _signless(op: Op, kind: str, type: Type) -> Type:
    """The type in which a reduction is computed, since `arith` takes no sign."""
    if kind == "assign" or not isinstance(type, ir.IntegerType | ir.FloatType):
        raise op.error(f"cannot be lowered with the reduction '{kind}', which has no identity")
    return ir.IntegerType(type.width) if isinstance(type, ir.IntegerType) else type


def _cast(value: Value, type: Type) -> Value:
    return value if value.type is type else emit(builtin.UnrealizedConversionCast([value], [type]))
