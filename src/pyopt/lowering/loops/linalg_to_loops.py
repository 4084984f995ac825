"""The ops of `linalg` on memrefs become loops of loads and stores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import groupby

from pyopt import ir
from pyopt.dialects import affine, arith, linalg, math, memref, scf
from pyopt.dialects.affine.validity import is_valid_symbol
from pyopt.ir import AffineMap, MixedIndex, Op, Value
from pyopt.ir.graph.operators import current_builder
from pyopt.lowering.loops.passes import LoopKind
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit import (
    Emitter,
    Range,
    as_values,
    constant,
    emit,
    insert,
    loops_carrying,
    lower,
    maximum,
    new_parallel_loop,
    size_of,
    within,
)
from pyopt.rewrite.emit.indices import expand_map


def convert_linalg_to_loops(root: Op, kind: LoopKind, ops: Sequence[Op] | None = None) -> None:
    """Converts `ops`, by default all within `root`. An op with a tensor operand is left alone."""
    patterns = [
        Pattern("structured", (linalg.Structured,), partial(_structured, kind)),
        Pattern("softmax", (linalg.Softmax,), partial(_softmax, kind)),
    ]
    lower(root, Patterns(patterns), ops)


def _has_tensors(op: Op) -> bool:
    return any(isinstance(type, ir.TensorType) for type in op.operand_types)


@contextmanager
def _loop_nest(kind: LoopKind, sizes: Sequence[MixedIndex], iterators: Sequence[str]) -> Iterator[list[Value]]:
    """Enters loops from 0 to each size, and gives their induction variables."""
    indices: list[Value] = []

    def enter(loop: Op, terminator: Op) -> None:
        indices.extend(loop.regions[0].entry.arguments)
        nest.enter_context(within(loop.regions[0].entry, terminator))

    with ExitStack() as nest:
        for iterator, group in groupby(zip(iterators, sizes, strict=True), key=lambda loop: loop[0]):
            if kind == "parallel" and iterator == "parallel":
                enter(new_parallel_loop([Range(0, size) for _, size in group]), scf.Reduce.build())
                continue
            for _, size in group:
                if kind == "affine":
                    enter(insert(affine.For.build(0, size)), affine.Yield())
                else:
                    lower, upper, step = as_values(Range(0, size))
                    enter(insert(scf.For.build(lower, upper, step)), scf.Yield())
        yield indices


def _possible_kind(kind: LoopKind, sizes: Sequence[MixedIndex], op: Op) -> LoopKind:
    """Only a valid symbol can bound an affine loop."""
    if kind == "affine" and not all(isinstance(size, int) or is_valid_symbol(size, op) for size in sizes):
        return "scf"
    return kind


def _structured(kind: LoopKind, op: linalg.Structured, emitter: Emitter) -> bool:
    if _has_tensors(op):
        return False
    sizes = [size_of(op.operands[operand], dim) for operand, dim in op.loop_sources]
    kind, maps = _possible_kind(kind, sizes, op), op.indexing_maps

    @cache
    def at(map: AffineMap) -> list[Value]:
        return as_values(expand_map(map, point))

    @cache
    def load(buffer: Value, map: AffineMap) -> Value:
        return emit(affine.Load(buffer, map, point) if kind == "affine" else memref.Load(buffer, at(map)))

    with _loop_nest(kind, sizes, op.iterator_types) as point:
        for operand, map, argument in zip(op.operands, maps, op.payload.arguments, strict=True):
            if argument.uses:
                argument.replace_uses(load(operand, map) if isinstance(operand.type, ir.MemRefType) else operand)
        for nested in op.payload:
            if isinstance(nested, linalg.Index):
                emitter.replace(nested, point[nested.dim])
        body = current_builder()
        yielded = emitter.at(body.block, body.anchor).inline_body(op.payload, op.payload.arguments)
        for value, out, map in zip(yielded, op.outputs, maps[len(op.inputs) :], strict=True):
            insert(affine.Store(value, out, map, point) if kind == "affine" else memref.Store(value, out, at(map)))
    return emitter.erase(op)


def _softmax(kind: LoopKind, op: linalg.Softmax, emitter: Emitter) -> bool:
    """Makes three sweeps along each row: for its maximum, for the powers and their sum, and to divide by that."""
    if _has_tensors(op):
        return False
    element, axis = op.input.type.element, op.dimension
    if not isinstance(element, ir.FloatType):
        raise op.error(f"can be lowered only for floats, not for {element}")
    wide = ir.F32 if element.width < ir.F32.width else element  # a narrow sum soon stops growing
    sizes = [size_of(op.input, dim) for dim in range(op.input.type.rank)]
    length = sizes.pop(axis)

    def sweep(source: Value, starts: list[float], step: Callable[..., list[Value]]) -> Sequence[Value]:
        def body(position: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
            indices = [*row[:axis], *position, *row[axis:]]
            value = emit(memref.Load(source, indices))
            return step(indices, value if wide is element else emit(arith.ExtF(value, wide)), *carried)

        return loops_carrying([Range(0, length)], [constant(start, wide) for start in starts], body)

    def store(indices: list[Value], value: Value) -> Value:
        insert(memref.Store(value if wide is element else emit(arith.TruncF(value, element)), op.output, indices))
        return value

    def normalize(indices: list[Value], power: Value) -> list[Value]:
        store(indices, power / total)
        return []

    with _loop_nest(_possible_kind(kind, sizes, op), sizes, ["parallel"] * len(sizes)) as row:
        (peak,) = sweep(op.input, [float("-inf")], lambda at, x, so_far: [maximum(so_far, x)])
        (total,) = sweep(op.input, [0], lambda at, x, so_far: [so_far + store(at, emit(math.Exp(x - peak)))])
        sweep(op.output, [], normalize)
    return emitter.erase(op)
