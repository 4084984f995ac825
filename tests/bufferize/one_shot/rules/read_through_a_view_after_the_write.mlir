// %s would share the buffer of %a, and is read after the write.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK: memref.copy
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %s = tensor.extract_slice %a[0] [2] [1] : !T to tensor<2xi32>
  %r = tensor.insert %v into %a[%c1] : !T
  %x = tensor.extract %s[%c1] : tensor<2xi32>
  return %r, %x : !T, i32
}
