import sys
from random import Random

import pytest

import pyopt
from pyopt.checking import MismatchError, UncheckedError, check_against, prove_against
from pyopt.checking.fuzz import KINDS
from pyopt.checking.proving.refinement import CounterexampleError, Refinement
from pyopt.checking.proving.solver import Solver
from pyopt.checking.proving.terms import Terms
from pyopt.checking.subjects import Subject
from pyopt.dialects import arith, memref
from pyopt.runtime.calling import entry_function
from tests.checking.test_comparison import CALLS, PAIRS, function, guarded, read_pair
from tests.checking.test_each import CONFLICT, LEAK_FREE, ON_BUFFERS
from tests.support import EXAMPLES, parse, transformed

pytest.importorskip("z3")


def proved(first, second, **options):
    modules = (parse(each) if isinstance(each, str) else each for each in (first, second))
    return str(prove_against(*modules, **{"trials": 1, **options}))


def without_tests(first, second, seconds=5):
    """What the symbolic runs alone make of two programs."""
    source = Subject(first)
    try:
        for each in (each for each in first.walk(pyopt.ir.FunctionLike) if each.visibility == "public"):
            entries = [(subject, each.sym_name) for subject in (source, Subject(second, source.surroundings))]
            Refinement(Terms(), Solver(seconds), entries, each.signature).prove(False)
    except CounterexampleError:
        return "refuted"
    except UncheckedError:
        return "unknown"
    return "proved"


@pytest.mark.parametrize("other", PAIRS, ids=lambda path: path.name.partition(".")[0])
def test_the_solver_refutes_each_pair(other):
    is_hard = other.name.startswith("nan-on-most")  # it rests on the values of an uninterpreted function
    assert without_tests(*read_pair(other), 0.5 if is_hard else 20) == ("unknown" if is_hard else "refuted")


def test_a_counterexample_that_no_test_would_find_is_replayed():
    with pytest.raises(MismatchError, match="result 0 was") as caught:
        proved(guarded("%odd", "addi"), guarded("%odd", "subi"))
    assert int(caught.value.arguments[0]) * 12345 % 2**32 == 77777


def test_moving_values_needs_no_solver(monkeypatch):
    monkeypatch.setitem(sys.modules, "z3", None)
    assert (
        str(
            pyopt.prove(
                pyopt.parse_file(EXAMPLES / "mlp.mlir"),
                "bufferize-pipeline,plan-memory,convert-linalg-to-loops",
                trials=1,
            )
        )
        == "for all inputs"
    )
    with pytest.raises(UncheckedError, match=r'pip install ".\[prove\]"'):
        proved(
            function("%r = arith.negf %x : f32"),
            function("%k = arith.constant -1.0 : f32 %r = arith.mulf %x, %k : f32"),
        )


def test_the_bounds_are_stated():
    loop = """%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x) -> tensor<2xf32> {
        %next = arith.negf %t : tensor<2xf32>
        scf.yield %next : tensor<2xf32>
      }"""
    text = function(loop, "%x: tensor<2xf32>, %n: index", "tensor<2xf32>")
    assert "that depend on the inputs up to" in proved(text, transformed(text, "bufferize-pipeline"))
    text = function("%r = arith.negf %x : tensor<?xf32>", "%x: tensor<?xf32>", "tensor<?xf32>")
    assert (
        proved(text, transformed(text, "bufferize-pipeline,linalg-vectorize{target=sse}"))
        == "for all inputs with dynamic sizes up to 16"
    )


def test_external_calls_and_overlaps():
    assert proved(CALLS, transformed(CALLS, "lower-affine,canonicalize")) == "for all inputs"
    assert without_tests(parse(CALLS), parse(CALLS.replace("@get(%new)", "@get(%old)"))) == "refuted"
    text = "func.func @main(%a: memref<3xi32>, %b: memref<3xi32>) { linalg.add ins(%a, %a : memref<3xi32>, memref<3xi32>) outs(%b : memref<3xi32>) return }"
    assert "overlapping" in proved(text, transformed(text, "convert-linalg-to-loops"))


def test_poison_may_be_refined_but_not_introduced():
    wraps, overflows = (
        function(f"%r = arith.addi %x, %x {flag} : i64", "%x: i64", "i64") for flag in ("", "overflow<nsw>")
    )
    assert proved(overflows, wraps) == "for all inputs"
    with pytest.raises(MismatchError, match="poison"):
        proved(wraps, overflows)


def test_a_leak_on_a_rare_path():
    rare = "%k = arith.constant 4243 : i32 %p = arith.muli %x, %k : i32 %c = arith.cmpi ne, %p, %y0 : i32 scf.if %c { memref.dealloc %m : memref<i32> }"
    with pytest.raises(MismatchError, match="leak of"):
        proved(LEAK_FREE, ON_BUFFERS.replace("// FREE", "%y0 = arith.constant 99 : i32 " + rare))


@pytest.mark.parametrize(
    ("first", "second", "options", "words"),
    [
        ("%r = arith.remui %x, %y : i64", "%q = arith.divui %x, %y : i64 %p = arith.muli %q, %y : i64 %r = arith.subi %x, %p : i64", {"time_limit": 0.3}, "time limit"),
        ("%z = arith.subi %x, %x : i64 %r = arith.divui %x, %z : i64", "%r = arith.addi %x, %y : i64", {}, "has a fault on all inputs"),
    ],
)  # fmt: skip
def test_what_cannot_be_decided_is_unknown(first, second, options, words):
    with pytest.raises(UncheckedError, match=words):
        proved(*(function(each, "%x: i64, %y: i64", "i64") for each in (first, second)), **options)


def test_a_target_that_may_not_end_is_not_proved():
    endless = CONFLICT.replace(
        "  return",
        "  %k = arith.constant 987654 : i32 %p = arith.muli %x, %x : i32 %q = arith.muli %p, %x : i32 %odd = arith.constant 77 : i32 %stuck = arith.cmpi eq, %q, %odd : i32\n cf.br ^a ^a: cf.cond_br %stuck, ^a, ^b ^b: return",
    )
    assert without_tests(parse(CONFLICT), parse(endless)) == "unknown"


def mutated(module, random):
    """One small mistake, of the kinds that passes make."""
    module = module.clone()
    ops = [
        op
        for op in module.walk()
        if isinstance(op, memref.Copy | arith.AddI) or op.name.endswith(("store", "write", "fill"))
    ]
    if not ops:
        return module
    op = random.choice(ops)
    if isinstance(op, arith.AddI):
        op.replace_with([op.lhs])
    elif not op.results:
        op.erase()
    return module


@pytest.mark.parametrize("kind", ["tensors", "memrefs", "mixed"])
def test_a_mutant_that_tests_catch_is_never_proved(kind):
    caught = 0
    for seed in range(10):
        module = parse(KINDS[kind].write((random := Random(seed)).randrange, 3))
        right = transformed(str(module), "bufferize-pipeline" if kind != "memrefs" else "lower-affine")
        wrong = mutated(right, random)
        try:
            check_against(module, wrong, trials=8)
        except MismatchError:
            caught += 1
            assert without_tests(module, wrong, 2) != "proved"
        except UncheckedError:
            pass
        if seed < 2:
            assert entry_function(right) and without_tests(module, right, 30) == "proved"
    assert caught >= 3
