"""Moves loops into functions: to compile equal ones once, to share one among threads, and to keep nests shallow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from pyopt import ir
from pyopt.dialects import cf, func, linalg, scf
from pyopt.ir import Effect, MixedIndex, Op, Value
from pyopt.ir.traits import AllocationScope, ConstantLike, Isolated, Loop, StackAllocation, SymbolScope
from pyopt.lowering.cpu import DIVISIBLE
from pyopt.lowering.cpu.cost_model import LANES, emit_work, typical_work
from pyopt.manager import Pass, option
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit.counting import ceil_quotient, delinearize, known, maximum, product, quotient, subtract
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.nests import Range, enter_branches, enter_parallel
from pyopt.syntax import parse_attribute
from pyopt.transforms.linalg.regular import is_regular

_INTERNAL = parse_attribute("#llvm.linkage<internal>")
"""Two object files would otherwise clash over the names."""
_SMALLEST_KERNEL = 1024
_DEEPEST_NEST = 10


class OutlineKernels(Pass, name="outline-kernels"):
    """Move large structured ops and parallel loops into functions, one for all that are alike."""

    def run(self, op: Op) -> None:
        outline_kernels(op)


class OutlineDeepLoops(Pass, name="outline-deep-loops"):
    """Cut nests of more than ten loops into functions, which LLVM optimizes much sooner."""

    def run(self, op: Op) -> None:
        outline_deep_loops(op)


class OutlineParallelLoops(Pass, name="outline-parallel-loops"):
    """Move large `scf.parallel` loops into functions whose work the native engine divides among threads."""

    least_work: int = option(default=100_000, help="A loop that runs about fewer instructions stays where it is.")

    def run(self, op: Op) -> None:
        outline_parallel_loops(op, self.least_work)


def outline_kernels(root: Op) -> None:
    """Each large structured op or parallel loop becomes a call. Those that are alike share a callee."""
    for symbols, ops in _candidates(root, partial(_is_kernel, ConstantPool(root))):
        names: dict[str, str] = {}
        for op in ops:
            function, arguments = _wrap(op, "kernel", [])
            if (text := str(function)) not in names:
                names[text] = symbols.insert(function)
            ir.Builder.before(op).insert(func.Call(names[text], arguments, ()))
            op.erase()


def outline_parallel_loops(root: Op, least_work: int) -> None:
    """Each outermost parallel loop that is worth waking threads for becomes a call of a divisible function."""
    pool = ConstantPool(root)
    work: dict[Op, MixedIndex] = {}

    def may_be_large(op: Op) -> bool:
        if not _suits_threads(op):
            return False
        work[op] = amount = emit_work(Emitter(op, pool), op)
        return isinstance(amount, Value) or amount >= least_work

    for symbols, loops in _candidates(root, may_be_large):
        for loop in loops:
            function, arguments = _wrap(loop, "parallel", [ir.INDEX, ir.INDEX])
            function.attributes[DIVISIBLE] = ir.UNIT
            name, large = symbols.insert(function), Emitter(loop, pool)
            if isinstance(work[loop], Value):
                large, small = enter_branches(large, large.compare("uge", work[loop], least_work))
                for half in range(2):  # only a call for the whole goes to the threads
                    small.insert(func.Call(name, [*small.values([half, 2]), *arguments], ()))
            large.insert(func.Call(name, [*large.values([0, 1]), *arguments], ()))
            loop.erase()
            inner = next(function.walk(scf.Parallel))
            _divide(Emitter(inner, pool), inner, *function.body.entry.arguments[:2])


def outline_deep_loops(root: Op) -> None:
    """Cuts each deep nest of loops into functions, since LLVM's loop passes take time cubic in the depth of a nest."""

    def cut(holder: Op, symbols: ir.SymbolTable) -> int:
        """Returns the depth of the deepest nest that is left within `holder`."""
        deepest = 0
        for op in [op for region in holder.regions for block in region for op in block if op.regions]:
            depth = 0 if Isolated in op.traits else cut(op, symbols) + (Loop in op.traits)
            if depth >= _DEEPEST_NEST and _is_movable_loop(op):
                function, arguments = _wrap(op, "nest", [])
                call = ir.Builder.before(op).insert(func.Call(symbols.insert(function), arguments, op.result_types))
                op.replace_with(call.results)
            else:
                deepest = max(deepest, depth)
        return deepest

    for symbols, outermost in _candidates(root, lambda op: Loop in op.traits):
        for loop in outermost:
            cut(loop, symbols)


def _is_movable_loop(op: Op) -> bool:
    """Whether the op is a loop whose stack buffers all end with it, as they would with a function."""
    takes_stack = AllocationScope not in op.traits and any(StackAllocation in nested.traits for nested in op.walk())
    return Loop in op.traits and not takes_stack


def _candidates(root: Op, wanted: Callable[[Op], bool]) -> Iterator[tuple[ir.SymbolTable, list[Op]]]:
    """For each module, the outermost such ops in its functions."""
    if SymbolScope not in root.traits:
        raise root.error("cannot hold new functions; run this pass on the module")

    def search(holder: Op) -> Iterator[Op]:
        for op in (op for region in holder.regions for block in region for op in block if op.regions):
            if wanted(op):
                yield op
            elif Isolated not in op.traits:
                yield from search(op)

    for scope in [op for op in root.walk() if op.name == "builtin.module"]:
        functions = [op for op in scope.regions[0].entry if isinstance(op, func.Func)]
        yield ir.SymbolTable(scope), [op for function in functions for op in search(function)]


def _is_kernel(pool: ConstantPool, op: Op) -> bool:
    fits = is_regular(op) if isinstance(op, linalg.Structured) else _suits_threads(op)
    return fits and typical_work(Emitter(op, pool), op) * LANES >= _SMALLEST_KERNEL


def _suits_threads(op: Op) -> bool:
    """Whether the op is a parallel loop that only computes on memory and asserts: what it printed would lose order."""
    if not isinstance(op, scf.Parallel) or op.results:
        return False
    others = (nested for nested in op.walk() if not isinstance(nested, cf.Assert))
    return all(effect is not Effect.UNKNOWN for nested in others for effect, _ in nested.effects())


def _wrap(op: Op, name: str, leading: list[ir.Type]) -> tuple[func.Func, list[Value]]:
    """A detached function that holds a copy of `op`, and the values for its arguments after the `leading` ones."""
    ops = list(op.walk())
    inner = {block for nested in ops for region in nested.regions for block in region}
    outer = dict.fromkeys(value for nested in ops for value in nested.operands if value.block not in inner)
    block, arguments = ir.Block(leading), []
    builder, mapping = ir.Builder(block, location=op.location), dict[Value, Value]()
    for value in outer:
        if value.op is not None and ConstantLike in value.op.traits:
            builder.insert(value.op.clone(mapping))
        else:
            arguments.append(value)
            mapping[value] = block.add_argument(value.type)
    builder.insert(func.Return(builder.insert(op.clone(mapping)).results))
    type = ir.FunctionType(block.argument_types, op.result_types)
    function = func.Func(name, type, block, sym_visibility="private", no_inline=True, location=op.location)
    function.attributes["llvm.linkage"] = _INTERNAL
    return function, arguments


def _divide(emitter: Emitter, loop: scf.Parallel, part: Value, parts: Value) -> None:
    """Numbers the iterations, and runs only one part of the numbers."""
    lowers, uppers, steps = ([known(value) for value in values] for values in (loop.lower, loop.upper, loop.step))
    trips = []
    for lower, upper, step in zip(lowers, uppers, steps, strict=True):
        length = maximum(emitter, subtract(emitter, upper, lower), 0)
        trips.append(ceil_quotient(emitter, length, step))
    total = product(emitter, trips)
    first, end = (quotient(emitter, emitter.multiply(total, at), parts) for at in (part, emitter.add(part, 1)))
    inside, (number,) = enter_parallel(emitter, [Range(first, end)])
    counters = zip(lowers, delinearize(inside, number, trips), steps, strict=True)
    inside.inline_body(
        loop.body_block, inside.values(inside.add(low, inside.multiply(at, step)) for low, at, step in counters)
    )
    emitter.erase(loop)
