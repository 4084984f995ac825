// The write and the read are at different constant indices of a slice.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-COUNT-2: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries precise-analysis" \
// RUN:   --check-each --trials=24 | FileCheck %s --check-prefix=PRECISE
// PRECISE-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %s = tensor.extract_slice %a[1] [2] [2] : !T to tensor<2xi32>
  %u = tensor.insert %v into %s[%c0] : tensor<2xi32>
  %x = tensor.extract %s[%c1] : tensor<2xi32>
  %r = tensor.insert_slice %u into %a[1] [2] [2] : tensor<2xi32> into !T
  return %r, %x : !T, i32
}
