// applies: assert_true branch_with_one_outcome
func.func @main(%x: i32, %y: i32) -> i32 {
  %true = arith.constant true
  %two = arith.constant 2 : i32
  cf.assert %true, "holds"
  cf.cond_br %true, ^choose, ^done(%y : i32)
^choose:
  cf.switch %two : i32, [default: ^done(%y : i32), 1: ^done(%two : i32), 2: ^done(%x : i32)]
^done(%r: i32):
  return %r : i32
}
// -----
// applies: branch_on_not skip_jumps branch_as_select
func.func @main(%c: i1, %x: i32, %y: i32) -> i32 {
  %true = arith.constant true
  %not = arith.xori %c, %true : i1
  cf.cond_br %not, ^left(%x : i32), ^right
^left(%a: i32):
  cf.br ^done(%a : i32)
^right:
  cf.br ^done(%y : i32)
^done(%r: i32):
  return %r : i32
}
// -----
// A block whose argument is used further on cannot be skipped, and a cycle of jumps has no end to skip to.
func.func @main(%c: i1, %x: i32, %y: i32) -> i32 {
  %never = arith.cmpi sgt, %x, %y : i32
  %nor = arith.cmpi slt, %x, %y : i32
  %both = arith.andi %never, %nor : i1
  cf.cond_br %both, ^spin, ^start
^spin:
  cf.br ^again
^again:
  cf.br ^spin
^start:
  cf.cond_br %c, ^hold(%x : i32), ^hold(%y : i32)
^hold(%a: i32):
  cf.br ^done
^done:
  return %a : i32
}
