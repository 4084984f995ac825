"""The ops of `linalg` on memrefs become loops of loads and stores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Literal, TypeAlias

from pyopt import ir
from pyopt.dialects import affine, arith, linalg, math, memref, scf
from pyopt.dialects.affine.validity import is_valid_symbol
from pyopt.ir import AffineMap, MixedIndex, Op, Value
from pyopt.manager import Pass
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.rewrite.emit.indices import expand_map
from pyopt.rewrite.emit.nests import Range, for_nest, parallel_loop

LoopKind: TypeAlias = Literal["scf", "affine", "parallel"]


class ConvertLinalgToLoops(Pass, name="convert-linalg-to-loops"):
    """Turn linalg ops on memrefs into nests of `scf.for`."""

    def run(self, op: Op) -> None:
        convert_linalg_to_loops(op, "scf")


class ConvertLinalgToAffineLoops(Pass, name="convert-linalg-to-affine-loops"):
    """Turn linalg ops on memrefs into nests of `affine.for`, or of `scf.for` where a size is no affine symbol."""

    def run(self, op: Op) -> None:
        convert_linalg_to_loops(op, "affine")


class ConvertLinalgToParallelLoops(Pass, name="convert-linalg-to-parallel-loops"):
    """Turn linalg ops on memrefs into `scf.parallel`, with `scf.for` for reductions."""

    def run(self, op: Op) -> None:
        convert_linalg_to_loops(op, "parallel")


def convert_linalg_to_loops(root: Op, kind: LoopKind, ops: Sequence[Op] | None = None) -> None:
    """Converts `ops`, by default all within `root`. An op with a tensor operand is left alone."""
    patterns = [
        Pattern("structured", (linalg.Structured,), partial(_structured, kind)),
        Pattern("softmax", (linalg.Softmax,), partial(_softmax, kind)),
    ]
    lower(root, Patterns(patterns), ops)


def _has_tensors(op: Op) -> bool:
    return any(isinstance(type, ir.TensorType) for type in op.operand_types)


def _open_loops(
    emitter: Emitter, kind: LoopKind, sizes: Sequence[MixedIndex], iterators: Sequence[str]
) -> tuple[Emitter, list[Value]]:
    """Builds loops from 0 to each size. Gives an emitter within the innermost, and the counters."""
    counters: list[Value] = []
    for iterator, group in groupby(zip(iterators, sizes, strict=True), key=lambda loop: loop[0]):
        ranges = [Range(0, size) for _, size in group]
        if kind == "parallel" and iterator == "parallel":
            emitter = _enter(emitter, parallel_loop(emitter, ranges), scf.Reduce.build(), counters)
            continue
        for bounds in ranges:
            if kind == "affine":
                emitter = _enter(emitter, emitter.insert(affine.For.build(0, bounds.upper)), affine.Yield(), counters)
            else:
                start, end, step = emitter.values(bounds)
                emitter = _enter(emitter, emitter.insert(scf.For.build(start, end, step)), scf.Yield(), counters)
    return emitter, counters


def _enter(emitter: Emitter, loop: Op, terminator: Op, counters: list[Value]) -> Emitter:
    block = loop.regions[0].entry
    counters += block.arguments
    return emitter.at(block, emitter.at(block).insert(terminator))


def _possible_kind(kind: LoopKind, sizes: Sequence[MixedIndex], op: Op) -> LoopKind:
    """Only a valid symbol can bound an affine loop."""
    if kind == "affine" and not all(isinstance(size, int) or is_valid_symbol(size, op) for size in sizes):
        return "scf"
    return kind


class _Elements:
    """Loads and stores at one point of a loop nest."""

    def __init__(self, emitter: Emitter, kind: LoopKind, counters: Sequence[Value]) -> None:
        self._emitter, self._is_affine, self._counters = emitter, kind == "affine", counters
        self._indices: dict[AffineMap, list[Value]] = {}
        self._loaded: dict[tuple[Value, AffineMap], Value] = {}

    def load(self, buffer: Value, map: AffineMap) -> Value:
        if (buffer, map) not in self._loaded:
            load = affine.Load(buffer, map, self._counters) if self._is_affine else memref.Load(buffer, self._at(map))
            self._loaded[buffer, map] = self._emitter.emit(load)
        return self._loaded[buffer, map]

    def store(self, value: Value, buffer: Value, map: AffineMap) -> None:
        if self._is_affine:
            self._emitter.insert(affine.Store(value, buffer, map, self._counters))
        else:
            self._emitter.insert(memref.Store(value, buffer, self._at(map)))

    def _at(self, map: AffineMap) -> list[Value]:
        if map not in self._indices:
            with self._emitter:
                self._indices[map] = self._emitter.values(expand_map(map, self._counters))
        return self._indices[map]


def _structured(kind: LoopKind, op: linalg.Structured, emitter: Emitter) -> bool:
    if _has_tensors(op):
        return False
    sizes = [emitter.size(op.operands[operand], dim) for operand, dim in op.loop_sources]
    kind = _possible_kind(kind, sizes, op)
    inside, counters = _open_loops(emitter, kind, sizes, op.iterator_types)
    elements, maps = _Elements(inside, kind, counters), op.indexing_maps
    for operand, map, argument in zip(op.operands, maps, op.payload.arguments, strict=True):
        if argument.uses:
            argument.replace_uses(elements.load(operand, map) if isinstance(operand.type, ir.MemRefType) else operand)
    for nested in op.payload:
        if isinstance(nested, linalg.Index):
            emitter.replace(nested, counters[nested.dim])
    yielded = inside.inline_body(op.payload, op.payload.arguments)
    for value, output, map in zip(yielded, op.outputs, maps[len(op.inputs) :], strict=True):
        elements.store(value, output, map)
    return emitter.erase(op)


def _softmax(kind: LoopKind, op: linalg.Softmax, emitter: Emitter) -> bool:
    """Three sweeps along each row: for its maximum, for the powers and their sum, and to divide by that."""
    if _has_tensors(op):
        return False
    element, axis = op.input.type.element, op.dimension
    if not isinstance(element, ir.FloatType):
        raise op.error(f"can be lowered only for floats, not for {element}")
    wide = ir.F32 if element.width < ir.F32.width else element  # a narrow sum soon stops growing
    sizes = [emitter.size(op.input, dim) for dim in range(op.input.type.rank)]
    length = sizes.pop(axis)
    row, outer = _open_loops(emitter, _possible_kind(kind, sizes, op), sizes, ["parallel"] * len(sizes))

    def sweep(source: Value, starts: list[float], step: Callable[..., list[Value]]) -> Sequence[Value]:
        def body(inside: Emitter, counters: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
            indices = [*outer[:axis], *counters, *outer[axis:]]
            value = inside.emit(memref.Load(source, indices))
            return step(inside, indices, value if wide is element else inside.emit(arith.ExtF(value, wide)), *carried)

        return for_nest(row, [Range(0, length)], [row.constant(start, wide) for start in starts], body)

    def store(inside: Emitter, indices: list[Value], value: Value) -> None:
        narrow = value if wide is element else inside.emit(arith.TruncF(value, element))
        inside.insert(memref.Store(narrow, op.output, indices))

    def maximize(inside: Emitter, indices: list[Value], value: Value, so_far: Value) -> list[Value]:
        return [inside.emit(arith.MaximumF(so_far, value))]

    def exponentiate(inside: Emitter, indices: list[Value], value: Value, so_far: Value) -> list[Value]:
        power = inside.emit(math.Exp(inside.emit(arith.SubF(value, maximum))))
        store(inside, indices, power)
        return [inside.emit(arith.AddF(so_far, power))]

    def normalize(inside: Emitter, indices: list[Value], power: Value) -> list[Value]:
        store(inside, indices, inside.emit(arith.DivF(power, total)))
        return []

    (maximum,) = sweep(op.input, [float("-inf")], maximize)
    (total,) = sweep(op.input, [0], exponentiate)
    sweep(op.output, [], normalize)
    return emitter.erase(op)
