// RUN: pyopt %s --inline --symbol-dce --check-each | FileCheck %s

// The body takes the place of the call, and the private function goes.

// CHECK-NOT:  @square
// CHECK:      func.func @main
// CHECK-NEXT:   %[[Y:.*]] = arith.mulf %arg0, %arg0
// CHECK-NEXT:   return %[[Y]]
func.func private @square(%x: f32) -> f32 {
  %y = arith.mulf %x, %x : f32
  return %y : f32
}

func.func @main(%x: f32) -> f32 {
  %y = call @square(%x) : (f32) -> f32
  return %y : f32
}
