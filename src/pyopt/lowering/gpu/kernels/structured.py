"""Structured ops and copies become parallel loops, with one iteration for each thread that they can use."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.analysis.self_overlap import is_one_to_one
from pyopt.dialects import linalg, memref, scf
from pyopt.ir import Value
from pyopt.lowering.gpu.kernels.loops import is_in_parallel_loop
from pyopt.lowering.gpu.options import Trusting
from pyopt.lowering.loops.linalg_to_loops import convert_linalg_to_loops
from pyopt.lowering.loops.overlap_guards import guard_overlaps
from pyopt.manager import Pass
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import (
    Emitter,
    Range,
    as_values,
    constant,
    current_rewriter,
    emit,
    if_else,
    insert,
    loops,
    loops_carrying,
    lower,
    new_parallel_loop,
    parallel_loops,
    size_of,
    within,
)
from pyopt.rewrite.emit.arithmetic import emit_size
from pyopt.rewrite.emit.indices import expand_map
from pyopt.rewrite.emit.layout import Layout
from pyopt.transforms.linalg.forms.generalize import replace_indices
from pyopt.transforms.linalg.matching.regular import domain_of, kept_loops

_TO_LOOPS = Patterns()


class GPUGuardOverlaps(Trusting, name="gpu-guard-overlaps"):
    """Where the operands of a linalg op may overlap, test that at run time, and use sequential loops if they do."""

    def run(self, op: ir.Op) -> None:
        guard_overlaps(op, op.walk(), disjoint_arguments=self.assume_disjoint)


class GPULinalgToParallelLoops(Pass, name="gpu-linalg-to-parallel-loops"):
    """Turn each linalg op on memrefs, and each strided copy, into one scf.parallel with its reductions inside."""

    def run(self, op: ir.Op) -> None:
        lower(op, _TO_LOOPS)
        convert_linalg_to_loops(op, "parallel")


@_TO_LOOPS.on(linalg.Structured)
def _structured(op: linalg.Structured, emitter: Emitter) -> bool:
    """A thread computes one element of each output, and carries it through the reductions in a register."""
    maps = op.indexing_maps
    written = maps[len(op.inputs) :]
    if op.results or not written:
        return False
    # A loop that some output ignores would have threads write one element, whatever its iterator type says.
    parallel = [loop for loop in kept_loops(op) if op.iterator_types[loop] == "parallel"]
    repeats = any(is_one_to_one(output) is False for output in op.outputs)
    outer = [] if repeats else sorted(parallel, key=written[0].positions.index)
    inner = [loop for loop in range(op.num_loops) if loop not in outer]
    in_registers = inner and all(expr.dims.isdisjoint(inner) for map in written for expr in map.results)
    ranges = [Range(0, emit_size(size)) for size in domain_of(op)]
    threads = new_parallel_loop([ranges[loop] for loop in outer] or [Range(0, 1)])
    point = dict.fromkeys(inner, constant(0)) | dict(zip(outer, threads.induction_variables, strict=False))

    def indices(map: ir.AffineMap) -> list[Value]:
        return as_values(expand_map(map, [point[loop] for loop in range(op.num_loops)]))

    def load(operand: Value, map: ir.AffineMap) -> Value:
        return emit(memref.Load(operand, indices(map))) if isinstance(operand.type, ir.MemRefType) else operand

    def store(values: Sequence[Value]) -> list[Value]:
        for value, output, map in zip(values, op.outputs, written, strict=True):
            insert(memref.Store(value, output, indices(map)))
        return []

    def body(innermost: Sequence[Value], carried: Sequence[Value]) -> Sequence[Value]:
        point.update(zip(inner, innermost, strict=True))
        for argument, value in zip(op.payload.arguments[len(op.inputs) :], carried, strict=False):
            argument.replace_uses(value)
        for operand, map, argument in zip(op.operands, maps, op.payload.arguments, strict=True):
            if argument.uses:
                argument.replace_uses(load(operand, map))
        replace_indices(op, point.__getitem__)
        yielded = current_rewriter().inline_body(op.payload, op.payload.arguments)
        return yielded if carried else store(yielded)

    with within(threads.body_block, scf.Reduce.build()):
        sums = list(map(load, op.outputs, written)) if in_registers else []
        if totals := loops_carrying([ranges[loop] for loop in inner], sums, body):
            store(totals)
    return emitter.erase(op)


@_TO_LOOPS.on(memref.Copy)
def _copy(op: memref.Copy, emitter: Emitter) -> bool:
    """The host can have dense buffers copied without a kernel."""
    types = [type for type in op.operand_types if isinstance(type, ir.MemRefType)]
    if len(types) < 2 or (all(map(memref.is_contiguous, types)) and not is_in_parallel_loop(op)):
        return False
    source, target = op.operands
    ranges = [Range(0, size_of(source, dim)) for dim in range(types[0].rank)]

    def copy(*, in_parallel: bool) -> None:
        with (parallel_loops if in_parallel else loops)(ranges) as point:
            indices = as_values(point)
            insert(memref.Store(emit(memref.Load(source, indices)), target, indices))

    if (verdict := is_one_to_one(target)) is None:
        parallel, sequential = if_else(Layout.of(target).is_one_to_one())
        with parallel:
            copy(in_parallel=True)
        with sequential:
            copy(in_parallel=False)
    else:
        copy(in_parallel=verdict)
    return emitter.erase(op)
