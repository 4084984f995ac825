// The insertion does not read the part that the fill wrote, and finds %u already there.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %x = tensor.extract %a[%c1] : !T
  %s = tensor.extract_slice %a[%c1] [2] [1] : !T to tensor<2xi32>
  %u = linalg.fill ins(%v : i32) outs(%s : tensor<2xi32>) -> tensor<2xi32>
  %r = tensor.insert_slice %u into %a[1] [2] [1] : tensor<2xi32> into !T
  return %r, %x : !T, i32
}
