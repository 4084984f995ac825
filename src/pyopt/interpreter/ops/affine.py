"""The `affine` dialect. An expression is computed exactly, and only its result is wrapped to an index."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import affine
from pyopt.interpreter import Code, MemRef, batches, emits, evaluates
from pyopt.interpreter.engine.evaluators import does_nothing
from pyopt.interpreter.memory.spaces import slower_side
from pyopt.interpreter.ops.common.accesses import emit_load, emit_store
from pyopt.interpreter.ops.common.loops import emit_for, emit_if, parallel_loop
from pyopt.interpreter.rules import ATOMIC_NAMES, RULES
from pyopt.interpreter.rules.combining import combine, identity
from pyopt.interpreter.values.poison import POISON, Undefined
from pyopt.runtime.numbers import Integer, wrap

_FORMS = {
    "+": "({} + {})",
    "*": "({} * {})",
    "mod": "({} % {})",
    "floordiv": "({} // {})",
    "ceildiv": "(-(-{} // {}))",
}
_LONGEST = 200
"""A longer expression goes into a variable, since Python limits nested parentheses."""
_HALF = 1 << 63


def _divisor(number: int) -> int:
    if number <= 0:
        raise ir.Error("division by zero" if number == 0 else f"an affine divisor must be positive, not {number}")
    return number


def _atom(code: Code, text: str) -> str:
    code.line(f"{(name := code.fresh())} = {text}")
    return name


def _expression(code: Code, expr: ir.AffineExpr, operands: Sequence[ir.Value], num_dims: int) -> str:
    match expr:
        case ir.AffineDim(position):
            return code.name(operands[position])
        case ir.AffineSymbol(position):
            return code.name(operands[num_dims + position])
        case ir.AffineConstant(value):
            return code.bind(value)
    assert isinstance(expr, ir.AffineBinary)
    lhs, rhs = (_expression(code, side, operands, num_dims) for side in (expr.lhs, expr.rhs))
    if _may_fault(expr):
        rhs = f"{code.bind(_divisor)}({rhs})"
    text = _FORMS[expr.operator].format(lhs, rhs)
    return text if len(text) < _LONGEST else _atom(code, text)


def _may_fault(expr: ir.AffineBinary) -> bool:
    return expr.operator not in ("+", "*") and not (isinstance(expr.rhs, ir.AffineConstant) and expr.rhs.value > 0)


def _results(code: Code, applied: affine.AppliedMap) -> list[str]:
    """Returns an atom for each result of the map."""
    atoms = []
    for expr in applied.map.results:
        text = _expression(code, expr, applied.operands, applied.map.num_dims)
        if isinstance(expr, ir.AffineBinary):
            text = _atom(
                code, f"t if {-_HALF} <= (t := {text}) < {_HALF} else {code.bind(wrap)}(t, {code.bind(ir.INDEX)})"
            )
        atoms.append(text)
    return atoms


def _extremum(code: Code, choose: str, applied: affine.AppliedMap) -> str:
    atoms = _results(code, applied)
    return atoms[0] if len(atoms) == 1 else f"{choose}({', '.join(atoms)})"


@emits(affine.Apply, affine.Min, affine.Max)
def _apply(code: Code, op: affine.MapOp) -> None:
    code.assign(op.results[0], _extremum(code, "max" if isinstance(op, affine.Max) else "min", op.applied))


@batches(affine.Apply, affine.Min, affine.Max)
def _apply_batched(op: affine.MapOp, *operands: Any) -> list[Any]:
    inputs, dims = [np.asarray(operand, np.int64) for operand in operands], op.map.num_dims
    for expr in (part for result in op.map.results for part in reversed(list(result.walk()))):
        if isinstance(expr, ir.AffineBinary) and _may_fault(expr):
            _divisor(int(np.min(expr.rhs.evaluate(inputs, inputs[dims:]))))
    choose = np.maximum if isinstance(op, affine.Max) else np.minimum
    return [np.asarray(reduce(choose, op.map.evaluate(inputs)), np.int64)]


@emits(affine.Load)
def _load(code: Code, op: affine.Load) -> None:
    emit_load(code, op, op.memref, _results(code, op.applied))


@emits(affine.Store)
def _store(code: Code, op: affine.Store) -> None:
    emit_store(code, op, op.value, op.memref, _results(code, op.applied))


@emits(affine.DmaStart)
def _dma_start(code: Code, op: affine.DmaStart) -> None:
    buffers = tuple(buffer for buffer, _ in op.places)
    indices = ", ".join(f"[{', '.join(_results(code, applied))}]" for _, applied in op.places)
    arguments = code.bind(op), code.expression(buffers), f"[{indices}]", code.expression(op.counts)
    code.line(f"machine.dma.start({', '.join(arguments)}, {slower_side(*buffers[:2])})")


@emits(affine.DmaWait)
def _dma_wait(code: Code, op: affine.DmaWait) -> None:
    ((tag, applied),) = op.places
    code.line(f"machine.dma.wait({code.name(tag)}, [{', '.join(_results(code, applied))}], {code.name(op.counts[0])})")


@emits(affine.VectorLoad)
def _vector_load(code: Code, op: affine.VectorLoad) -> None:
    code.assign(op.result, f"{_lanes(code, op, op.result.type)}.read({code.bind(op)})")


@emits(affine.VectorStore)
def _vector_store(code: Code, op: affine.VectorStore) -> None:
    code.line(f"{_lanes(code, op, op.value.type)}.write({code.name(op.value)}, {code.bind(op)})")


def _lanes(code: Code, op: affine.Access, vector: ir.VectorType) -> str:
    def view(memref: MemRef, *indices: int) -> MemRef:
        rank = len(indices)
        if vector.rank > rank:
            raise op.error(f"cannot be run with {vector} on a memref of rank {rank}")
        sizes = (1,) * (rank - vector.rank) + vector.static_shape
        return memref.subview(indices, sizes, (1,) * rank, range(rank - vector.rank, rank))

    return f"{code.bind(view)}({', '.join([code.name(op.memref), *_results(code, op.applied)])})"


does_nothing(affine.Prefetch)


@emits(affine.For)
def _for(code: Code, op: affine.For) -> None:
    lower, upper = _extremum(code, "max", op.lower), _extremum(code, "min", op.upper)
    emit_for(code, op, op.inits, f"range({lower}, {upper}, {op.step})")


@emits(affine.If)
def _if(code: Code, op: affine.If) -> None:
    points = op.condition
    constraints = ir.AffineMap(points.num_dims, points.num_symbols, points.constraints)
    sides = _results(code, affine.AppliedMap(constraints, op.inputs))
    tests = [f"{side} {'==' if equal else '>='} 0" for side, equal in zip(sides, points.equalities, strict=True)]
    emit_if(code, op, " and ".join(tests) or "True")


@emits(affine.Parallel)
def _parallel(code: Code, op: affine.Parallel) -> None:
    for result, kind in zip(op.results, op.reductions, strict=True):
        code.assign(result, code.bind(_identity(op, kind, result.type)))
    lower = ", ".join(_extremum(code, "max", bound) for bound in op.lower)
    upper = ", ".join(_extremum(code, "min", bound) for bound in op.upper)
    with parallel_loop(code, op, f"[{lower}]", f"[{upper}]", code.expression(op.steps)):
        for result, kind, value in zip(op.results, op.reductions, code.body(op.body_block).operands, strict=True):
            code.assign(result, code.call(combine, ATOMIC_NAMES.get(kind, kind), result.type, op, result, value))


def _identity(op: ir.Op, kind: str, type: ir.Type) -> Any:
    combiner = ATOMIC_NAMES.get(kind, kind)
    if combiner not in RULES or not isinstance(type, ir.FloatType if combiner.endswith("f") else Integer):
        raise op.error(f"cannot be run with the reduction '{kind}' on {type}")
    return identity(combiner, type).item()


@evaluates(affine.DelinearizeIndex)
def _delinearize(op: ir.Op, linear_index: int, basis: Sequence[int]) -> list[int]:
    indices = []
    for size in reversed(basis[len(basis) - len(op.results) + 1 :]):
        linear_index, index = divmod(linear_index, _divisor(size))
        indices.append(index)
    return [linear_index, *reversed(indices)]


@evaluates(affine.LinearizeIndex)
def _linearize(op: ir.Op, indices: Sequence[int], basis: Sequence[int], disjoint: bool) -> int | Undefined:
    if disjoint and not all(0 <= index < size for index, size in zip(reversed(indices), reversed(basis), strict=False)):
        return Undefined(POISON, op)
    total = indices[0]
    for index, size in zip(indices[1:], basis[len(basis) - len(indices) + 1 :], strict=True):
        total = total * size + index
    return wrap(total, ir.INDEX)
