"""The `scf` dialect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects import scf, tensor
from pyopt.interpreter import Closure, Code, Machine, MemRef, emits, evaluates
from pyopt.interpreter.ops.common.loops import emit_for, emit_if, emit_yielding, iterations, parallel_loop
from pyopt.interpreter.values.poison import Shaped
from pyopt.runtime.numbers import Integer, wrap


@emits(scf.For)
def _for(code: Code, op: scf.For) -> None:
    bounds = op.lower, op.upper, op.step
    if op.unsigned or op.lower.type is ir.I1:
        emit_for(code, op, op.inits, code.call(_reread_iterations, op.lower.type, op.unsigned, bounds))
    else:
        emit_for(code, op, op.inits, code.call(iterations, *bounds))


def _reread_iterations(type: Integer, unsigned: bool, bounds: tuple[int, int, int]) -> Iterator[int]:
    """Yields the induction variable of a loop that reads its bounds with another signedness than they are held in."""
    read = (bound % (1 << type.width) if unsigned else -bound for bound in bounds)
    return (wrap(variable, type) for variable in iterations(*read))


@emits(scf.If)
def _if(code: Code, op: scf.If) -> None:
    emit_if(code, op, code.name(op.condition))


@emits(scf.While)
def _while(code: Code, op: scf.While) -> None:
    before, after, test = op.before_block, op.after_block, op.condition_op
    code.copy(before.arguments, op.inits)
    with code.suite("while True"):
        code.body(before)
        with code.at(test):
            code.line(f"if not {code.name(test.condition)}: break")
        code.copy(after.arguments, test.values)
        emit_yielding(code, after, before.arguments)
    code.copy(op.results, test.values)


@emits(scf.IndexSwitch)
def _index_switch(code: Code, op: scf.IndexSwitch) -> None:
    selector = code.name(op.selector)
    tests = [*(f"{selector} == {case}" for case in op.cases), f"{selector} not in {code.bind(frozenset(op.cases))}"]
    for test, region in zip(tests, (*op.case_regions, op.default_region), strict=True):
        with code.suite(f"if {test}"):
            emit_yielding(code, region.entry, op.results)


@evaluates(scf.ExecuteRegion)
def _execute_region(body: Closure) -> Sequence[Any]:
    return body()


@emits(scf.Parallel)
def _parallel(code: Code, op: scf.Parallel) -> None:
    code.copy(op.results, op.inits)
    with parallel_loop(code, op, *map(code.expression, (op.lower, op.upper, op.step))):
        code.body(op.body_block)
        for result, value, region in zip(op.results, op.reduce_op.values, op.reduce_op.reductions, strict=True):
            code.copy(region.entry.arguments, (result, value))
            emit_yielding(code, region.entry, [result])


@emits(scf.Forall)
def _forall(code: Code, op: scf.Forall) -> None:
    """Gives each iteration the initial tensors. It writes to buffers, in which overlapping writes show as races."""
    shared = code.fresh()
    code.copy(op.shared_outs, op.inits)
    code.line(f"{shared} = {code.call(_SharedOutputs, code.machine, op, op.inits)}")
    with parallel_loop(code, op, *map(code.expression, (op.lower, op.upper, op.step))):
        code.body(op.body_block)
        for write in op.in_parallel.body_block:
            if not isinstance(write, tensor.ParallelInsertSlice) or write.dest not in op.shared_outs:
                raise write.error("cannot be run within 'scf.forall.in_parallel'")
            arguments = write, write.source, write.offsets, write.sizes, write.strides
            with code.at(write):
                code.line(f"{shared}.insert{code.expression(arguments)}")
    code.unpack(op.results, f"{shared}.finish()")


class _SharedOutputs:
    def __init__(self, machine: Machine, op: scf.Forall, inits: Sequence[Shaped]) -> None:
        self.op = op
        types = [type for type in op.result_types if isinstance(type, ir.TensorType)]
        pairs = zip(types, inits, strict=True)
        self.buffers = [MemRef.holding(machine.memory, type, init, op, "tensor") for type, init in pairs]

    def insert(self, op: tensor.ParallelInsertSlice, source: Shaped, *box: tuple[int, ...]) -> None:
        offsets, sizes, strides = box
        part = self.buffers[op.dest.index - self.op.rank].subview(offsets, sizes, strides, op.kept_dims)
        part.assign(source, op)

    def finish(self) -> list[Shaped]:
        return [buffer.take(self.op) for buffer in self.buffers]
