"""The code for loops and conditionals, which `scf` and `affine` share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pyopt import ir
from pyopt.interpreter import Code, Machine
from pyopt.interpreter.values.shapes import grid

if TYPE_CHECKING:
    from pyopt.dialects import affine, scf


def emit_yielding(code: Code, block: ir.Block, targets: Sequence[ir.Value]) -> None:
    """Writes a block, and assigns its terminator's operands to `targets`."""
    code.copy(targets, code.body(block).operands)


def emit_for(code: Code, op: ir.Op, inits: Sequence[ir.Value], iterations: str) -> None:
    """Writes a loop whose block takes the induction variable, then the loop-carried values."""
    block = op.regions[0].entry
    variable, *carried = block.arguments
    code.copy(carried, inits)
    with code.suite(f"for {code.name(variable)} in {iterations}"):
        emit_yielding(code, block, carried)
    code.copy(op.results, carried)


def emit_if(code: Code, op: ir.Op, condition: str) -> None:
    for header, region in zip((f"if {condition}", "else"), op.regions, strict=True):
        if not region.empty:
            with code.suite(header):
                emit_yielding(code, region.entry, op.results)


def iterations(lower: int, upper: int, step: int) -> range:
    if step <= 0 and lower < upper:
        raise ir.Error(f"the step of a loop must be positive, not {step}")
    return range(lower, upper, max(step, 1))


@contextmanager
def parallel_loop(
    code: Code, op: scf.Parallel | scf.Forall | affine.Parallel, lower: str, upper: str, steps: str
) -> Iterator[None]:
    """Runs the lines written within at each point, checked for races. The bounds are expressions that give tuples."""
    points = f"{code.bind(_points)}(machine, {code.bind(op)}, {lower}, {upper}, {steps})"
    outer, code.parallel = code.parallel, True
    try:
        with code.suite(f"for {code.expression(op.induction_variables)} in {points}"):
            yield
    finally:
        code.parallel = outer


def _points(
    machine: Machine, op: ir.Op, lower: Sequence[int], upper: Sequence[int], steps: Sequence[int]
) -> Iterator[tuple[int, ...]]:
    return machine.memory.races.concurrently(op, grid(list(map(iterations, lower, upper, steps))))
