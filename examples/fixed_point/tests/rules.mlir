// RUN: pyopt %s --load %S/.. --fix-to-arith --fix-simplify --check-each | FileCheck %s

// CHECK-LABEL: func @widened_sum(%arg0: i32, %arg1: i32) -> i32
// CHECK: arith.addi %arg0, %arg1
// CHECK-NEXT: arith.shli
// CHECK-NEXT: arith.minsi
// CHECK-NEXT: arith.maxsi
// CHECK-NEXT: return
func.func @widened_sum(%x: !fix.q<4>, %y: !fix.q<4>) -> !fix.q<8> {
  %a = fix.rescale %x : !fix.q<4> to !fix.q<8>
  %b = fix.rescale %y : !fix.q<4> to !fix.q<8>
  %sum = fix.add %a, %b : !fix.q<8>
  %once = fix.saturate %sum to 16 : !fix.q<8>
  %twice = fix.saturate %once to 16 : !fix.q<8>
  return %twice : !fix.q<8>
}
