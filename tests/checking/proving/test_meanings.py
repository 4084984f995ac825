"""The symbolic meaning of each op is the interpreter's."""

from pathlib import Path
from random import Random

import numpy as np
import pytest

import pyopt
from pyopt import ir
from pyopt.checking.edges import Edges
from pyopt.checking.fuzz import KINDS
from pyopt.checking.inputs import tame_cases
from pyopt.checking.proving.encoding import Encoder
from pyopt.checking.proving.executor import MEANINGS, Executor
from pyopt.checking.proving.instances import _signatures
from pyopt.checking.proving.ops.arith import elementwise
from pyopt.checking.proving.outcomes import BoundError, FaultError
from pyopt.checking.proving.paths import SymbolicPath
from pyopt.checking.proving.solver import Solver
from pyopt.checking.proving.terms import Terms, sort_of
from pyopt.dialects import builtin, func, linalg
from pyopt.interpreter import execute
from pyopt.interpreter.engine.harness import Harness
from pyopt.interpreter.values.poison import data_of, states_of
from pyopt.ir.late import is_built_in
from pyopt.runtime.calling import entry_function

z3 = pytest.importorskip("z3")

OTHERS = pyopt.parse_file(Path(__file__).with_name("other_ops.mlir"))
SEEDS = {"tensors": 12, "networks": 4, "memrefs": 8, "vectors": 16, "mixed": 8, "scalars": 2}
PROGRAMS = {
    f"{kind}{seed}": (pyopt.parse(KINDS[kind].write(Random(seed).randrange, 2 if kind == "networks" else 8)), "main")
    for kind in SEEDS
    for seed in range(SEEDS[kind])
}
PROGRAMS |= {each.sym_name: (OTHERS, each.sym_name) for each in OTHERS.walk(func.Func) if each.visibility == "public"}
OPS = [op for op in ir.all_op_classes() if is_built_in(op)]
SCALAR_OPS = [op for op in OPS if MEANINGS.get(op) is elementwise and _signatures(op)]


def interpreted(module, entry, arguments):
    """None stands for a fault."""
    try:
        execute(module, arguments, entry=entry, harness=(harness := Harness()))
    except pyopt.Error:
        return None
    return harness.seen


def run(function, path, arguments):
    ex = Executor(path, {}, {})
    values = [
        ex.from_contents(each, type, "given") for each, type in zip(arguments, function.signature.inputs, strict=True)
    ]
    seen = {f"result {at}": ex.contents(each) for at, each in enumerate(ex.call(function, values))}
    return seen | {f"argument {at}": ex.contents(each) for at, each in enumerate(values)}


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(name):
    """Integer scalars stay symbolic, and the solver holds them to their values."""
    module, entry = PROGRAMS[name]
    function, terms, solver = entry_function(module, entry), Terms(), Solver(60)
    cases = tame_cases(function, function.signature, 0)
    given, expected = next(
        (case.arguments, seen) for case in cases if (seen := interpreted(module, entry, case.arguments)) is not None
    )
    arguments, pins = [], []
    for at, (array, type) in enumerate(zip(given, function.signature.inputs, strict=True)):
        arguments.append(known := terms.constants(array, sort_of(type)))
        if isinstance(type, ir.IntegerType | ir.IndexType):
            arguments[-1] = terms.symbols(at, (), sort_of(type))
            pins.append(terms.binary("cmpi.eq", arguments[-1].item(), known.item()))
    path = SymbolicPath(terms, solver, 1000, [])
    path.conditions = dict.fromkeys(pins)
    found, same = run(function, path, arguments), terms.true
    for key, value in expected.items():
        assert found[key].shape == value.shape
        for term, number, state in zip(found[key].flat, data_of(value).ravel(), states_of(value).flat, strict=True):
            wanted = terms.constants(np.asarray(number), term.sort).item()
            if isinstance(term.sort, ir.FloatType) and term.bits is not None:
                assert term.sort.format.decode(term.bits) == pytest.approx(float(number), nan_ok=True)
            elif not state and isinstance(term.sort, ir.IntegerType):
                same = terms.binary("andi", same, terms.binary("cmpi.eq", wanted, term))
    assert solver.counterexample(pins, terms.true, same) is None


def variants(op_class):
    """Modules of one op, at the narrowest, a middle and the widest types, with each predicate and flag."""
    usual = (ir.I1, ir.I8, ir.INDEX, ir.F16, ir.F32)
    signatures = [each for each in _signatures(op_class) if set(each) <= set(usual)] or _signatures(op_class)[:2]
    fields = {field.name: field.kind for field in op_class.schema.properties.values()}
    settings = [{name: case} for name in ("predicate", "rounding") if name in fields for case in fields[name].cases]
    settings += [{}] * ("predicate" not in fields) + [{"exact": True}] * ("exact" in fields)
    settings += [{"overflow": {flag}} for flag in ("nsw", "nuw") if "overflow" in fields]
    count = len(op_class.schema.operands)
    for types in signatures[-2:] if len(settings) > 4 else signatures[:1] + signatures[-2:]:
        for setting in settings:
            block = ir.Block(types[:count])
            op = ir.Builder(block).insert(
                op_class.create(block.arguments, types[count:], op_class.schema.gather_properties(setting))
            )
            ir.Builder(block).insert(func.Return(op.results))
            yield builtin.Module(
                body=ir.Block(ops=[func.Func("main", ir.FunctionType(types[:count], types[count:]), block)])
            )


@pytest.mark.parametrize("op_class", SCALAR_OPS, ids=lambda op: op.name)
def test_scalar_ops_in_the_solver(op_class):
    generator, edges = np.random.default_rng(0), Edges()
    for module in variants(op_class):
        function, terms, encoder = entry_function(module), Terms(), Encoder()
        sorts = list(map(sort_of, function.signature.inputs))
        symbols, path = (
            [terms.symbols(at, (), sort) for at, sort in enumerate(sorts)],
            SymbolicPath(terms, Solver(9), 1, []),
        )
        found = run(function, path, symbols)
        for _ in range(12):
            given = [edges.draw(sort, (), generator) for sort in sorts]
            pairs = [
                (encoder.bits(a.item()), encoder.bits(terms.constants(b, sort).item()))
                for a, b, sort in zip(symbols, given, sorts, strict=True)
            ]

            def decided(formula, pairs=pairs):
                return z3.simplify(z3.substitute(formula, *pairs))

            expected = interpreted(module, "main", given)
            assert all(z3.is_true(decided(encoder.holds(each))) for each in path.conditions) == (
                expected is not None
            ), (str(module), given)
            for key, value in (expected or {}).items():
                term = found[key].item()
                wanted = (
                    terms.poison(term.sort)
                    if states_of(value).any()
                    else terms.constants(data_of(value), term.sort).item()
                )
                answer = decided(z3.And(encoder.refines(wanted, term), encoder.refines(term, wanted)))
                is_open = op_class.name.startswith("math.") or op_class.name == "arith.remf"  # uninterpreted
                assert z3.is_true(answer) or (is_open and not z3.is_false(answer)), (str(module), given, answer)


def test_every_op_with_a_meaning_is_tested():
    tested = {type(op) for module, _ in PROGRAMS.values() for op in module.walk()} | set(SCALAR_OPS)
    # Structured ops share one meaning, and that of a softmax says only what it depends on.
    untested = [
        op.name
        for op in OPS
        if MEANINGS.get(op) and op not in tested and not issubclass(op, linalg.Structured | linalg.Softmax)
    ]
    assert untested == []


@pytest.mark.parametrize("index", [-1, 4])
def test_a_fault_ends_the_path(index):
    text = f"func.func @main(%t: tensor<4xi32>) -> i32 {{ %i = arith.constant {index} : index %x = tensor.extract %t[%i] : tensor<4xi32> return %x : i32 }}"
    terms = Terms()
    with pytest.raises((FaultError, BoundError)):
        run(entry_function(pyopt.parse(text)), SymbolicPath(terms, Solver(9), 1, []), [terms.symbols(0, [4], ir.I32)])
