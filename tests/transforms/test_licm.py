from tests.transforms.equivalence import checked


def test_each_op_leaves_the_loops_that_it_does_not_depend_on_unless_it_could_fault():
    text = """
    func.func @main(%n: index, %c: i1, %m: memref<index>, %t: tensor<2xindex>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      scf.for %i = %c0 to %n step %c1 {
        scf.for %j = %c0 to %n step %c1 {
          %three = arith.constant 3 : index
          %third = arith.divui %n, %three : index
          %either = scf.if %c -> index { scf.yield %third : index } else { scf.yield %n : index }
          %row = arith.muli %i, %either : index
          %risky = arith.divui %three, %n : index
          %element = tensor.extract %t[%third] : tensor<2xindex>
          %old = memref.load %m[] : memref<index>
          %inner = scf.if %c -> index { scf.yield %j : index } else { scf.yield %row : index }
          %a = arith.addi %old, %inner : index
          %b = arith.addi %risky, %element : index
          %new = arith.addi %a, %b : index
          memref.store %new, %m[] : memref<index>
        }
      }
      return
    }"""
    module = checked(text, "loop-invariant-code-motion")
    depths = {
        op.results[0].name: sum(a.name == "scf.for" for a in op.ancestors()) for op in module.walk() if op.results
    }
    assert [depths[name] for name in ("%third", "%either", "%row")] == [0, 0, 1]
    assert {depths[name] for name in ("%risky", "%element", "%old", "%inner")} == {2}
