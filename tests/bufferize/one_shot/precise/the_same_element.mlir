// The write and the read are at one index.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

// RUN: pyopt %s --one-shot-bufferize="bufferize-function-boundaries precise-analysis" \
// RUN:   --check-each --trials=24 | FileCheck %s --check-prefix=PRECISE
// PRECISE: memref.copy
// PRECISE-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c3 = arith.constant 3 : index
  %u = tensor.insert %v into %a[%c3] : !T
  %x = tensor.extract %a[%c3] : !T
  return %u, %x : !T, i32
}
