"""Prepares parallel loops for a GPU: makes them from `linalg`, tiles them, and gives them to processors."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import arith, gpu, linalg, memref, scf
from pyopt.dialects.arith import constant_integer
from pyopt.ir import MixedIndex, Op, Value
from pyopt.lowering.counting import maximum, quotient, subtract, tile_size
from pyopt.lowering.emitter import Emitter, lower
from pyopt.lowering.indices import expand_map
from pyopt.lowering.linalg_to_loops import convert_linalg_to_loops
from pyopt.lowering.nests import Range, enter_parallel, for_nest, parallel_loop
from pyopt.rewrite import Pattern, Patterns

MAPPING = "mapping"

_TO_LOOPS = Patterns()


def known(index: MixedIndex) -> MixedIndex:
    """An int in place of a constant."""
    number = constant_integer(index)
    return index if number is None else number


def ranges_of(loop: scf.Parallel) -> list[Range]:
    return [Range(*map(known, bounds)) for bounds in zip(loop.lower, loop.upper, loop.step, strict=True)]


def ceil_quotient(emitter: Emitter, size: MixedIndex, step: MixedIndex) -> MixedIndex:
    return quotient(emitter, emitter.add(size, subtract(emitter, step, 1)), step)


def trip_count(emitter: Emitter, bounds: Range) -> MixedIndex:
    return ceil_quotient(emitter, maximum(emitter, subtract(emitter, bounds.upper, bounds.lower), 0), bounds.step)


def counter_at(emitter: Emitter, bounds: Range, iteration: MixedIndex) -> Value:
    return emitter.value(emitter.add(bounds.lower, emitter.multiply(iteration, bounds.step)))


def is_on_device(op: Op) -> bool:
    return any(isinstance(outer, gpu.Launch | gpu.Module) for outer in op.ancestors())


def inner_loops(loop: Op) -> list[scf.Parallel]:
    return [inner for inner in loop.walk(scf.Parallel) if inner is not loop]


def expose_parallelism(root: Op) -> None:
    """Each structured op becomes one parallel loop over its output, with its reductions inside, in registers."""
    lower(root, _TO_LOOPS)
    convert_linalg_to_loops(root, "parallel")


@_TO_LOOPS.on(linalg.Structured)
def _structured(op: linalg.Structured, emitter: Emitter) -> bool:
    maps = op.indexing_maps
    written = maps[len(op.inputs) :]
    if op.results or not written:
        return False
    # A loop that some output ignores would have threads write one element, whatever its iterator type says.
    outer = [
        dim
        for dim in dict.fromkeys(written[0].positions)
        if dim is not None and op.iterator_types[dim] == "parallel" and all(dim in map.positions for map in written)
    ]
    inner = [dim for dim in range(op.num_loops) if dim not in outer]
    in_registers = all(expr.dims.isdisjoint(inner) for map in written for expr in map.results)
    ranges = [Range(0, emitter.size(op.operands[operand], dim)) for operand, dim in op.loop_sources]
    loop = parallel_loop(emitter, [ranges[dim] for dim in outer] or [Range(0, 1)])
    thread = emitter.at(loop.body_block, emitter.at(loop.body_block).insert(scf.Reduce.build()))
    counters = dict.fromkeys(inner, emitter.constant(0)) | dict(zip(outer, loop.induction_variables, strict=False))

    def indices(at: Emitter, map: ir.AffineMap) -> list[Value]:
        return at.values(expand_map(at, map, [counters[dim] for dim in range(op.num_loops)]))

    def load(at: Emitter, operand: Value, map: ir.AffineMap) -> Value:
        return at.emit(memref.Load(operand, indices(at, map))) if isinstance(operand.type, ir.MemRefType) else operand

    def store(at: Emitter, values: Sequence[Value]) -> list[Value]:
        for value, output, map in zip(values, op.outputs, written, strict=True):
            at.insert(memref.Store(value, output, indices(at, map)))
        return []

    def body(at: Emitter, innermost: Sequence[Value], carried: Sequence[Value]) -> Sequence[Value]:
        counters.update(zip(inner, innermost, strict=True))
        for argument, value in zip(op.payload.arguments[len(op.inputs) :], carried, strict=False):
            argument.replace_uses(value)
        for operand, map, argument in zip(op.operands, maps, op.payload.arguments, strict=True):
            if argument.uses:
                argument.replace_uses(load(at, operand, map))
        for index in op.walk(linalg.Index):
            at.replace(index, counters[index.dim])
        yielded = at.inline_body(op.payload, op.payload.arguments)
        return yielded if carried else store(at, yielded)

    sums = [load(thread, *place) for place in zip(op.outputs, written, strict=True)] if inner and in_registers else []
    if totals := for_nest(thread, [ranges[dim] for dim in inner], sums, body):
        store(thread, totals)
    return emitter.erase(op)


@_TO_LOOPS.on(memref.Copy)
def _copy(op: memref.Copy, emitter: Emitter) -> bool:
    """The host can have dense buffers copied without a kernel."""
    types = [type for type in op.operand_types if isinstance(type, ir.MemRefType)]
    in_loop = any(isinstance(outer, scf.Parallel | scf.Forall) for outer in op.ancestors())
    if len(types) < 2 or (all(map(memref.is_contiguous, types)) and not in_loop):
        return False
    source, target = op.operands
    inside, counters = enter_parallel(emitter, [Range(0, emitter.size(source, dim)) for dim in range(types[0].rank)])
    indices = inside.values(counters)
    inside.insert(memref.Store(inside.emit(memref.Load(source, indices)), target, indices))
    return emitter.erase(op)


def tile_parallel_loops(root: Op, sizes: Sequence[int], *, guard: bool) -> None:
    """Tiles the innermost loops. The last tile is shortened, or with `guard`, its excess iterations do nothing."""

    def tile(op: scf.Parallel, emitter: Emitter) -> bool:
        if op.results or inner_loops(op):
            return False
        ranges, steps = ranges_of(op), [*sizes, *[1] * op.rank][: op.rank]
        trips = [trip_count(emitter, bounds) for bounds in ranges]
        tiles = parallel_loop(emitter, [Range(0, count, step) for count, step in zip(trips, steps, strict=True)])
        within = emitter.at(tiles.body_block, emitter.at(tiles.body_block).insert(scf.Reduce.build()))
        extents = [tile_size(within, *each) for each in zip(trips, tiles.induction_variables, steps, strict=True)]
        points = parallel_loop(within, [Range(0, extent) for extent in (steps if guard else extents)])
        within = emitter.at(points.body_block, emitter.at(points.body_block).insert(scf.Reduce.build()))
        numbers = list(map(within.add, tiles.induction_variables, points.induction_variables))
        for offset, extent in zip(points.induction_variables, extents, strict=True):
            if guard and isinstance(extent, Value):
                within = enter_if_below(within, offset, extent)
        within.inline_body(op.body_block, [counter_at(within, *each) for each in zip(ranges, numbers, strict=True)])
        return emitter.erase(op)

    lower(root, Patterns([Pattern("tile", (scf.Parallel,), tile)]))


def enter_if_below(emitter: Emitter, number: MixedIndex, bound: MixedIndex) -> Emitter:
    """An emitter within a new `scf.if`."""
    block = ir.Block(ops=[scf.Yield()])
    emitter.insert(scf.If(emitter.emit(arith.CmpI("ult", *emitter.values([number, bound]))), (), block, None))
    return emitter.at(block, block.last)


def map_parallel_loops(root: Op, *, innermost_first: bool) -> None:
    """Gives the outermost loops to blocks and the next to threads. `innermost_first` gives the last dimension to x."""
    for loop in root.walk(scf.Parallel):
        depth = sum(isinstance(outer, scf.Parallel) and outer is not loop for outer in loop.ancestors())
        if MAPPING not in loop.attributes:
            level = ("block", "thread")[depth : depth + 1]
            processors = ([f"{name}_{axis}" for name in level for axis in "xyz"] + ["sequential"] * loop.rank)[
                : loop.rank
            ]
            maps = map(gpu.LoopDimMap, processors[:: -1 if innermost_first else 1])
            loop.attributes[MAPPING] = ir.ArrayAttr(tuple(maps))
