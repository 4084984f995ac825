"""Moves loops into functions: to compile equal ones once, to share one among threads, and to keep nests shallow."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator

from pyopt import ir
from pyopt.analysis.bounds import ValueBounds
from pyopt.dialects import builtin, cf, func, linalg, scf
from pyopt.ir import Effect, MixedIndex, Op, Value
from pyopt.ir.builtin.locations import parts_of
from pyopt.ir.traits import AllocationScope, Isolated, Loop, StackAllocation, SymbolScope
from pyopt.lowering.cpu import DIVISIBLE
from pyopt.lowering.cpu.cost_model import LANES, emit_work, typical_work
from pyopt.manager import Pass, option
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit import Emitter, Range, as_values, compare, delinearize, insert, product, quotient
from pyopt.rewrite.emit.control import current_rewriter, if_else, induction_value, parallel_loops, ranges_of, trip_count
from pyopt.transforms.linalg.matching.regular import is_regular
from pyopt.transforms.outlining import Outlinable

"""Two object files would otherwise clash over the names."""
_SMALLEST_KERNEL = 1024
_DEEPEST_NEST = 10


class OutlineKernels(Pass, name="outline-kernels"):
    """Move large structured ops and parallel loops into functions, one for all that are alike."""

    def run(self, op: Op) -> None:
        bounds = ValueBounds()

        def is_kernel(op: Op) -> bool:
            fits = is_regular(op) if isinstance(op, linalg.Structured) else _suits_threads(op)
            with ir.Builder.before(op):
                return fits and typical_work(op, bounds) * LANES >= _SMALLEST_KERNEL

        for symbols, kernels in _candidates(op, is_kernel):
            names: dict[Hashable, str] = {}
            for closure in map(Outlinable, kernels):
                key = closure.structure()
                if key in names:
                    ir.Builder.before(closure.op).insert(func.Call(names[key], closure.arguments, ()))
                    closure.op.erase()
                else:
                    names[key] = closure.outline(symbols, _name_for(closure.op, "kernel"))[0].sym_name


class OutlineDeepLoops(Pass, name="outline-deep-loops"):
    """Cut nests of more than ten loops into functions, which LLVM optimizes much sooner."""

    def run(self, op: Op) -> None:
        for symbols, outermost in _candidates(op, lambda nested: Loop in nested.traits):
            for loop in outermost:
                _cut(loop, symbols)


class OutlineParallelLoops(Pass, name="outline-parallel-loops"):
    """Move large `scf.parallel` loops into functions whose work the native engine divides among threads."""

    least_work: int = option(default=100_000, help="A loop that runs about fewer instructions stays where it is.")

    def run(self, op: Op) -> None:
        pool, bounds = ConstantPool(op), ValueBounds()
        work: dict[Op, MixedIndex] = {}

        def may_be_large(loop: Op) -> bool:
            if not _suits_threads(loop):
                return False
            with Emitter(loop, pool):
                work[loop] = amount = emit_work(loop, bounds)
            return isinstance(amount, Value) or amount >= self.least_work

        for symbols, loops in _candidates(op, may_be_large):
            for loop in loops:
                assert isinstance(loop, scf.Parallel)
                self._outline(loop, work[loop], symbols, pool)

    def _outline(self, loop: scf.Parallel, work: MixedIndex, symbols: ir.SymbolTable, pool: ConstantPool) -> None:
        closure = Outlinable(loop)
        function = closure.declare(symbols, _name_for(loop, "parallel"), [ir.INDEX, ir.INDEX])
        function.attributes[DIVISIBLE] = ir.UNIT

        def call(part: int, parts: int) -> None:
            insert(func.Call(function.sym_name, [*as_values([part, parts]), *closure.arguments], ()))

        with Emitter(loop, pool):
            if isinstance(work, Value):
                large, small = if_else(compare("uge", work, self.least_work))
                with small:  # only a call for the whole goes to the threads
                    call(0, 2)
                    call(1, 2)
                with large:
                    call(0, 1)
            else:
                call(0, 1)
        closure.move_into(function)
        with Emitter(loop, pool):
            _divide(loop, *function.body.entry.arguments[:2])


def _name_for(op: Op, kind: str) -> str:
    """Such as `kernel_matmul_line12`, so that a profiler or a debugger leads back to the source."""
    chief = parts_of(op.location)[0]
    stem = f"_{op.name.partition('.')[2]}" if isinstance(op, linalg.Structured) else ""
    return kind + stem + (f"_line{chief.line}" if isinstance(chief, ir.FileLoc) else "")


def _cut(holder: Op, symbols: ir.SymbolTable) -> int:
    """Outlines the deep nests within an op, since LLVM's loop passes take time cubic in the depth of a nest.

    Returns the depth of the deepest nest that is left.
    """
    deepest = 0
    for op in [op for region in holder.regions for block in region for op in block if op.regions]:
        depth = 0 if Isolated in op.traits else _cut(op, symbols) + (Loop in op.traits)
        if depth >= _DEEPEST_NEST and _is_movable_loop(op):
            Outlinable(op).outline(symbols, "nest")
        else:
            deepest = max(deepest, depth)
    return deepest


def _is_movable_loop(op: Op) -> bool:
    """Whether the op is a loop whose stack buffers all end with it, as they would with a function."""
    takes_stack = AllocationScope not in op.traits and any(StackAllocation in nested.traits for nested in op.walk())
    return Loop in op.traits and not takes_stack


def _candidates(root: Op, wanted: Callable[[Op], bool]) -> Iterator[tuple[ir.SymbolTable, list[Op]]]:
    """Finds, for each module, the outermost such ops in its functions."""
    if SymbolScope not in root.traits:
        raise root.error("cannot hold new functions; run this pass on the module")

    def search(holder: Op) -> Iterator[Op]:
        for op in (op for region in holder.regions for block in region for op in block if op.regions):
            if wanted(op):
                yield op
            elif Isolated not in op.traits:
                yield from search(op)

    for scope in root.walk(builtin.Module):
        functions = [op for op in scope.regions[0].entry if isinstance(op, func.Func)]
        yield ir.SymbolTable(scope), [op for function in functions for op in search(function)]


def _suits_threads(op: Op) -> bool:
    """Whether the op is a parallel loop that only computes on memory and asserts: what it printed would lose order."""
    if not isinstance(op, scf.Parallel) or op.results:
        return False
    others = (nested for nested in op.walk() if not isinstance(nested, cf.Assert))
    return all(effect is not Effect.UNKNOWN for nested in others for effect, _ in nested.effects())


def _divide(loop: scf.Parallel, part: Value, parts: Value) -> None:
    """Numbers the iterations, and runs only one part of the numbers."""
    ranges = ranges_of(loop)
    trip_counts = list(map(trip_count, ranges))
    total = product(trip_counts)
    with parallel_loops([Range(quotient(total * part, parts), quotient(total * (part + 1), parts))]) as (number,):
        indices = list(map(induction_value, ranges, delinearize(number, trip_counts)))
        current_rewriter().inline_body(loop.body_block, indices)
    loop.erase()
