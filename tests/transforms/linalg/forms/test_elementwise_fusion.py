import pytest

from pyopt.dialects import linalg
from tests.transforms.equivalence import checked

M, V = "tensor<?x?xi32>", "tensor<?xi32>"
POSITIONS = f"""linalg.generic {{indexing_maps = [affine_map<(i, j) -> (j, i)>], iterator_types = ["parallel", "parallel"]}}
    outs(%a : {M}) {{
  ^bb0(%old: i32):
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i32
    %new = arith.muli %old, %n : i32
    linalg.yield %new : i32
  }} -> {M}"""


def add(lhs, rhs, out="%e"):
    return f"linalg.add ins({lhs}, {rhs} : {M}, {M}) outs({out} : {M}) -> {M}"


def transpose(source):
    return f"linalg.transpose ins({source} : {M}) outs(%e : {M}) permutation = [1, 0]"


def spread(source):
    return f"linalg.broadcast ins({source} : {V}) outs(%e : {M}) dimensions = [0]"


def total(source):
    return f"linalg.reduce {{ arith.addi }} ins({source} : {M}) outs(%v : {V}) dimensions = [0]"


@pytest.mark.parametrize(
    ("ops", "inputs"),
    [
        ([add("%a", "%b"), add("%0", "%a"), add("%1", "%1")], [2]),
        ([add("%a", "%b"), add("%0", "%a", out="%0")], [2]),
        ([add("%a", "%b"), transpose("%0"), add("%1", "%a")], [3]),
        ([POSITIONS, transpose("%0"), add("%1", "%b")], [2]),
        ([spread("%v"), add("%0", "%a")], [2]),
        ([add("%a", "%b"), total("%0"), spread("%1")], [2, 1]),  # into a reduction, but not out of one
        ([spread("%v"), total("%0"), spread("%1")], [1, 1, 1]),  # the reduction's loop would have no size
        ([add("%a", "%b"), total("%0"), spread("%1"), add("%0", "%2")], [2, 1, 2]),  # two users
    ],
)
def test_how_many_inputs_each_remaining_op_has(ops, inputs):
    body = "\n".join(f"%{n} = {op}" for n, op in enumerate(ops))
    text = f"func.func @main(%a: {M}, %b: {M}, %e: {M}, %v: {V}) -> {M} {{ {body} return %{len(ops) - 1} : {M} }}"
    module = checked(text, "linalg-generalize-named-ops,linalg-fuse-elementwise-ops")
    assert [len(op.inputs) for op in module.walk(linalg.Structured)] == inputs


def test_fills_and_splats_become_scalars():
    row = "tensor<4xi32>"
    text = f"""
    func.func @main(%v: {row}, %x: i32) -> {row} {{
      %twos = arith.constant dense<2> : {row}
      %filled = linalg.fill ins(%x : i32) outs(%v : {row}) -> {row}
      %r = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
          ins(%twos, %filled : {row}, {row}) outs(%v : {row}) {{
      ^bb0(%a: i32, %b: i32, %out: i32):
        %d = arith.subi %a, %b : i32
        linalg.yield %d : i32
      }} -> {row}
      return %r : {row}
    }}"""
    assert [op.inputs for op in checked(text, "linalg-fuse-elementwise-ops").walk(linalg.Structured)] == [()]


def test_a_vector_input_is_taken_whole_even_if_it_is_a_splat():
    text = """
    func.func @main(%t: tensor<4xi32>) -> tensor<4xi32> {
      %twos = arith.constant dense<2> : vector<3xi32>
      %r = linalg.generic {indexing_maps = [affine_map<(i) -> ()>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          ins(%twos : vector<3xi32>) outs(%t : tensor<4xi32>) {
      ^bb0(%v: vector<3xi32>, %out: i32):
        %sum = vector.reduction <add>, %v, %out : vector<3xi32> into i32
        linalg.yield %sum : i32
      } -> tensor<4xi32>
      return %r : tensor<4xi32>
    }"""
    assert len(next(checked(text, "linalg-fuse-elementwise-ops").walk(linalg.Generic)).inputs) == 1
