// The read comes later in the text, but never runs after the write.

// RUN: pyopt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --check-each --trials=24 | FileCheck %s
// CHECK-NOT: {{memref.copy|tensor<}}

!T = tensor<4xi32>

func.func @main(%a: !T, %b: !T, %v: i32, %f: i1) -> (!T, i32) {
  %c1 = arith.constant 1 : index
  %r, %x = scf.if %f -> (!T, i32) {
    %u = tensor.insert %v into %a[%c1] : !T
    scf.yield %u, %v : !T, i32
  } else {
    %y = tensor.extract %a[%c1] : !T
    scf.yield %a, %y : !T, i32
  }
  return %r, %x : !T, i32
}
