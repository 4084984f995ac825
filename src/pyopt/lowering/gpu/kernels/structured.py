"""Structured ops and copies become parallel loops, with one iteration for each thread that they can use."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.analysis.self_overlap import is_one_to_one
from pyopt.dialects import linalg, memref
from pyopt.ir import Op, Value
from pyopt.lowering.gpu.kernels.loops import is_in_parallel_loop
from pyopt.lowering.gpu.options import Trusting
from pyopt.lowering.loops.linalg_to_loops import convert_linalg_to_loops
from pyopt.lowering.loops.overlap_guards import guard_overlaps
from pyopt.manager import Pass
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.rewrite.emit.indices import expand_map
from pyopt.rewrite.emit.layout import Layout
from pyopt.rewrite.emit.nests import (
    Range,
    enter_body,
    enter_branches,
    enter_loops,
    enter_parallel,
    for_nest,
    parallel_loop,
)

_TO_LOOPS = Patterns()


class GPUGuardOverlaps(Trusting, name="gpu-guard-overlaps"):
    """Where the operands of a linalg op may overlap, test that at run time, and use sequential loops if they do."""

    def run(self, op: ir.Op) -> None:
        guard_overlaps(op, op.walk(), disjoint_arguments=self.assume_disjoint)


class GPULinalgToParallelLoops(Pass, name="gpu-linalg-to-parallel-loops"):
    """Turn each linalg op on memrefs, and each strided copy, into one scf.parallel with its reductions inside."""

    def run(self, op: ir.Op) -> None:
        expose_parallelism(op)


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
    if any(is_one_to_one(output) is False for output in op.outputs):
        outer = []
    inner = [dim for dim in range(op.num_loops) if dim not in outer]
    in_registers = all(expr.dims.isdisjoint(inner) for map in written for expr in map.results)
    ranges = [Range(0, emitter.size(op.operands[operand], dim)) for operand, dim in op.loop_sources]
    loop = parallel_loop(emitter, [ranges[dim] for dim in outer] or [Range(0, 1)])
    thread = enter_body(emitter, loop)
    counters = dict.fromkeys(inner, emitter.constant(0)) | dict(zip(outer, loop.induction_variables, strict=False))

    def indices(at: Emitter, map: ir.AffineMap) -> list[Value]:
        with at:
            return at.values(expand_map(map, [counters[dim] for dim in range(op.num_loops)]))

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
    if len(types) < 2 or (all(map(memref.is_contiguous, types)) and not is_in_parallel_loop(op)):
        return False
    source, target = op.operands
    ranges = [Range(0, emitter.size(source, dim)) for dim in range(types[0].rank)]
    if (verdict := is_one_to_one(target)) is None:
        parallel, sequential = enter_branches(emitter, Layout.of(target).is_one_to_one())
        nests = [enter_parallel(parallel, ranges), enter_loops(sequential, ranges)]
    else:
        nests = [enter_parallel(emitter, ranges) if verdict else enter_loops(emitter, ranges)]
    for inside, counters in nests:
        indices = inside.values(counters)
        inside.insert(memref.Store(inside.emit(memref.Load(source, indices)), target, indices))
    return emitter.erase(op)
