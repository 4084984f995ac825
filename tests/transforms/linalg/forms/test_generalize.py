from pyopt.dialects import linalg
from tests.support import mlir_opt
from tests.transforms.equivalence import checked


def test_named_ops_become_the_generic_ops_that_upstream_gives():
    text = """
    func.func @main(%a: tensor<2x3xi8>, %b: tensor<3x2xi8>, %c: tensor<2x2xi32>, %v: tensor<2xi32>, %m: memref<2xf32>, %x: f32)
        -> tensor<2xi32> {
      %product = linalg.matmul ins(%a, %b : tensor<2x3xi8>, tensor<3x2xi8>) outs(%c : tensor<2x2xi32>) -> tensor<2x2xi32>
      %turned = linalg.transpose ins(%product : tensor<2x2xi32>) outs(%c : tensor<2x2xi32>) permutation = [1, 0]
      %sums = linalg.reduce { arith.addi } ins(%turned : tensor<2x2xi32>) outs(%v : tensor<2xi32>) dimensions = [1]
      linalg.fill ins(%x : f32) outs(%m : memref<2xf32>)
      return %sums : tensor<2xi32>
    }"""
    module = checked(text, "linalg-generalize-named-ops")
    assert {type(op) for op in module.walk(linalg.Structured)} == {linalg.Generic}
    assert str(module).strip() == mlir_opt(text, "--linalg-generalize-named-ops")
