// The even elements are written, and the odd ones read.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-COUNT-2: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries precise-analysis" \
// RUN:   --check-each --trials=24 | FileCheck %s --check-prefix=PRECISE
// PRECISE-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %v: i32, %f: i1) -> (!T, i32) {
  %even = tensor.extract_slice %a[0] [2] [2] : !T to tensor<2xi32>
  %odd = tensor.extract_slice %a[1] [2] [2] : !T to tensor<2xi32>
  %u = linalg.add ins(%even, %odd : tensor<2xi32>, tensor<2xi32>) outs(%even : tensor<2xi32>) -> tensor<2xi32>
  %r = tensor.insert_slice %u into %a[0] [2] [2] : tensor<2xi32> into !T
  return %r, %v : !T, i32
}
