import pyopt
from pyopt.dialects import linalg
from tests.support import parse

SUM = """!T = tensor<8xf32>
#all = affine_map<(i) -> (i)>
func.func @main(%a: !T, %b: !T) -> !T {
  %r = linalg.generic {indexing_maps = [#all, #all, #all], iterator_types = ["parallel"]} ins(%a, %b : !T, !T) outs(%a : !T) {
  ^bb0(%x: f32, %y: f32, %out: f32):
    %s = arith.addf %x, %y : f32
    linalg.yield %s : f32
  } -> !T
  return %r : !T
}"""


def test_rejected_candidates_leave_no_uses_behind():
    pyopt.check(module := parse(SUM), "linalg-specialize-generic-ops", trials=1)
    (op,) = module.walk(linalg.Add)
    assert {user for operand in op.operands for user in operand.users} == {op}
    pyopt.check(module, "bufferize-pipeline", trials=1)
