// RUN: pyopt %s --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @constants_fold
// CHECK-NEXT:    %[[N:.*]] = arith.constant 17
// CHECK-NEXT:    return %[[N]]
func.func @constants_fold() -> i32 {
  %three = arith.constant 3 : i32
  %four = arith.constant 4 : i32
  %five = arith.constant 5 : i32
  %product = arith.muli %three, %four : i32
  %sum = arith.addi %product, %five : i32
  return %sum : i32
}

// -0.0 + 0.0 is 0.0, so only adding -0.0 changes nothing.

// CHECK-LABEL: func.func @zeros_keep_their_sign
// CHECK:         %[[SUM:.*]] = arith.addf
// CHECK-NEXT:    return %[[SUM]], %arg0
func.func @zeros_keep_their_sign(%x: f32) -> (f32, f32) {
  %plus = arith.constant 0.0 : f32
  %minus = arith.constant -0.0 : f32
  %a = arith.addf %x, %plus : f32
  %b = arith.addf %x, %minus : f32
  return %a, %b : f32, f32
}
