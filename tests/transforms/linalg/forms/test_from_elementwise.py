import numpy as np

from pyopt.dialects import linalg
from tests.lowering.behaviour import floats, lowered_alike
from tests.support import count, mlir_opt, parse, transformed

PASS = "convert-elementwise-to-linalg"
MIXED = """
func.func @main(%a: tensor<?x3xf32>, %b: tensor<?x3xf32>) -> (tensor<?x3xf32>, tensor<?x3xi32>, tensor<?x3xi1>) {
  %sum = arith.addf %a, %b fastmath<nnan> : tensor<?x3xf32>
  %less = arith.cmpf olt, %a, %b : tensor<?x3xf32>
  %chosen = arith.select %less, %sum, %b : tensor<?x3xi1>, tensor<?x3xf32>
  %size = math.absf %chosen : tensor<?x3xf32>
  %whole = arith.fptosi %chosen : tensor<?x3xf32> to tensor<?x3xi32>
  %twice, %carry = arith.addui_extended %whole, %whole : tensor<?x3xi32>, tensor<?x3xi1>
  return %size, %twice, %carry : tensor<?x3xf32>, tensor<?x3xi32>, tensor<?x3xi1>
}"""
SELECT = """
func.func @main(%c: i1, %a: TYPE, %b: TYPE) -> TYPE {
  %r = arith.select %c, %a, %b : TYPE
  return %r : TYPE
}"""


def destinations(module):
    generics = list(module.walk(linalg.Generic))
    return [[op.inputs.index(out) if out in op.inputs else out.op.name for out in op.outputs] for op in generics]


def test_results_are_kept():
    module = lowered_alike(MIXED, PASS, [floats(4, 3), -floats(4, 3)])
    assert count(module, "linalg.generic") == 6
    assert "fastmath<nnan>" in str(module)


def test_destinations_are_those_that_mlir_chooses():
    assert destinations(transformed(MIXED, PASS)) == destinations(parse(mlir_opt(MIXED, f"--{PASS}")))


def test_a_scalar_operand_is_used_for_every_element():
    calls = [[np.bool_(flag), floats(4), -floats(4)] for flag in (False, True)]
    assert count(lowered_alike(SELECT.replace("TYPE", "tensor<4xf32>"), PASS, *calls), "linalg.generic") == 1


def test_a_choice_between_tensors_of_different_sizes_stays():
    lowered_alike(SELECT.replace("TYPE", "tensor<?xf32>"), PASS, [np.bool_(False), floats(4), floats(2)])
