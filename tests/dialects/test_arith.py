import pytest

from pyopt import ir
from pyopt.dialects import arith
from tests.dialects.snippets import assert_body_rejected, in_function, ops_of
from tests.support import assert_prints_as_upstream


def test_every_member_of_a_family_prints_as_upstream():
    lines = [
        *(f"{name} %i, %i : i32" for name in ops_of("arith", arith.IntegerBinary)),
        *(f"{name} %v, %v fastmath<fast> : vector<4xf32>" for name in ops_of("arith", arith.FloatBinary)),
        *(f"arith.cmpi {predicate}, %n, %n : index" for predicate in arith.INTEGER_PREDICATE.cases),
        *(f"arith.cmpf {predicate}, %t, %t : tensor<?xf32>" for predicate in arith.FLOAT_PREDICATE.cases),
    ]
    assert_prints_as_upstream(in_function("\n".join(lines)))


def test_prints_as_upstream():
    body = """
        arith.constant true
        arith.constant -1 : i8
        arith.constant 4 : index
        arith.constant 4 : index
        arith.constant 0xFF800000 : f32
        %mask = arith.constant dense<[true, false, true, true]> : vector<4xi1>
        arith.select %mask, %v, %v : vector<4xi1>, vector<4xf32>
        arith.select %c, %t, %t : tensor<?xf32>
        arith.addi %i, %i overflow<nsw, nuw> : i32
        arith.divsi %i, %i exact : i32
        arith.addui_extended %i, %i : i32, i1
        arith.mulsi_extended %i, %i : i32
        arith.mului_extended %i, %i : i32
        arith.negf %x : f32
        arith.extsi %i : i32 to i64
        arith.extui %c : i1 to i8
        arith.trunci %i overflow<nuw> : i32 to i8
        arith.extf %x fastmath<contract> : f32 to f64
        arith.truncf %x toward_zero : f32 to bf16
        arith.sitofp %i : i32 to f32
        arith.uitofp %i : i32 to f16
        arith.fptosi %v : vector<4xf32> to vector<4xi8>
        arith.fptoui %x : f32 to i64
        arith.index_cast %n : index to i32
        arith.index_castui %i : i32 to index
        arith.bitcast %x : f32 to i32
    """
    assert_prints_as_upstream(in_function(body))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("arith.constant 1 : si32", "signless"),
        ("arith.addi %x, %x : f32", "a signless integer"),
        ("arith.addf %i, %i : i32", "a float"),
        ("arith.extsi %i : i32 to i32", "must widen"),
        ("arith.truncf %x : f32 to f64", "must narrow"),
        ("arith.bitcast %x : f32 to i64", "keep the width"),
        ("arith.index_cast %i : i32 to i64", "exactly one side"),
        ("arith.fptosi %v : vector<4xf32> to vector<2xi32>", "differ in shape"),
        ("arith.select %i, %x, %x : i32, f32", "condition of type i1"),
    ],
)
def test_rejects(text, words):
    assert_body_rejected(text, words)


def test_constant_of_a_number():
    assert arith.constant_integer(arith.Constant.of(255, ir.I8).result) == -1
    assert arith.constant_integer(arith.Constant.of(1, ir.F32).result) is None
    assert arith.Constant.of(2, ir.VectorType((4,), ir.F32)).value.is_splat
    with pytest.raises(ir.Error, match="not a constant of type i32"):
        arith.Constant.of(0.5, ir.I32)
