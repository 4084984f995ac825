"""`affine`. An expression is computed exactly, and only its result is wrapped to an index."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from pyopt import ir
from pyopt.checking.proving.access import load, store
from pyopt.checking.proving.executor import Executor, means
from pyopt.checking.proving.ops.scf import iterations, parallel_points, run_if, run_loop
from pyopt.checking.proving.ops.vector import load_lanes, store_lanes
from pyopt.checking.proving.terms import SMTTerm, sort_of
from pyopt.dialects import affine
from pyopt.interpreter.rules import ATOMIC_NAMES
from pyopt.interpreter.rules.combining import identity

_WIDE = ir.IntegerType(192)
_OPS = {"+": "addi", "*": "muli", "floordiv": "floordivsi", "ceildiv": "ceildivsi"}


def _evaluate(
    ex: Executor, expr: ir.AffineExpr, dims: Sequence[SMTTerm], symbols: Sequence[SMTTerm], sort: ir.IntegerType
) -> SMTTerm:
    terms = ex.terms
    match expr:
        case ir.AffineDim(position):
            return terms.resized(dims[position], sort)
        case ir.AffineSymbol(position):
            return terms.resized(symbols[position], sort)
        case ir.AffineConstant(value):
            return terms.constant(value, sort)
    assert isinstance(expr, ir.AffineBinary)
    is_division = expr.operator not in ("+", "*")
    is_plain = not is_division or all(not isinstance(side, ir.AffineBinary) for side in (expr.lhs, expr.rhs))
    a, b = (_evaluate(ex, side, dims, symbols, sort if is_plain else _WIDE) for side in (expr.lhs, expr.rhs))
    if is_division:
        ex.path.require(terms.binary("cmpi.sgt", b, 0))
    return terms.resized(_modulo(ex, a, b) if expr.operator == "mod" else terms.binary(_OPS[expr.operator], a, b), sort)


def _modulo(ex: Executor, a: SMTTerm, b: SMTTerm) -> SMTTerm:
    rest = ex.terms.binary("remsi", a, b)
    return ex.terms.select(ex.terms.binary("cmpi.slt", rest, 0), ex.terms.binary("addi", rest, b), rest)


def _results(ex: Executor, applied: affine.AppliedMap) -> list[SMTTerm]:
    operands, split = ex.all(applied.operands), applied.map.num_dims
    for operand in operands:
        ex.path.require_defined(operand)
    return [_evaluate(ex, expr, operands, operands[split:], ir.I64) for expr in applied.map.results]


def _extremum(ex: Executor, name: str, applied: affine.AppliedMap) -> SMTTerm:
    return reduce(partial(ex.terms.binary, name), _results(ex, applied))


means(affine.Apply, affine.Min)(lambda ex, op, *_: _extremum(ex, "minsi", op.applied))
means(affine.Max)(lambda ex, op, *_: _extremum(ex, "maxsi", op.applied))
means(affine.Load)(lambda ex, op, *_: load(ex, ex[op.memref], _results(ex, op.applied)))
means(affine.Store)(lambda ex, op, *_: store(ex, ex[op.memref], _results(ex, op.applied), ex[op.value]))
means(affine.VectorLoad)(lambda ex, op, *_: load_lanes(ex, ex[op.memref], _results(ex, op.applied), op.result.type))
means(affine.VectorStore)(lambda ex, op, *_: store_lanes(ex, ex[op.memref], _results(ex, op.applied), ex[op.value]))
means(affine.Prefetch)(lambda *_: None)


@means(affine.For)
def _for(ex: Executor, op: affine.For, *_: Any) -> list[Any]:
    bounds = _extremum(ex, "maxsi", op.lower), _extremum(ex, "minsi", op.upper), ex.term(op.step)
    return run_loop(ex, op.body_block, iterations(ex, *bounds), ex.all(op.inits))


@means(affine.If)
def _if(ex: Executor, op: affine.If, *_: Any) -> list[Any]:
    points = op.condition
    constraints = ir.AffineMap(points.num_dims, points.num_symbols, points.constraints)
    sides = zip(_results(ex, affine.AppliedMap(constraints, op.inputs)), points.equalities, strict=True)
    tests = (ex.terms.binary("cmpi.eq" if is_equality else "cmpi.sge", side, 0) for side, is_equality in sides)
    return run_if(ex, op, reduce(partial(ex.terms.binary, "andi"), tests, ex.terms.true))


@means(affine.Parallel)
def _parallel(ex: Executor, op: affine.Parallel, *_: Any) -> list[Any]:
    names, sorts = [ATOMIC_NAMES.get(kind, kind) for kind in op.reductions], list(map(sort_of, op.result_types))
    results = [ex.terms.constants(identity(name, sort), sort).item() for name, sort in zip(names, sorts, strict=True)]
    lower, upper = (
        [_extremum(ex, name, each) for each in side] for name, side in (("maxsi", op.lower), ("minsi", op.upper))
    )
    for point in parallel_points(ex, lower, upper, list(map(ex.term, op.steps))):
        results = list(map(ex.terms.binary, names, results, ex.run_block(op.body_block, point)))
    return results


@means(affine.DelinearizeIndex)
def _delinearize(ex: Executor, op: affine.DelinearizeIndex, rest: SMTTerm, *_: Any) -> list[SMTTerm]:
    indices = []
    for size in map(ex.term, reversed(op.basis[len(op.basis) - len(op.results) + 1 :])):
        ex.path.require(ex.terms.binary("cmpi.sgt", size, 0))
        indices.append(_modulo(ex, rest, size))
        rest = ex.terms.binary("floordivsi", rest, size)
    return [rest, *reversed(indices)]


@means(affine.LinearizeIndex)
def _linearize(ex: Executor, op: affine.LinearizeIndex, *_: Any) -> SMTTerm:
    terms, indices, basis = ex.terms, ex.all(op.indices), list(map(ex.term, op.basis))
    total = indices[0]
    for index, size in zip(indices[1:], basis[len(basis) - len(indices) + 1 :], strict=True):
        total = terms.binary("addi", terms.binary("muli", total, size), index)
    for index, size in zip(reversed(indices), reversed(basis) if op.disjoint else (), strict=False):
        is_inside = terms.binary("andi", terms.binary("cmpi.sge", index, 0), terms.binary("cmpi.slt", index, size))
        total = terms.select(is_inside, total, terms.poison(ir.I64))
    return total  # type: ignore[no-any-return]
