// The insert comes between the definition of %a and a read of it: a read-after-write conflict.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %r = tensor.insert %v into %a[%c1] : !T
  %x = tensor.extract %a[%c1] : !T
  return %r, %x : !T, i32
}
