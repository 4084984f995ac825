"""The rewrite of each op that the random programs do not reach, and models written by users."""

import pytest

import pyopt
from pyopt.bufferize import MODELS, Access, Model
from tests.bufferize.programs import bufferized, checked, expand
from tests.support import count

CASES = {
    "generate": ("tensor<?x2xindex>", """
      %r = tensor.generate %c3 { ^bb0(%i: index, %j: index):
        %s = arith.addi %i, %j : index
        tensor.yield %s : index } : tensor<?x2xindex>"""),
    "splat": ("tensor<?xi32>", "%r = tensor.splat %v[%c3] : tensor<?xi32>"),
    "from_elements": ("tensor<2x2xindex>", "%r = tensor.from_elements %c3, %c1, %c0, %c2 : tensor<2x2xindex>"),
    "pad by position": ("tensor<?xi32>", """
      %r = tensor.pad %a low[%c2] high[1] { ^bb0(%i: index):
        %n = arith.index_cast %i : index to i32
        tensor.yield %n : i32 } : T to tensor<?xi32>"""),
    "concat of dynamic and empty pieces": ("tensor<?xi32>", """
      %d = tensor.extract_slice %a[1] [%c2] [1] : T to tensor<?xi32>
      %e = tensor.empty() : tensor<0xi32>
      %r = tensor.concat dim(0) %d, %a, %e : (tensor<?xi32>, T, tensor<0xi32>) -> tensor<?xi32>"""),
    "collapse with gaps": ("T", """
      %s = tensor.extract_slice %m[0, 1] [2, 2] [1, 1] : tensor<3x5xi32> to tensor<2x2xi32>
      %r = tensor.collapse_shape %s [[0, 1]] : tensor<2x2xi32> into T"""),
    "reshape": ("tensor<?x?xi32>", """
      %shape = tensor.from_elements %c2, %c2 : tensor<2xindex>
      %r = tensor.reshape %a(%shape) : (T, tensor<2xindex>) -> tensor<?x?xi32>"""),
    "unranked": ("index", """
      %u = tensor.cast %m : tensor<3x5xi32> to tensor<*xi32>
      %r = tensor.rank %u : tensor<*xi32>"""),
    "bitcast": ("tensor<4xf32>", """
      %k = arith.constant dense<1065353216> : T
      %r = tensor.bitcast %k : T to tensor<4xf32>"""),
    "bitcast to unsigned": ("tensor<4xui32>", "%r = tensor.bitcast %a : T to tensor<4xui32>"),
    "rank 0 expands to a dynamic size": ("tensor<?xi32>", """
      %z = tensor.from_elements %v : tensor<i32>
      %r = tensor.expand_shape %z [] output_shape [%c1] : tensor<i32> into tensor<?xi32>"""),
    "size of a slice that drops a dimension": ("index", """
      %s = tensor.extract_slice %m[1, 0] [1, %c3] [1, 1] : tensor<3x5xi32> to tensor<?xi32>
      %r = tensor.dim %s, %c0 : tensor<?xi32>"""),
    "index_cast": ("tensor<4xindex>", "%r = arith.index_cast %a : T to tensor<4xindex>"),
    "pack and unpack": ("tensor<3x5xi32>", """
      %e = tensor.empty() : tensor<3x2x2x2xi32>
      %p = linalg.pack %m padding_value(%v : i32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %e : tensor<3x5xi32> -> tensor<3x2x2x2xi32>
      %r = linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [2, 2] into %m : tensor<3x2x2x2xi32> -> tensor<3x5xi32>"""),
    "materialize": ("T", """
      %t = bufferization.alloc_tensor() copy(%a) : T
      %u = tensor.insert %v into %t[%c0] : T
      %r = bufferization.materialize_in_destination %u in %a : (T, T) -> T"""),
    "parallel reduction of tensors": ("T", """
      %r = scf.parallel (%i) = (%c0) to (%c3) step (%c1) init (%a) -> T {
        %u = tensor.insert %v into %a[%i] : T
        scf.reduce(%u : T) {
        ^bb0(%p: T, %q: T):
          %s = linalg.add ins(%p, %q : T, T) outs(%q : T) -> T
          scf.reduce.return %s : T
        }
      }"""),
    "affine.if": ("T", """
      %r = affine.if affine_set<()[n] : (n - 1 >= 0)>()[%c2] -> T {
        %u = tensor.insert %v into %a[%c0] : T
        affine.yield %u : T
      } else { affine.yield %a : T }"""),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_results_are_unchanged(name):
    type, body = CASES[name]
    checked(
        expand(f"func.func @main(%a: T, %m: tensor<3x5xi32>, %v: i32) -> {type} {{\n{body}\nreturn %r : {type}\n}}")
    )


def test_equal_constants_share_one_global():
    module = bufferized(
        expand("""func.func @main() -> (T, T) {
          %p = arith.constant dense<3> : T
          %q = arith.constant dense<3> : T
          return %p, %q : T, T
        }""")
    )
    assert count(module, "memref.global") == 1


def test_a_model_by_name_lets_a_generic_op_be_analysed():
    @MODELS.register("chip.scale")
    class Scale(Model):
        def access(self, op, index, context):
            return Access(reads=True, writes=True, same=op.results)

    text = expand("""func.func @main(%a: T) -> (T, T) {
      %p = "chip.scale"(%a) : (T) -> T
      %q = "chip.scale"(%p) : (T) -> T
      return %q, %a : T, T
    }""")
    decisions = [
        str(op.attributes["__inplace_operands_attr__"])
        for op in bufferized(text, "test-analysis-only").walk()
        if op.name == "chip.scale"
    ]
    assert decisions == ['["false"]', '["true"]']
    with pytest.raises(pyopt.Error, match="analysed but not rewritten"):
        bufferized(text)
